"""Shows how far long calls are."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

type Observer = Callable[[int, int], object]

# The native module calls this while it works. An exception from it cancels the call.
observer: ContextVar[Observer | None] = ContextVar("zarrkit.observer", default=None)


@contextmanager
def progress(callback: Observer | None = None) -> Iterator[None]:
    """Shows the progress of the reads and writes in a `with` block, also of those through zarr-python.

    Args:
        callback: It is given the bytes of values that the current call has done and has in all, up to 20
            times a second and once at its end. An exception from it cancels the call. With none, a line on
            standard error shows calls that take a while.
    """
    line = _Line()
    token = observer.set(line.show if callback is None else callback)
    try:
        yield
    finally:
        observer.reset(token)
        line.end()


class _Line:
    def __init__(self) -> None:
        self._is_open = False

    def show(self, done: int, total: int) -> None:
        if done < total or self._is_open and total > 0:
            self._is_open = True
            text = f"\r{done / total:4.0%} of {total / 2**20:,.0f} MiB"
            print(text, end="", file=sys.stderr, flush=True)
        if done >= total:
            self.end()

    def end(self) -> None:
        if self._is_open:
            self._is_open = False
            print(file=sys.stderr)
