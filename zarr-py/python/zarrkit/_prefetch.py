"""Reads samples ahead of a training loop."""

import copy
import os
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from . import _elements
from ._joins import read_batch
from ._view import Readable

if TYPE_CHECKING:
    from ._threads import Job


def prefetch(samples: Iterable[Any], ahead: int = 8, *, memory: int | str = 512 << 20) -> "Prefetch":
    """Reads samples on other threads, and yields them in order with NumPy arrays in place of views.

    An error is raised when the sample that caused it is due. Dropping or closing the iterator stops its reads.

    Args:
        samples: Each is a view or an array, or a tuple, list or dict of them, nested in any way. Anything
            else in one, such as a label, is passed on. They are taken on the caller's thread, and may be endless.
        ahead: How many samples are under way or waiting, beside the one that the loop has.
        memory: The most bytes in those, also as text such as "2GiB". One that is larger is read alone.
    """
    [ahead], memory = _elements.lengths([ahead], "ahead"), _elements.size(memory, "memory")
    if isinstance(samples, Readable):
        raise TypeError(
            "samples is one array or view; give views of it, such as `(a.lazy[i] for i in order)`"
        )
    return Prefetch(iter(samples), ahead, memory)


class Prefetch(Iterator[Any]):
    """What `prefetch` returns. After an error in one sample it can go on with the next."""

    def __init__(self, samples: Iterator[Any], ahead: int, memory: int) -> None:
        self._samples = samples
        self._ahead = ahead
        self._memory = memory
        self._jobs: deque[tuple[Job[Any], int]] = deque()
        # The next sample with its bytes, which has had no room yet.
        self._waiting: tuple[Callable[[], Any], int] | None = None
        self._process = os.getpid()
        self._stop = weakref.finalize(self, _stop, self._jobs)

    def __next__(self) -> Any:
        if self._jobs and os.getpid() != self._process:
            raise RuntimeError("this prefetch has begun in another process; call prefetch in the worker")
        self._process = os.getpid()
        self._start(self._ahead + 1)
        if not self._jobs:
            raise StopIteration
        # Ctrl-C while it waits must not lose the sample.
        self._jobs[0][0].future.exception()
        job, _ = self._jobs.popleft()
        self._start(self._ahead)
        return job.future.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the reads that are under way, and ends the iteration."""
        self._samples, self._waiting = iter(()), None
        self._stop()

    def _start(self, count: int) -> None:
        # asyncio is slow to import.
        from ._threads import Job

        while len(self._jobs) < count and (waiting := self._waiting or self._take()):
            work, size = self._waiting = waiting
            if self._jobs and size + sum(held for _, held in self._jobs) > self._memory:
                return
            self._jobs.append((Job(work), size))
            self._waiting = None

    def _take(self) -> tuple[Callable[[], Any], int] | None:
        views: list[Readable] = []

        def note(view: Readable) -> Readable:
            views.append(view._as_view())
            return view

        try:
            # A copy, since a generator may fill one list or dict again and again.
            sample = _replaced(next(self._samples), note)
        except StopIteration:
            return None
        except Exception as error:  # noqa: BLE001
            return _raising(error), 0

        def read() -> Any:
            results = iter(read_batch(views))
            return _replaced(sample, lambda _: next(results))

        return read, sum(view.nbytes for view in views)


def _raising(error: Exception) -> Callable[[], Any]:
    def fail() -> None:
        raise error

    return fail


def _stop(jobs: "deque[tuple[Job[Any], int]]") -> None:
    while jobs:
        jobs.pop()[0].cancel()


def _replaced(sample: Any, replace: Callable[[Readable], Any]) -> Any:
    if isinstance(sample, Readable):
        return replace(sample)
    if isinstance(sample, dict):
        same_kind = copy.copy(sample)
        same_kind.update({key: _replaced(item, replace) for key, item in sample.items()})
        return same_kind
    if not isinstance(sample, list | tuple):
        return sample
    items = [_replaced(item, replace) for item in sample]
    return sample._make(items) if hasattr(sample, "_make") else type(sample)(items)
