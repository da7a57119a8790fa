"""At temperature 0, a call that would repeat the last one is not made."""

import pytest

from tests.unit.runtime.harness import codes, run
from tests.unit.runtime.test_holding import Shop
from worker import Runtime
from worker.testing import ScriptedProvider, error, tool_call

COLD = {"providers": {"default": {"model": "m", "params": {"temperature": 0}}}}
WRONG, GOOD = {"bay": "no"}, {"bay": 4}
FIVE = {"attempts": 5, "model_calls": 20}
JUDGE = {"criteria": ["It is a bay."], "model": "judge"}
NOTE = " Another attempt would have repeated the last call at temperature 0."


def models(calls):
    return [call.prefix.model for call in calls]


async def test_the_run_ends_as_it_would_have_and_its_summary_says_why_it_was_early():
    result, calls = await run([WRONG], COLD, limits=FIVE)
    whole, _ = await run([WRONG], COLD, limits={"attempts": 2})
    assert (result.outcome, len(calls), len(result.attempts)) == ("attempts_exhausted", 2, 2)
    assert result.failure.summary == whole.failure.summary + NOTE


@pytest.mark.parametrize(
    ("settings", "params", "made"),
    [(None, {}, 5), (COLD, {"temperature": 0.2}, 5), (None, {"temperature": 0.0}, 2)],
)
async def test_the_temperature_that_is_sent_decides(settings, params, made):
    _, calls = await run([WRONG], settings, limits=FIVE, params=params)
    assert len(calls) == made


async def test_another_wrong_answer_makes_another_call():
    result, _ = await run([{"bay": "a"}, {"bay": "b"}, {"bay": "c"}, GOOD], COLD, limits=FIVE)
    assert (result.value, len(result.attempts)) == (GOOD, 4)


@pytest.mark.parametrize(
    ("escalate", "numbers"),
    [
        ({"model": "big"}, [1, 2, 4]),
        ({"params": {"temperature": 0, "seed": 1}}, [1, 2, 4]),
        ({"params": {"temperature": 1}}, [1, 2, 4, 5]),
        ({"model": "m"}, [1, 2]),
    ],
)
async def test_the_run_goes_on_to_an_escalation_that_changes_the_call(escalate, numbers):
    result, _ = await run([WRONG], COLD, limits=FIVE, escalate=escalate | {"from_attempt": 4})
    assert [attempt.number for attempt in result.attempts] == numbers


async def test_a_failed_call_is_sent_again():
    result, calls = await run([WRONG, error("server_error"), GOOD], COLD)
    assert (result.value, calls[1]) == (GOOD, calls[2])


async def test_a_fallback_is_not_asked_the_same_either():
    settings = {
        "providers": {"default": COLD["providers"]["default"] | {"fallback": {"model": "b"}}}
    }
    _, calls = await run([error("no_credit"), WRONG], settings, limits=FIVE)
    assert models(calls) == ["m", "b", "b"]


async def test_a_call_with_new_tool_output_is_no_repeat():
    model, shop = ScriptedProvider([WRONG, tool_call("shop.order"), WRONG]), Shop()
    async with Runtime(COLD, providers={"default": model}, plugins=[shop]) as runtime:
        shape = {"kind": "primitive", "type": "integer"}
        keys = {"shape": shape, "tools": ["shop.order"], "limits": FIVE}
        runtime.catalog.add({"name": "T", "instruction": "Order."} | keys)
        result = await runtime.run("T", "x")
    assert (len(result.attempts), len(model.calls), shop.orders) == (3, 4, 1)


async def test_a_judge_that_cannot_be_read_is_not_asked_the_same_again():
    result, calls = await run([GOOD, "Looks fine."], COLD, judge=JUDGE)
    assert (result.outcome, models(calls)) == ("model_calls_exhausted", ["m", "judge", "judge"])
    assert codes(result) == [("judge", "unreadable")] * 2
    assert "at temperature 0. The judge's verdict could not be read." in result.failure.summary


async def test_the_same_answer_gets_the_same_verdict_for_nothing():
    steps = [GOOD, {"pass": False, "findings": ["No."]}, GOOD]
    result, calls = await run(steps, COLD, judge=JUDGE, limits=FIVE)
    assert (models(calls), codes(result)) == (["m", "judge", "m"], [("judge", "criteria")] * 2)
    assert result.failure.summary == "No." + NOTE
