"""Held and paused intents, on a clock that jumps to the next timer."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from tests.unit.runtime.harness import codes, handle
from tests.unit.runtime.test_waiting import deadline_in, gaps
from worker import InMemoryCatalog, IntentDisabledError, Runtime
from worker.plugin import Plugin, ToolSpec
from worker.providers import ProviderError
from worker.providers.gateway import GivenUp
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience
from worker.testing import ScriptedProvider, tool_call

pytestmark = pytest.mark.usefixtures("jumping_clock")

GOOD = {"name": "T", "instruction": "Say it back."}
WRONG = GOOD | {"params": {"temperature": 0}}


@pytest.fixture
def no_backoff():
    """Replaces the fixture of that name."""


class Shop(Plugin):
    id, orders = "shop", 0

    def tools(self):
        return [ToolSpec("order", "Orders it.")]

    async def invoke(self, tool, args):
        self.orders += 1
        return "done"


class World:
    """Its model refuses `temperature` while `is_strict`, and any input that starts with "odd"."""

    def __init__(self):
        self.is_strict, self.calls, self.shop = True, [], Shop()
        self.began = time.monotonic()

    async def answer(self, call):
        text = call.turns[0].text
        self.calls.append((time.monotonic() - self.began, text))
        await asyncio.sleep(2 if text.startswith("slow") else 0.01)
        if call.prefix.tools and len(call.turns) == 1:
            return tool_call("shop.order")
        if call.prefix.model == "retired":
            return ProviderError("unknown_model")
        if call.prefix.model == "weak":
            return ""
        if text.startswith("long"):
            return ProviderError("bad_request", "too long", blames_input=True)
        if text.startswith("odd") or (self.is_strict and "temperature" in call.prefix.params):
            return ProviderError("bad_request", f"HTTP 400: no such field (req_{len(self.calls)}a)")
        return text

    def ask(self, text, patience=Patience.OUTAGES, **keys):
        policy = Policy(patience, may_give_up=True)
        return asyncio.create_task(handle(self.runtime, policy, input=str(text), **keys))

    async def backlog(self, count, prefix="", seconds=100, **keys):
        """Requests that arrive one by one, some time after the last."""
        tasks = []
        for n in range(count):
            tasks.append(self.ask(f"{prefix}{n}", **keys))
            await asyncio.sleep(0.003)
        await asyncio.sleep(seconds)
        return tasks


@asynccontextmanager
async def world_of(definition, **settings):
    world = World()
    model = ScriptedProvider([world.answer])
    config = {"providers": {"default": settings}}
    async with Runtime(config, providers={"default": model}, plugins=[world.shop]) as world.runtime:
        world.catalog, world.waiting = world.runtime.catalog, world.runtime.engine.waiting
        world.catalog.add(definition)
        yield world
    assert not world.waiting.counts


def ended(tasks):
    return Counter(task.result().outcome for task in tasks if task.done())


@pytest.mark.parametrize("mended_by", ["an edit", "the provider"])
async def test_a_refused_setting_fails_four_requests_and_the_rest_wait_for_it_to_be_mended(
    mended_by, caplog
):
    caplog.set_level(logging.INFO)
    async with world_of(WRONG) as world:
        tasks = await world.backlog(200)
        assert ended(tasks) == {"provider_error": 4}
        assert world.waiting.counts["T", "1", "held"] >= 195
        probes = [(at, text) for at, text in world.calls if at > 10]
        assert gaps([at for at, _ in probes]) == pytest.approx([5] * (len(probes) - 1), abs=0.1)
        assert len({text for _, text in probes}) == len(probes) > 15
        if mended_by == "an edit":
            world.catalog.replace(GOOD)
        else:
            world.is_strict = False
        await asyncio.sleep(0.1 if mended_by == "an edit" else 6)
        assert ended(tasks) == {"provider_error": 4, "success": 196}
    assert {(t.result().usage.model_calls, t.result().issues) for t in tasks[4:]} == {(1, ())}
    held, over = (r for r in caplog.records if r.msg in ("intent_held", "hold_ended"))
    assert held.cause == "bad request (HTTP 400: no such field (#))"
    assert over.cause == ("edit" if mended_by == "an edit" else "success")


async def test_refusals_that_blame_the_input_hold_nothing():
    async with world_of(GOOD) as world:
        tasks = await world.backlog(10, "long", seconds=0.1)
        assert ended(tasks) == {"provider_error": 10}


async def test_refusals_with_successes_between_them_hold_nothing():
    async with world_of(GOOD) as world:
        for n in range(30):
            result = await asyncio.wait_for(world.ask(f"odd{n}" if n % 5 else n), 0.1)
            assert result.success == (n % 5 == 0)


async def test_quick_refusals_among_slow_successes_do_not_stay_held():
    async with world_of(GOOD) as world:
        tasks = []
        for n in range(100):
            tasks.append(world.ask(f"slow{n}" if n % 10 else f"odd{n}"))
            await asyncio.sleep(0.001)
        await asyncio.sleep(5)
        assert ended(tasks) == {"success": 90, "provider_error": 10}


async def test_successes_of_calls_from_before_the_refusals_end_no_hold():
    async with world_of(GOOD) as world:
        tasks = await world.backlog(3, "slow", seconds=0) + await world.backlog(30, "odd")
        assert ended(tasks) == {"success": 3, "provider_error": 4}
        world.catalog.remove("T")
        await asyncio.gather(*tasks)


async def test_odd_inputs_in_a_row_keep_a_good_one_waiting_only_for_the_next_probe():
    async with world_of(GOOD) as world:
        odd = await world.backlog(8, "odd")
        assert (await asyncio.wait_for(world.ask("good"), 5.1)).success
        await asyncio.sleep(0.1)
        assert ended(odd) == {"provider_error": 8}


async def test_after_max_wait_five_fail_and_others_are_tried():
    async with world_of(WRONG, max_wait=60) as world:
        tasks = await world.backlog(30, seconds=59)
        assert ended(tasks).total() == 4
        await asyncio.sleep(2)
        assert ended(tasks).total() == 4 + 5 + 4
        assert sum("(max_wait)" in t.result().failure.summary for t in tasks if t.done()) == 5
        assert {tuple(codes(result)) for result in await asyncio.gather(*tasks)} == {
            (("provider", "bad_request"),)
        }


@pytest.mark.parametrize(
    ("patience", "level"),
    [
        (Patience.NOTHING, "standard"),
        (Patience.RATE_LIMITS, "standard"),
        (Patience.OUTAGES, "ephemeral"),
    ],
)
async def test_only_those_who_wait_out_an_outage_are_held(patience, level):
    async with world_of(WRONG | {"level": level}) as world:
        tasks = await world.backlog(10, seconds=0.1, patience=patience)
        assert ended(tasks) == {"provider_error": 10}


async def test_a_held_request_whose_tool_has_acted_does_not_start_again():
    async with world_of(WRONG | {"tools": ["shop.order"]}) as world:
        tasks = await world.backlog(40, seconds=20)
        acted = world.shop.orders
        world.catalog.replace(GOOD | {"tools": ["shop.order"]})
        await asyncio.gather(*tasks)
    assert 5 < acted < 20
    assert (ended(tasks), world.shop.orders) == (
        {"provider_error": acted, "success": 40 - acted},
        40,
    )


async def test_what_a_request_paid_before_it_started_again_is_in_its_usage():
    escalating = {"model": "weak", "escalate": {"model": "strong", "params": {"temperature": 0}}}
    async with world_of(GOOD | escalating) as world:
        tasks = await world.backlog(5, seconds=1)
        world.catalog.replace(GOOD)
        result = await tasks[-1]
    assert (result.value, result.usage.model_calls, len(result.attempts)) == ("4", 2, 1)


@pytest.mark.parametrize("count", [1, 20])
async def test_requests_that_wait_for_a_model_that_does_not_exist_follow_an_edit(count):
    async with world_of(GOOD | {"model": "retired"}) as world:
        tasks = await world.backlog(count)
        world.catalog.replace(GOOD)
        await asyncio.sleep(8.1)
        assert ended(tasks) == {"success": count}


@pytest.mark.parametrize("definition", [WRONG, GOOD | {"paused": True}])
async def test_a_deadline_a_removal_and_a_stop_each_end_the_wait(definition):
    async with world_of(definition) as world:
        tasks = await world.backlog(10)
        assert (
            await asyncio.wait_for(world.ask("x", deadline=deadline_in(3)), 3.1)
        ).outcome == "expired"
        world.catalog.remove("T")
        assert (await asyncio.wait_for(tasks[-1], 1)).outcome == "unknown_intent"
        world.catalog.add(definition)
        tasks = await world.backlog(10)
        world.runtime.engine.gateway.drain()
        ends = await asyncio.gather(*tasks[4:], return_exceptions=True)
        assert {type(end) for end in ends} == {GivenUp}


async def test_paused_requests_make_no_call_and_run_on_the_definition_that_ends_the_pause():
    async with world_of(GOOD | {"paused": True, "limits": {"timeout": 1}}) as world:
        tasks = await world.backlog(3, seconds=10_000)
        world.catalog.replace(GOOD | {"paused": True, "description": "Still paused."})
        await asyncio.sleep(1)
        assert (world.calls, world.waiting.counts) == ([], {("T", "1", "paused"): 3})
        world.catalog.add(GOOD | {"version": "2"})
        results = await asyncio.wait_for(asyncio.gather(*tasks), 0.1)
    assert [(r.value, r.intent.version) for r in results] == [(str(n), "2") for n in range(3)]


async def test_outside_serve_a_paused_intent_is_disabled():
    async with world_of(GOOD | {"paused": True}) as world:
        assert (await world.ask("x", Patience.RATE_LIMITS)).outcome == "disabled"
        with pytest.raises(IntentDisabledError, match="T version 1 is paused"):
            await world.runtime.run("T", "x")


def test_a_pause_is_no_part_of_the_fingerprint():
    one, other = (InMemoryCatalog([GOOD | {"paused": flag}]).snapshot for flag in (True, False))
    assert one.find("T").fingerprint == other.find("T").fingerprint
    assert one.state(one.find("T")) == "paused"
