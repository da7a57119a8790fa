import asyncio
import time

import pytest

from worker.concurrency.deadlines import Deadlines


async def limited(deadlines, limit, takes):
    began = time.monotonic()
    try:
        with deadlines.after(limit):
            await asyncio.sleep(takes)
    except TimeoutError:
        assert not asyncio.current_task().cancelling()
        return "late", round(time.monotonic() - began)
    await asyncio.sleep(100)  # its deadline is over and done with
    return "in time", takes


async def test_each_task_has_a_limit_of_its_own(jumping_clock):
    deadlines = Deadlines()
    cases = [(30, 99), (5, 1), (10, 99), (20, 15), (2, 3), (10, 11)]
    ends = await asyncio.gather(*(limited(deadlines, *case) for case in cases))
    assert ends == [("late", a) if a < b else ("in time", b) for a, b in cases]
    assert not deadlines.running


@pytest.mark.parametrize("cancelled_at", [1, 5])
async def test_a_cancellation_from_outside_stays_one(jumping_clock, cancelled_at):
    async def slow_to_end():
        with Deadlines().after(4):
            try:
                await asyncio.sleep(99)
            finally:
                await asyncio.sleep(2)

    task = asyncio.create_task(slow_to_end())
    await asyncio.sleep(cancelled_at)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


def test_a_later_event_loop_gets_a_timer_of_its_own():
    deadlines = Deadlines()

    async def within(takes):
        with deadlines.after(0.05):
            await asyncio.sleep(takes) if takes else None

    asyncio.run(within(0))
    with pytest.raises(TimeoutError):
        asyncio.run(within(99))
