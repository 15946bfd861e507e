"""Runs the engine in a thread for an event loop or for `prefetch`."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache

from ._progress import observer


@cache
def _pool() -> ThreadPoolExecutor:
    # Not the loop's own executor: a store's methods need that one while these threads wait for them.
    return ThreadPoolExecutor(64, thread_name_prefix="zarrkit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


class Job[T]:
    """Calls of the engine in a thread. They stop if the job is cancelled, or if Python begins to exit."""

    def __init__(self, work: Callable[..., T], *arguments: object) -> None:
        outer = observer.get()
        self._is_cancelled = is_cancelled = threading.Event()

        def observe(done: int, total: int) -> None:
            if is_cancelled.is_set():
                raise InterruptedError("the call was cancelled")
            if done < total:
                # An exiting Python waits for this thread, and a pool then raises on any new work.
                _pool().submit(lambda: None)
            if outer is not None:
                outer(done, total)

        context = contextvars.copy_context()
        context.run(observer.set, observe)
        self.future: Future[T] = _pool().submit(context.run, work, *arguments)

    def cancel(self) -> None:
        self._is_cancelled.set()
        self.future.cancel()


async def in_a_thread[T](work: Callable[..., T], *arguments: object) -> T:
    """The engine stops if the task is cancelled."""
    loop, has_ended = asyncio.get_running_loop(), asyncio.Event()
    # Not an asyncio future, which would log an error that nobody has seen when Python exits.
    job = Job(work, *arguments)
    job.future.add_done_callback(lambda _: loop.call_soon_threadsafe(has_ended.set))
    try:
        await has_ended.wait()
    finally:
        # The engine uses the caller's array and this loop until it has stopped.
        job.cancel()
        while not job.future.done():
            with suppress(asyncio.CancelledError):
                await has_ended.wait()
    return job.future.result()
