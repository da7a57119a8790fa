"""The steps of one request share its limits."""

import asyncio
import random

import pytest

from tests.unit.runtime.steps.harness import bench, leaf, pipeline, step
from worker.providers import Reply
from worker.runtime.policy import LIBRARY
from worker.testing import error

pytestmark = pytest.mark.usefixtures("jumping_clock")
EACH, WORDS = step("Upper", each="input"), [f"w{n}" for n in range(40)]


async def test_without_a_call_limit_of_its_own_only_those_of_its_steps_apply():
    async with bench(pipeline(EACH), limits={"model_calls": 2}) as b:
        assert (await b.run(WORDS)).usage.model_calls == 40


@pytest.mark.parametrize("asked_by", ["intent", "request"])
@pytest.mark.parametrize(
    ("limit", "reason"), [("model_calls", "model_calls_exhausted"), ("cost", "cost_exhausted")]
)
@pytest.mark.parametrize("most", [1, 7, 39, 40])
async def test_calls_side_by_side_go_no_further_than_calls_in_turn(asked_by, limit, reason, most):
    limits = {"limits": {limit: most}}
    async with bench(pipeline(EACH, **limits if asked_by == "intent" else {}), memory={}) as b:
        result = await b.run(WORDS, **limits if asked_by == "request" else {})
    assert (len(b.model.calls), result.usage.cost) == (most, most)
    assert result.outcome == ("success" if most == 40 else reason)
    assert b.model.most_open >= min(most / 2, 16)


async def test_no_item_is_paid_for_unless_all_can_be():
    async with bench(pipeline(EACH, limits={"model_calls": 39})) as b:
        assert ((await b.run(WORDS)).outcome, b.model.calls) == ("model_calls_exhausted", [])


@pytest.mark.parametrize("seed", range(20))
async def test_failed_calls_and_second_attempts_in_nested_steps_pass_no_limit(seed):
    chance = random.Random(seed)
    limits = {"model_calls": chance.randint(5, 60), "cost": chance.randint(5, 60)}
    inner = pipeline(step("Upper", each="[input, input]"), name="Inner")
    outer = pipeline(step("Inner", each="input"), limits=limits)
    async with bench(
        outer, inner, leaf("Upper", rules=[{"max_length": 3}], limits={"attempts": 5})
    ) as b:
        replies = [None] * 6 + [error("server_error"), Reply("too long", "stop", 100, 10)]
        b.model.before = lambda *_: chance.choice(replies)
        result = await b.run(WORDS[:12], LIBRARY)
    assert result.usage.model_calls == len(b.model.calls) <= limits["model_calls"]
    assert result.usage.cost <= limits["cost"]


@pytest.mark.parametrize(
    ("timeout", "outcome"), [(4.5, "success"), (3.5, "timeout"), (2.5, "timeout")]
)
async def test_the_time_limit_is_that_of_all_steps_together(timeout, outcome):
    """Forty items take three turns of a second, and the last step takes one more."""
    async with bench(pipeline(EACH, step("Count"), limits={"timeout": timeout})) as b:
        result = await b.run(WORDS)
    assert result.outcome == outcome
    assert result.success or f"time limit of {timeout}s" in result.failure.summary
    assert result.duration_ms <= 1000 * timeout + 50


async def test_the_time_limit_covers_items_that_wait_for_the_cost_limit():
    outer = pipeline(EACH, limits={"cost": 41, "timeout": 3})
    async with bench(outer, limits={"output_tokens": 2000}) as b:
        result = await b.run(WORDS)
    assert (result.outcome, result.duration_ms < 3100) == ("timeout", True)


async def test_an_outage_uses_none_of_the_time_limit():
    async with bench(pipeline(EACH, step("Count"), limits={"timeout": 10})) as b:
        b.model.before = lambda *_: error("unavailable")
        running = asyncio.create_task(b.run(WORDS))
        await asyncio.sleep(500)
        b.model.before = lambda *_: None
        result = await running
    assert (result.outcome, result.usage.model_calls) == ("success", 41)


async def test_outer_attempts_only_tighten_those_of_a_step():
    strict = leaf("Upper", rules=[{"max_length": 1}], limits={"attempts": 2})
    for attempts, calls in ((1, 1), (5, 2)):
        async with bench(pipeline(step("Upper"), limits={"attempts": attempts}), strict) as b:
            assert (await b.run(policy=LIBRARY)).usage.model_calls == calls
