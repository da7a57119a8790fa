"""Who shares a run, and what each gets from it. On a clock that jumps to the next timer."""

import asyncio
from contextvars import ContextVar

import pytest
from pydantic import BaseModel, Field

from tests.unit.runtime.harness import codes
from tests.unit.runtime.sharing.crowd import (
    GOOD,
    HASTY,
    PATIENT,
    WRONG,
    calls_billed,
    crowd_of,
    outcomes,
)
from worker.providers import ProviderError
from worker.providers.gateway import GivenUp
from worker.runtime.events import ModelCalled
from worker.runtime.policy import SHADOW, Policy
from worker.runtime.result import Usage
from worker.runtime.retries import Patience
from worker.runtime.withholding import content_withheld

pytestmark = pytest.mark.usefixtures("jumping_clock")


class Bay(BaseModel):
    bay: int


class HighBay(BaseModel):
    bay: int = Field(ge=5)


async def test_fifty_identical_requests_make_one_call_and_each_gets_its_own_document():
    async with crowd_of() as crowd:
        first, *others = await crowd.many(50)
    assert len(crowd.calls) == 1
    assert (first.answered_by, first.usage, len(first.attempts)) == (
        "model",
        Usage(1, 900, 100, 1),
        1,
    )
    for number, other in enumerate(others, 1):
        assert (other.id, other.context, other.value) == (f"r-{number}", number, {"bay": 4})
        assert (other.answered_by, other.usage, other.attempts) == ("memory", Usage(), ())


async def test_requests_of_any_policy_and_limits_share_an_answer():
    async with crowd_of() as crowd:
        tight = {"attempts": 1, "timeout": "5s"}
        asked = crowd.ask(), crowd.ask(HASTY), crowd.ask(limits=tight), crowd.ask(within=9)
        assert calls_billed(await asyncio.gather(*asked)) == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("keys", "second"),
    [
        ({}, {"tenant": "b"}),
        ({}, {"tenant": "a", "given": "bay 5"}),
        ({}, {"tenant": "a", "inner": {"for_model": True}}),
        ({"memory": False}, {"tenant": "a"}),
    ],
)
async def test_another_tenant_or_question_and_what_memory_may_not_answer_run_apart(keys, second):
    async with crowd_of(**keys) as crowd:
        results = await asyncio.gather(crowd.ask(tenant="a"), crowd.ask(**second))
    assert calls_billed(results) == [1, 1]


async def test_a_persons_answer_neither_replaces_the_models_nor_waits_for_it():
    policy = Policy(Patience.NOTHING, takes_answer=lambda _: True)
    async with crowd_of() as crowd:
        results = await asyncio.gather(
            crowd.ask(policy, answer={"bay": 7}), crowd.ask(), crowd.ask(policy, answer={"bay": 8})
        )
    assert [result.value["bay"] for result in results] == [7, 4, 8]


async def test_no_caller_can_change_anothers_value():
    async def spoiling(runtime):
        value = (await runtime.run("T", "x")).value
        return value.pop("bay")

    async with crowd_of() as crowd:
        assert await asyncio.gather(*(spoiling(crowd.runtime) for _ in range(3))) == [4, 4, 4]


async def test_each_gets_its_own_type_and_those_whose_type_refuses_the_value_share_another_run():
    async with crowd_of(lambda call: '{"bay": 6}' if len(call.turns) > 1 else GOOD) as crowd:
        types = Bay, None, HighBay, HighBay, Bay
        results = await asyncio.gather(*(crowd.runtime.run("T", "x", as_type=t) for t in types))
    assert [r.value for r in results] == [Bay(bay=4), {"bay": 4}, *[HighBay(bay=6)] * 2, Bay(bay=4)]
    assert calls_billed(results) == [1, 0, 2, 0, 0]


async def test_a_failure_to_fit_one_callers_type_is_not_the_others():
    async with crowd_of() as crowd:
        types = HighBay, HighBay, None, Bay
        results = await asyncio.gather(*(crowd.runtime.run("T", "x", as_type=t) for t in types))
    assert outcomes(results) == ["attempts_exhausted"] * 2 + ["success"] * 2
    assert calls_billed(results) == [2, 0, 1, 0]


