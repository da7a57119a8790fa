"""Work on long texts, kept off the event loop so that other runs and heartbeats go on."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
_QUICK = 8000  # characters
# Each thread that wants the interpreter's lock delays the loop, and none makes the work faster.
_IN_TURN = ThreadPoolExecutor(1, "long-texts")
SIDE_BY_SIDE = ThreadPoolExecutor(thread_name_prefix="long-texts")  # for plugins, which may block


async def unless_quick(
    characters: int, work: Callable[[], T], threads: ThreadPoolExecutor = _IN_TURN
) -> T:
    if characters <= _QUICK:
        return work()
    submitted = threads.submit(copy_context().run, work)
    outcome = asyncio.wrap_future(submitted)
    try:
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        # A thread cannot be stopped. Until it ends, its request still counts against the bounds.
        if not submitted.cancel():
            await asyncio.gather(outcome, return_exceptions=True)
        raise
