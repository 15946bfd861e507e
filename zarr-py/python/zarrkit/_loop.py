"""Runs a coroutine of a zarr-python store for a caller that is not async."""

import asyncio
import os
from collections.abc import Coroutine
from functools import cache
from threading import Thread
from typing import Any


def wait_for[T](request: Coroutine[Any, Any, T]) -> T:
    """On zarr-python's loop, to which a store that has been used may be bound. Its name is private."""
    try:
        from zarr.core.sync import sync
    except ImportError:
        return asyncio.run_coroutine_threadsafe(request, _own_loop(os.getpid())).result()
    return sync(request)


@cache
def _own_loop(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="zarrkit-stores", daemon=True).start()
    return loop
