"""Keeps the files of a pattern or a list open, so that their headers are read once in each process."""

import threading
import uuid
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from ._native import Location


class Joined:
    """One opening by the user. All nodes that come from it share it, also once they are unpickled."""

    def __init__(
        self, paths: tuple[str, ...] | None, token: str | None = None, digest: int | None = None
    ) -> None:
        # `None` for what may be a pattern.
        self.paths = paths
        # These two are `None` until files are found.
        self._token = token
        self.digest = digest
        self._location: Location | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        if self._token is None:
            return Joined, (self.paths,)
        # Dask also unpickles in the process that has pickled.
        kept = _shared(self.paths, self._token, self.digest)
        kept._location = kept._location or self._location
        return _shared, (self.paths, self._token, self.digest)

    def location(self, connect: Callable[[], Location]) -> Location:
        with self._lock:
            if self._location is not None:
                return self._location
            found = connect()
            # Another file would shift the cells that a task is to read.
            if self.digest not in (None, found.digest()):
                raise OSError("files have come, gone or changed since they were joined; open them again")
            if found.digest() is not None:
                self._location, self.digest = found, found.digest()
                self._token = self._token or uuid.uuid4().hex
            return found


@lru_cache(maxsize=16)
def _shared(paths: tuple[str, ...] | None, token: str, digest: int | None) -> Joined:
    return Joined(paths, token, digest)
