"""A step's call beside those of other items: within their cost limit, and off once one fails."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from worker.providers.upstream import Target
from worker.runtime.asking import Answered, Asking
from worker.runtime.budget import Budget
from worker.runtime.waits import Waits
from worker.spending.worst_case import worst_case


@asynccontextmanager
async def unless_called_off(
    outer: Budget, is_paying: Callable[[], bool] = lambda: False
) -> AsyncIterator[None]:
    """Ends a wait with Stop when another run fails the request. What is being paid for goes on."""

    def cut_off() -> None:
        if not (is_paying() or cutoff.expired()):
            cutoff.reschedule(0)

    outer.refuse_if_called_off()
    budgets = outer, *outer.around
    try:
        async with asyncio.timeout(None) as cutoff:
            for budget in budgets:
                budget.on_call_off += (cut_off,)
            yield
    except TimeoutError:
        outer.refuse_if_called_off()
        raise
    finally:
        for budget in budgets:
            budget.on_call_off = tuple(one for one in budget.on_call_off if one is not cut_off)


async def pooled(
    waits: Waits, chosen: Target, asking: Asking, get: Callable[[], Awaitable[Answered]]
) -> Answered:
    budget, task = waits.budget, asyncio.current_task()
    assert budget.outer

    def is_paying() -> bool:
        return not budget.is_calling or budget.is_in_job or task in waits.gateway.deadlines.running

    async with unless_called_off(budget.outer, is_paying):
        if any(outer.limits.cost for outer in budget.around):
            return await _within_costs(waits, chosen, asking, get)
        return await get()


async def _within_costs(
    waits: Waits, chosen: Target, asking: Asking, get: Callable[[], Awaitable[Answered]]
) -> Answered:
    """It begins only if the open calls, at their dearest, leave room."""
    budget, outermost = waits.budget, waits.budget.around[-1]
    while budget.waits_for_costs:
        budget.check(time.monotonic())
        ended = outermost.next_end = outermost.next_end or asyncio.Future()
        await waits.pause("shared", math.inf, ended, outlasts_drain=True)
        if ended.done():
            budget.keep_time_with(ended.result())
    chain = chosen, *chosen.fallbacks
    budget.reserved = max(worst_case(asking.of(one)[1], one.price) for one in chain if one.price)
    try:
        return await get()
    finally:
        budget.reserved = 0
        if over := outermost.next_end:
            outermost.next_end = None
            over.set_result(budget)
