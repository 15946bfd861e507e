"""Runs the engine for zarr-python's event loop, and stops it once nobody waits for it."""

import asyncio
import contextvars
import os
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from ._progress import observer

# Seconds between looks for work that nobody waits for.
_TICK = 0.05

# The calls under way on each loop that has a look coming.
_calls: WeakKeyDictionary[asyncio.AbstractEventLoop, int] = WeakKeyDictionary()


class Abandoned(Exception):
    """Ends a call whose caller has been interrupted or cancelled."""


@cache
def _pool() -> ThreadPoolExecutor:
    # Not the loop's own executor: a store's methods need that one while these threads wait for them.
    return ThreadPoolExecutor(64, thread_name_prefix="zarrkit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


async def in_a_thread[T](work: Callable[..., T], *arguments: object) -> T:
    loop = asyncio.get_running_loop()
    outer = observer.get()
    is_cancelled = False

    def observe(done: int, total: int) -> None:
        if is_cancelled:
            raise Abandoned("the call was interrupted")
        if outer is not None:
            outer(done, total)

    def run() -> Any:
        observer.set(observe)
        try:
            return work(*arguments)
        except Abandoned:
            # If the process is ending, the loop stops first and logs the error as unseen.
            if not is_cancelled:
                raise

    running: asyncio.Future[T] = loop.run_in_executor(_pool(), contextvars.copy_context().run, run)
    if loop not in _calls:
        loop.call_later(_TICK, _cancel_abandoned, loop, context=contextvars.Context())
    _calls[loop] = _calls.get(loop, 0) + 1
    try:
        return await asyncio.shield(running)
    finally:
        # The engine uses the caller's array and this loop until it has stopped.
        is_cancelled = True
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])
        _calls[loop] -= 1
        # Marks an error as seen, which asyncio would otherwise log.
        running.exception()


def _cancel_abandoned(loop: asyncio.AbstractEventLoop) -> None:
    """zarr-python's blocking API hands a coroutine to its loop and waits. When Ctrl-C or a timeout
    ends that wait, it tells the coroutine nothing. So we cancel those for which no thread waits."""
    if _calls[loop]:
        loop.call_later(_TICK, _cancel_abandoned, loop)
    else:
        del _calls[loop]
    stacks = (traceback.walk_stack(top) for top in sys._current_frames().values())
    awaited = {_coroutine_in(frame, "sync") for stack in stacks for frame, _ in stack}
    for task in asyncio.all_tasks(loop):
        coroutine = _handed_over(task)
        if coroutine is not None and coroutine not in awaited and not task.cancelling():
            task.cancel()


def _handed_over(task: asyncio.Task[Any]) -> object:
    return _coroutine_in(getattr(task.get_coro(), "cr_frame", None), "_runner")


def _coroutine_in(frame: FrameType | None, function: str) -> object:
    if frame is None or frame.f_code.co_name != function:
        return None
    return frame.f_locals.get("coro") if frame.f_globals.get("__name__") == "zarr.core.sync" else None
