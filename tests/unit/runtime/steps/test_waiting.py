"""Steps that meet an outage, an edit, a stop, or the failure of another item."""

import asyncio
import itertools
import time

import pytest

from tests.unit.runtime.steps.harness import bench, leaf, pipeline, step, summary
from worker.providers import Cause, ProviderError, Reply
from worker.testing import error

pytestmark = pytest.mark.usefixtures("jumping_clock")
EACH, WORDS = step("Upper", each="input"), [f"w{n}" for n in range(16)]
LOWER = leaf("Upper", instruction="Lower")
REFUSED = Reply("", "refused", 100, 10)


async def test_an_edit_reaches_no_request_that_is_under_way():
    async with bench(pipeline(step("Count"), step("Upper"))) as b:
        running = asyncio.create_task(b.run("Ab"))
        await asyncio.sleep(0.5)
        b.catalog.replace(leaf("Upper", instruction="Lower"))
        assert ((await running).value, (await b.run("Ab")).value) == ("AB", "ab")


@pytest.mark.parametrize("trouble", ["paused", "unknown_model"])
async def test_after_waiting_for_an_edit_the_earlier_steps_are_not_paid_for_again(trouble):
    stuck = leaf("Upper", paused=True) if trouble == "paused" else leaf("Upper")
    async with bench(pipeline(step("Twice", each="[input, input]"), step("Upper")), stuck) as b:
        b.model.before = lambda task, _: task == "Upper" and error("unknown_model")
        running = asyncio.create_task(b.run("Ab"))
        await asyncio.sleep(100)
        assert not running.done()
        b.catalog.replace(leaf("Upper", instruction="Lower"))
        result = await running
    assert [task for task, _ in b.model.calls].count("Twice") == 2
    assert (result.value, result.usage.cost) == ("ab", 3)
    assert summary(result) == [("twice", "success", 2), ("upper", "success", 1)]


async def edited_while_it_waits(b, *definitions, given="Ab"):
    running = asyncio.create_task(b.run(given))
    await asyncio.sleep(100)
    b.catalog.replace(*definitions)
    await asyncio.sleep(100)
    b.model.before = lambda *_: None
    return await running


@pytest.mark.parametrize("trouble", ["paused", "unavailable"])
@pytest.mark.parametrize("nested", [False, True])
async def test_a_step_that_is_paid_for_never_runs_again(trouble, nested):
    last = step("Inner" if nested else "Twice", input="steps.upper")
    definitions = pipeline(step("Upper"), last), pipeline(step("Twice"), name="Inner")
    async with bench(*definitions, leaf("Twice", paused=trouble == "paused")) as b:
        b.model.before = lambda task, _: task == "Twice" and error("unavailable")
        result = await edited_while_it_waits(b, LOWER, leaf("Twice"))
    assert (result.value, result.usage.cost) == ("ABAB", 2)


@pytest.mark.parametrize("first", [step("Twice"), step("Twice", each="[input, input]")])
async def test_a_request_that_has_paid_nothing_starts_again_on_the_new_catalog(first):
    async with bench(pipeline(first, step("Upper")), leaf("Twice", paused=True)) as b:
        assert (await edited_while_it_waits(b, LOWER, leaf("Twice"))).value == "ab"


@pytest.mark.parametrize(
    ("edit", "outcome"),
    [
        (pipeline(step("Upper"), step("Count", id="twice"), shape={"kind": "text"}), "rejected"),
        (pipeline(step("Upper"), step("Upper", id="twice")), "success"),
        (pipeline(step("Upper")), "disabled"),
        (leaf("Twice", enabled=False), "disabled"),
    ],
)
async def test_a_step_that_waits_follows_an_edit_of_the_outer_intent(edit, outcome):
    async with bench(pipeline(step("Upper"), step("Twice")), leaf("Twice", paused=True)) as b:
        assert (await edited_while_it_waits(b, edit)).outcome == outcome


async def test_an_edit_reaches_no_item_that_waits_for_the_cost_limit():
    async with bench(pipeline(EACH, limits={"cost": 16})) as b:
        running = asyncio.create_task(b.run(WORDS))
        await asyncio.sleep(1.5)
        b.catalog.replace(LOWER)
        result = await running
    assert (result.value, result.usage.cost) == ([word.upper() for word in WORDS], 16)


async def test_a_step_can_be_switched_off_while_the_last_good_definition_serves():
    async with bench(pipeline(step("Upper"), step("Twice"))) as b:
        b.catalog.remove("Twice")
        for enabled, outcome in ((False, "disabled"), (True, "success")):
            b.catalog.replace(leaf("Upper", enabled=enabled))
            assert (await b.run()).outcome == outcome


@pytest.mark.parametrize("whose", ["outer", "configuration"])
async def test_a_provider_that_hangs_is_an_outage_under_the_outer_time_limit_too(
    whose, monkeypatch
):
    clock, ticks = time.monotonic, itertools.count()  # no two readings of a real one are equal
    monkeypatch.setattr(time, "monotonic", lambda: clock() + next(ticks) * 1e-8)
    limits = {"limits": {"timeout": 10}}
    outer = pipeline(step("Upper"), **limits if whose == "outer" else {})
    async with bench(outer, **{} if whose == "outer" else limits) as b:
        b.model.seconds, running = 5000, []
        for n in range(60):
            running.append(asyncio.create_task(b.run(f"w{n}")))
            await asyncio.sleep(2)
        b.model.seconds = 1
        assert sum(result.success for result in await asyncio.gather(*running)) >= 55


@pytest.mark.parametrize("limits", [{}, {"cost": 4}])
async def test_a_worker_that_stops_lets_a_request_that_has_paid_go_on(limits):
    outer = pipeline(step("Count"), step("Upper", each="[input, input, input]"), limits=limits)
    async with bench(outer, max_concurrency=1) as b:
        running = asyncio.gather(b.run("a"), b.run("b"))
        await asyncio.sleep(1.5)
        b.runtime.engine.gateway.drain()
        assert [result.outcome for result in await running] == ["success"] * 2


@pytest.mark.parametrize("settings", [{}, {"memory": {}}])
async def test_no_item_that_queues_is_called_once_another_has_failed(settings):
    async with bench(pipeline(EACH), max_concurrency=1, **settings) as b:
        b.model.before = lambda *_: REFUSED
        assert ((await b.run(WORDS)).outcome, len(b.model.calls)) == ("refused", 1)


async def test_a_request_that_has_failed_waits_for_no_pause():
    outer = pipeline(step("Upper", each="input", input="item.text"))
    async with bench(outer, leaf("Upper", paused=True)) as b:
        result = await b.run([{"text": "a"}, {}])
    assert (result.outcome, result.duration_ms) == ("invalid_request", 0)


async def test_the_items_of_one_request_put_no_intent_on_hold():
    async with bench(pipeline(EACH)) as b:
        b.model.before = lambda *_: ProviderError(Cause.BAD_REQUEST, "HTTP 400: invalid content")
        assert (await b.run(WORDS)).outcome == "provider_error"
        assert not b.runtime.engine.waiting.is_held(b.catalog.snapshot.find("Upper"))