async def test_a_bad_input_is_paid_for_once_and_every_failure_has_the_findings():
    rules = [{"id": "high", "path": "bay", "min": 5}]
    async with crowd_of(rules=rules) as crowd:
        timeouts = [{"timeout": 10 + n} for n in range(50)]
        first, *others = await asyncio.gather(*(crowd.ask(limits=one) for one in timeouts))
    assert (len(crowd.calls), len(first.attempts), first.outcome) == (2, 2, "attempts_exhausted")
    for other in others:
        assert (other.failure, codes(other), other.attempts) == (first.failure, codes(first), ())
        assert other.failure.draft is not first.failure.draft
        assert (other.request["context"], other.usage) == (other.context, Usage())


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        ({"attempts": 1}, "attempts_exhausted"),
        ({"model_calls": 1}, "model_calls_exhausted"),
        ({"cost": 0.5}, "cost_exhausted"),
    ],
)
async def test_a_failure_by_one_callers_limit_leaves_the_others_one_more_run(limits, reason):
    async with crowd_of(lambda call: GOOD if len(call.turns) > 1 else WRONG) as crowd:
        tight, free = await asyncio.gather(crowd.many(2, limits=limits), crowd.many(3))
    assert (outcomes(tight), outcomes(free)) == ([reason] * 2, ["success"] * 3)
    assert calls_billed([*tight, *free]) == [1, 0, 2, 0, 0]
    assert tight[0].failure == tight[1].failure


async def test_identical_refusals_count_once_toward_a_hold():
    async with crowd_of(lambda call: ProviderError("bad_request", "HTTP 400: no")) as crowd:
        assert outcomes(await crowd.many(50)) == ["provider_error"] * 50
        assert len(crowd.calls) == 1
        assert not crowd.engine.waiting.is_held(crowd.catalog.snapshot.resolve("T"))


async def test_a_fallbacks_answer_is_shared_but_not_kept():
    def says(call):
        return GOOD if call.prefix.model == "spare" else ProviderError("no_credit")

    async with crowd_of(says, {"fallback": {"model": "spare"}}) as crowd:
        assert [r.answered_by for r in await crowd.many(3)] == ["model", "memory", "memory"]
        assert (await crowd.ask()).answered_by == "model"


async def test_a_crash_is_logged_once_and_fails_them_all(caplog):
    async with crowd_of(code={"V": lambda value: 1 / 0}, validators="V") as crowd:
        assert outcomes(await crowd.many(5)) == ["internal_error"] * 5
    assert (len(crowd.calls), len(caplog.records)) == (1, 1)


async def test_shadows_share_only_with_shadows_and_all_make_way():
    async with crowd_of(provider={"max_concurrency": 1}) as crowd:
        assert calls_billed(await crowd.many(3, SHADOW, given="other")) == [1, 0, 0]
        shadows = [crowd.ask(SHADOW) for _ in range(3)]
        await asyncio.sleep(0.5)
        assert (await crowd.ask()).answered_by == "model"
        assert [type(shadow.exception()) for shadow in shadows] == [GivenUp] * 3


async def test_a_call_is_told_in_the_context_of_the_request_that_reports_its_usage():
    span, seen = ContextVar("span"), []
    async with crowd_of() as crowd:
        crowd.engine.events.subscribe(
            lambda event: isinstance(event, ModelCalled) and seen.append((event, span.get()))
        )
        span.set("first")
        first = crowd.ask(within=0.5)
        span.set("second")
        assert calls_billed(await asyncio.gather(first, crowd.ask())) == [0, 1]
    assert [(event.request_id, name) for event, name in seen] == [("r-1", "second")]


async def test_one_request_under_content_none_puts_the_whole_run_under_it():
    withheld = []
    code = {"V": lambda value: withheld.append(content_withheld.get())}
    async with crowd_of(code=code, validators="V") as crowd:
        first = crowd.ask(PATIENT)
        token = content_withheld.set(True)
        second = crowd.ask()
        content_withheld.reset(token)
        await asyncio.gather(first, second)
    assert withheld == [True, True]
