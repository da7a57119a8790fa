import asyncio

import pytest

from tests.unit.runtime.harness import scripted
from worker import NoAmbientRuntimeError, run_intent


@pytest.fixture
async def runtimes():
    async with scripted(["a"], shape={}) as (a, _), scripted(["b"], shape={}) as (b, _):
        yield a, b


async def who(after=None):
    if after:
        await after.wait()
    try:
        return (await run_intent("T", "x", as_type=str)).value
    except NoAmbientRuntimeError:
        return None


async def test_scopes_nest_and_flow_into_tasks(runtimes):
    a, b = runtimes
    seen = [await who()]
    with a.ambient():
        with b.ambient():
            seen += [await who(), await asyncio.create_task(who())]
        seen.append(await who())
    assert [*seen, await who()] == [None, "b", "b", "a", None]


async def test_a_task_started_elsewhere_sees_nothing(runtimes):
    go = asyncio.Event()
    other = asyncio.create_task(who(go))
    with runtimes[0].ambient():
        go.set()
        assert await other is None


async def test_a_task_that_outlives_a_scope_sees_only_what_is_still_open(runtimes):
    a, b = runtimes
    soon, late = asyncio.Event(), asyncio.Event()
    with a.ambient():
        with b.ambient():
            tasks = [asyncio.create_task(who(event)) for event in (soon, late)]
        soon.set()
        assert await tasks[0] == "a"
    late.set()
    assert await tasks[1] is None
