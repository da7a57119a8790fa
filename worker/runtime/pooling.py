"""Keeps calls that run side by side from spending more than they would one after another."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from weakref import WeakKeyDictionary

from worker.concurrency.tasks import wake
from worker.providers.upstream import Target
from worker.runtime.asking import Answered, Asking
from worker.runtime.budget import Budget
from worker.runtime.waits import Waits
from worker.spending.worst_case import worst_case

# By a request's outermost budget: done when the next of its open calls has ended.
_next_end: "WeakKeyDictionary[Budget, asyncio.Future[None]]" = WeakKeyDictionary()


async def within_costs(
    waits: Waits, chosen: Target, asking: Asking, get: Callable[[], Awaitable[Answered]]
) -> Answered:
    """For a step's call. It begins only if the open ones, at their dearest, leave room."""
    budget, outermost = waits.budget, waits.budget.around[-1]
    if not any(outer.limits.cost for outer in budget.around):
        return await get()
    while budget.waits_for_costs:
        budget.check(time.monotonic())
        ended = _next_end.setdefault(outermost, asyncio.get_running_loop().create_future())
        await waits.pause("shared", math.inf, ended)
    chain = chosen, *chosen.fallbacks
    budget.reserved = max(worst_case(asking.of(one)[1], one.price) for one in chain if one.price)
    try:
        return await get()
    finally:
        budget.reserved = 0
        if over := _next_end.pop(outermost, None):
            wake(over)
