"""A stream of frames into an array or an image."""

import os
import threading
import warnings
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _elements, _native


class Stream:
    """Takes frames in order, and encodes them on other threads. `Array.stream` and `Image.stream` make one.

    An error in encoding or storing is raised by a later call, at the latest by `close`.
    """

    __module__ = "zarrkit"

    def __init__(self, native: _native.Stream, dtype: np.dtype[Any], refresh: Callable[[], None]) -> None:
        self._native = native
        self._dtype = dtype
        self._refresh = refresh
        self._lock = threading.RLock()
        # A stream that nobody closes still stores its frames, as a file does.
        self._finish = weakref.finalize(self, _finish, native, self._lock, os.getpid())

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            self.close()
        except Exception as later:
            if error is None:
                raise
            error.add_note(f"Closing the stream failed too: {later}")

    @property
    def position(self) -> int:
        """The number of the next frame, counted from the origin."""
        with self._lock:
            return self._native.position()

    def push(self, frames: ArrayLike) -> None:
        """Copies frames. It waits only while the stream's memory is full.

        Args:
            frames: One frame, or a stack of them.
        """
        values = _elements.converted(frames, self._dtype)
        with self._lock:
            self._native.push(*_elements.flattened(values))

    def flush(self) -> None:
        """Stores all that was pushed, so that any reader sees it."""
        with self._lock:
            warning = self._native.flush()
            self._refresh()
        _warn(warning)

    def close(self) -> None:
        """Flushes, and ends the stream."""
        if self._finish.alive:
            self._finish()
            self._refresh()


def _finish(native: _native.Stream, lock: threading.RLock, owner: int) -> None:
    # After a fork, only the parent stores the pending frames.
    if os.getpid() == owner:
        with lock:
            _warn(native.finish())


def _warn(warning: str | None) -> None:
    if warning:
        warnings.warn(warning, stacklevel=3)
