"""Runs the items of an `each` side by side, on the one slot that their request has."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from worker.concurrency.allowance import Allowance
from worker.providers.gateway import GivenUp
from worker.runtime.budget import Budget
from worker.runtime.waiting import Slot, Superseded

LANE_BYTES = 16 * 1024  # what a run takes while it waits


class Lane:
    """Takes item after item. As a `Slot`, it leaves the request's once all lanes have left."""

    def __init__(self, slot: Slot | None, lanes: "set[Lane]", seconds: float) -> None:
        self.seconds = seconds  # of the request's `timeout`, by its own clock
        self._slot = slot
        self._lanes = lanes
        self._is_away = False
        lanes.add(self)

    @property
    def is_left(self) -> bool:
        return self._is_away or bool(self._slot and self._slot.is_left)

    @property
    def since(self) -> float | None:
        return self._slot.since if self._slot else None

    def leave(self) -> None:
        self._is_away = True
        self._leave_if_all_have()

    async def take_again(self) -> None:
        self._is_away = False  # first, so that no other lane gives the slot up before this wakes
        if self._slot and self._slot.is_left:
            await self._slot.take_again()

    def end(self) -> None:
        self._lanes.remove(self)
        self._leave_if_all_have()

    def _leave_if_all_have(self) -> None:
        if self._slot and self._lanes and all(lane._is_away for lane in self._lanes):
            self._slot.leave()


async def side_by_side(
    run: Callable[[int, Lane], Awaitable[bool]],
    items: list[int],
    width: int,
    slot: Slot | None,
    budget: Budget,
    allowance: Allowance,
) -> None:
    """The budget is left with the time of the slowest lane. Raises Superseded and GivenUp.

    Once a run raises or gives False, no other begins, and those under way are waited for.
    """
    seconds = budget.ends_at - time.monotonic()
    lanes, left, ending = set[Lane](), [seconds], list[Exception | None]()
    waiting = items[::-1]

    def widen(seconds: float) -> None:
        while waiting and not ending and len(lanes) < width:
            if not allowance.take_spare(LANE_BYTES):
                return
            start(seconds).add_done_callback(lambda _: allowance.return_spare(LANE_BYTES))

    def start(seconds: float) -> "asyncio.Task[None]":
        return group.create_task(work(Lane(slot, lanes, seconds), waiting.pop()))

    async def work(lane: Lane, item: int) -> None:
        try:
            while await run(item, lane):
                if ending or not waiting:
                    return
                item = waiting.pop()
                widen(lane.seconds)
            ending.append(None)
        except (Superseded, GivenUp) as error:
            ending.append(error)
        except asyncio.CancelledError:  # a shadow's lane is cancelled alone, to make way
            ending.append(GivenUp())
            raise
        finally:
            left.append(lane.seconds)
            lane.end()

    async with asyncio.TaskGroup() as group:
        start(seconds)
        widen(seconds)
    if seconds < math.inf:
        budget.extend(time.monotonic() + min(left) - budget.ends_at)
    if ending and None not in ending:  # a failure stands, whatever the others met
        raise next(error for error in ending if error)
