"""Runs the engine in a thread for zarr-python's event loop."""

import asyncio
import contextvars
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from ._progress import observer


@cache
def _pool() -> ThreadPoolExecutor:
    # Not the loop's own executor: a store's methods need that one while these threads wait for them.
    return ThreadPoolExecutor(64, thread_name_prefix="zarrkit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


async def in_a_thread[T](work: Callable[..., T], *arguments: object) -> T:
    """The engine stops if the task is cancelled, or if Python begins to exit."""
    outer = observer.get()
    is_cancelled = False

    def observe(done: int, total: int) -> None:
        if is_cancelled:
            raise InterruptedError("the call was cancelled")
        if done < total:
            # An exiting Python waits for this thread, and a pool then raises on any new work.
            _pool().submit(lambda: None)
        if outer is not None:
            outer(done, total)

    context = contextvars.copy_context()
    context.run(observer.set, observe)
    loop, has_ended = asyncio.get_running_loop(), asyncio.Event()
    # Not an asyncio future, which would log an error that nobody has seen when Python exits.
    job = _pool().submit(context.run, work, *arguments)
    job.add_done_callback(lambda _: loop.call_soon_threadsafe(has_ended.set))
    try:
        await has_ended.wait()
    finally:
        # The engine uses the caller's array and this loop until it has stopped.
        is_cancelled = True
        while not job.done():
            with suppress(asyncio.CancelledError):
                await has_ended.wait()
    return job.result()
