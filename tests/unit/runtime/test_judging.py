"""The judge, escalation, abstaining and cost."""

import json

import pytest

from tests.unit.runtime.harness import codes, run
from worker.testing import Reply, cut_off, refusal

GOOD, PASS = {"bay": 4}, {"pass": True, "findings": []}
JUDGE = {"criteria": "The bay is free.", "model": "careful"}
PRICED = {"providers": {"default": {"prices": {"default": {"input": 1, "output": 10}}}}}


async def test_the_judges_findings_go_back_to_the_model():
    steps = [{"bay": 3}, {"pass": False, "findings": ["Bay 3 is taken."]}, GOOD, PASS]
    result, calls = await run(steps, judge=JUDGE)
    assert (result.value, result.usage.model_calls) == (GOOD, 4)
    assert codes(result) == [("judge", "criteria")]
    assert [call.prefix.model for call in calls] == ["default", "careful"] * 2
    assert "The bay is free." in calls[1].prefix.system
    assert json.loads(calls[1].turns[0].text) == {"input": "bay 4", "answer": {"bay": 3}}
    assert "Bay 3 is taken." in calls[2].turns[-1].text
    assert sum(attempt.input_tokens for attempt in result.attempts) == result.usage.input_tokens


async def test_an_answer_that_breaks_a_rule_is_not_judged():
    _, calls = await run([GOOD], judge=JUDGE, rules=[{"path": "bay", "max": 1}])
    assert [call.prefix.model for call in calls] == ["default"] * 2


@pytest.mark.parametrize(
    "verdict", ["Fine!", "", "true", {"pass": "true", "findings": []}, cut_off(json.dumps(PASS))]
)
async def test_an_unreadable_verdict_spends_a_call_and_never_passes(verdict):
    result, _ = await run([GOOD, verdict], judge=JUDGE, limits={"model_calls": 3})
    assert (result.outcome, result.attempts) == ("model_calls_exhausted", ())
    assert codes(result) == [("judge", "unreadable")] * 2 + [("guardrail", "model_calls")]


@pytest.mark.parametrize(
    ("steps", "limit", "outcome", "calls"),
    [
        ([GOOD, "Fine!", PASS], 6, "success", 3),
        ([GOOD, PASS], 1, "model_calls_exhausted", 1),
        ([GOOD, {"pass": False, "findings": []}] * 2, 6, "attempts_exhausted", 4),
        ([GOOD, refusal(), PASS], 6, "refused", 2),
    ],
)
async def test_only_a_passing_verdict_accepts(steps, limit, outcome, calls):
    result, seen = await run(steps, judge=JUDGE, limits={"model_calls": limit})
    assert (result.outcome, len(seen)) == (outcome, calls)


async def test_later_attempts_escalate():
    escalate = {"from_attempt": 3, "model": "strong"}
    result, _ = await run(["no"], escalate=escalate, limits={"attempts": 4})
    assert [one.model for one in result.attempts] == ["default", "default", "strong", "strong"]


async def test_escalating_to_another_provider_uses_its_model_and_mode():
    other = {"kind": "scripted", "model": "big", "structured_output": "prompt"}
    settings = {"providers": {"other": other | {"options": {"replies": [GOOD]}}}}
    result, _ = await run(["no"], settings, model="small", escalate={"provider": "other"})
    assert result.value == GOOD
    assert [(a.provider, a.model) for a in result.attempts] == [
        ("default", "small"),
        ("other", "big"),
    ]


@pytest.mark.parametrize(
    ("reply", "outcome", "calls"),
    [
        ({"value": GOOD, "abstain": None}, "success", 1),
        (GOOD, "success", 1),
        ({"value": None, "abstain": "No bay is named."}, "abstained", 1),
        ({"value": GOOD, "abstain": "Unsure."}, "attempts_exhausted", 2),
        ({"value": None, "abstain": None}, "attempts_exhausted", 2),
        ({"value": None, "abstain": True}, "attempts_exhausted", 2),
    ],
)
async def test_a_model_may_answer_or_abstain_but_not_both(reply, outcome, calls):
    result, seen = await run([reply], abstain=True)
    assert (result.outcome, len(seen)) == (outcome, calls)
    assert seen[0].prefix.schema["required"] == ["value", "abstain"]
    assert outcome != "abstained" or result.failure.summary == "No bay is named."


async def test_text_can_abstain_too():
    result, _ = await run([{"value": "Four.", "abstain": None}], abstain=True, shape={})
    assert result.value == "Four."


@pytest.mark.parametrize(
    ("last", "limit", "outcome", "cost"),
    [
        ("no", 0.004, "cost_exhausted", 0.004),
        ("no", 0.0041, "cost_exhausted", 0.006),
        ('{"bay": 4}', 0.003, "success", 0.004),
    ],
)
async def test_no_call_starts_once_the_cost_limit_is_reached(last, limit, outcome, cost):
    steps = [Reply(text, "stop", 1000, 100) for text in ("no", last)]
    result, _ = await run(steps, PRICED, limits={"cost": limit, "attempts": 6})
    assert (result.outcome, result.usage.cost) == (outcome, cost)
    assert result.success or codes(result)[-1] == ("guardrail", "cost")


async def test_hidden_usage_does_not_switch_the_cost_limit_off():
    result, calls = await run([Reply("no")], PRICED, limits={"cost": 0.00001})
    assert (result.outcome, result.usage.cost, len(calls)) == ("cost_exhausted", None, 1)
