import itertools

import pytest

from tests.harness.learning import Model, is_hard, scored, team_of, tickets
from worker.providers import Cause, ProviderError

SURE = {"confidence": {"max_error": "10%"}}
CASES = list(tickets(300))
EASY, HARD = (
    next(c["input"] for c in tickets(20, 1) if is_hard(c["input"]) is hard)
    for hard in (False, True)
)


def text_of(call):
    return call.turns[call.question_at].text


def in_turn(*values):
    left = iter(values)
    return lambda _: {"value": next(left)}


def add_model(school, respond):
    school.models["other"] = Model(respond)
    school.settings["providers"]["other"] = {"model": "large"}
    return school.models["other"]


async def test_an_answer_below_the_threshold_is_a_draft_and_no_result(school):
    report = await school.learn(CASES, **SURE)
    assert school.calls_to_learn == report.spent.calls == 300
    assert school.told[0].startswith("Asking default/m about 300 cases will take about 300 calls")
    sure, unsure = await school.run(EASY, HARD)
    assert (sure.value, sure.answered_by, sure.confidence) == (team_of(EASY), "model", 0.95)
    assert (unsure.outcome, unsure.value, unsure.answered_by, unsure.confidence) == (
        "unsure",
        None,
        None,
        0.4,
    )
    assert unsure.failure.draft in {"billing", "shipping"} - {team_of(HARD)}
    assert len(school.model.calls) == 2


async def test_memory_keeps_the_confidence_and_no_unsure_answer(school):
    await school.learn(CASES, **SURE)
    school.settings["memory"] = {}
    *_, again, unsure = await school.run(EASY, HARD, EASY, HARD)
    assert (again.answered_by, again.from_memory, again.confidence) == ("memory", True, 0.95)
    assert (unsure.outcome, len(school.model.calls)) == ("unsure", 3)


async def test_the_escalation_is_calibrated_on_what_was_unsure_and_has_its_own_threshold(school):
    other = add_model(school, lambda call: scored(team_of(text_of(call)), 0.3))
    school.edit(escalate={"provider": "other", "from_attempt": 5})
    report = await school.learn(CASES, **SURE)
    hard = sum(is_hard(case["input"]) for case in CASES)
    assert [(s.name, s.cases, s.threshold) for s in report.stages] == [
        ("model", 300, 0.95),
        ("escalated", hard, 0.3),
    ]
    assert school.calls_to_learn == 300 + hard
    (result,) = await school.run(HARD)
    assert (result.value, result.confidence) == (team_of(HARD), 0.3)
    assert [attempt.model for attempt in result.attempts] == ["m", "large"]
    assert [turn.text for turn in other.calls[0].turns] == [HARD]
    other.respond = lambda call: scored("technical", 0.29)
    (result,) = await school.run(HARD, limits={"attempts": 4})
    assert (result.outcome, result.failure.draft, len(result.attempts)) == (
        "unsure",
        "technical",
        2,
    )


async def test_an_escalation_with_no_threshold_is_not_paid_for(school):
    other = add_model(school, lambda call: scored("billing", 0.99))
    school.edit(escalate={"provider": "other"})
    report = await school.learn(CASES, **SURE)
    assert "`escalate` will not be called" in report.notes[0]
    (result,) = await school.run(HARD)
    assert (result.outcome, len(other.calls)) == ("unsure", 0)


async def test_the_model_is_calibrated_only_on_what_the_specialist_declines(school):
    strange = [c | {"input": f"{c['input']} " + "x" * n * 9} for n, c in enumerate(tickets(3, 7))]
    report = await school.learn(CASES + strange, specialist={"max_error": "10%"}, **SURE)
    assert "Too few cases reach the model" in report.refusal
    assert (school.calls_to_learn, school.file.exists()) == (0, False)


async def test_in_calibration_no_case_is_its_own_example(school):
    def respond(call):
        assert text_of(call) not in [turn.text for turn in call.turns[: call.question_at]]
        assert call.question_at == 6
        return scored(team_of(text_of(call)), 0.9)

    school.model.respond = respond
    report = await school.learn(CASES, nearest=3, sample=50, **SURE)
    assert (report.stages[0].answered, school.calls_to_learn) == (50, 50)


async def test_no_fallback_answers(school):
    other = add_model(school, lambda call: scored("billing", 1))
    school.settings["providers"]["default"]["fallback"] = {"provider": "other"}
    await school.learn(CASES, **SURE)
    school.model.respond = lambda _: ProviderError(Cause.NO_CREDIT)
    assert [r.outcome for r in await school.run(EASY, EASY, EASY)] == ["provider_error"] * 3
    assert not other.calls


async def test_a_model_without_log_probabilities_costs_one_call_to_find_out(school):
    school.model.respond = lambda call: {"value": team_of(text_of(call))}
    report = await school.learn(CASES, **SURE)
    assert "samples: 3" in report.refusal
    assert (school.calls_to_learn, school.file.exists()) == (1, False)


async def test_a_reply_that_has_lost_them_is_never_published(school):
    await school.learn(CASES, **SURE)
    school.model.respond = lambda _: {"value": "billing"}
    (result,) = await school.run(EASY)
    assert (result.outcome, result.usage.model_calls) == ("provider_error", 1)


async def test_samples_publish_the_commonest_value_and_count_as_calls(school):
    turn = itertools.count()

    def respond(call):
        assert not call.prefix.wants_logprobs
        text = text_of(call)
        return {
            "value": ["billing", "shipping", "technical"][next(turn) % 3]
            if is_hard(text)
            else team_of(text)
        }

    school.model.respond = lambda call: (
        respond(call) if is_hard(text_of(call)) or next(turn) % 50 else "?"
    )
    await school.learn(CASES, confidence={"max_error": "10%", "samples": 3})
    for replies, outcome, confidence in [
        (["shipping"] * 3, "success", 1),
        (["billing", "shipping", "technical"], "unsure", 0.333333),
    ]:
        school.model.respond = in_turn(*replies)
        (result,) = await school.run(EASY)
        assert (result.outcome, result.confidence, result.usage.model_calls) == (
            outcome,
            confidence,
            3,
        )
    school.model.respond = in_turn("billing", "shipping", "shipping")
    (result,) = await school.run(EASY)
    assert (result.value or result.failure.draft, result.confidence) == ("shipping", 0.666667)
    school.model.respond = lambda _: {"value": "billing"}
    (result,) = await school.run(EASY, limits={"model_calls": 2})
    assert result.outcome == "model_calls_exhausted"


async def test_a_looser_bound_after_a_refusal_pays_nothing_and_learning_again_does(school):
    school.model.respond = lambda call: scored(
        "billing" if is_hard(text_of(call)) else team_of(text_of(call)), 0.9
    )
    report = await school.learn(CASES, **SURE)
    assert "set max_error: 30%" in report.refusal
    assert (school.calls_to_learn, school.file.exists()) == (300, False)
    for calls in (0, 300):
        report = await school.learn(CASES, confidence={"max_error": "30%"})
        assert (report.refusal, school.calls_to_learn) == (None, calls)


@pytest.mark.parametrize("learn", [SURE, {"nearest": 2}])
async def test_a_dry_run_calls_nobody(school, learn):
    school.model.refuse_embedding = school.model.respond = lambda _: pytest.fail("a call")
    report = await school.learn(CASES, dry_run=True, **learn)
    assert "will take about" in school.told[0]
    assert (report.file, school.file.exists()) == (None, False)


async def test_a_fixed_example_is_no_case_for_calibration(school):
    school.edit(examples=[{"input": c["input"], "output": c["expected"]} for c in CASES[:10]])
    report = await school.learn(CASES, **SURE)
    assert report.stages[0].cases == school.calls_to_learn == 290


async def test_no_fallback_judges(school):
    judge = add_model(school, lambda _: {"pass": True, "findings": []})
    school.settings["providers"]["other"]["fallback"] = {"provider": "default"}
    school.edit(judge={"provider": "other", "criteria": "Right."})
    await school.learn(CASES, **SURE)
    judge.respond = lambda _: ProviderError(Cause.NO_CREDIT)
    assert [r.outcome for r in await school.run(EASY, EASY)] == ["provider_error"] * 2
    assert [text_of(call) for call in school.model.calls] == [EASY, EASY]


async def test_what_would_waste_calls_or_come_on_top_is_said_first(school):
    school.edit(params={"temperature": 0}, escalate={"model": "large"})
    await school.learn(CASES, dry_run=True, confidence={"max_error": "10%", "samples": 3})
    assert "At temperature 0" in school.told[0]
    assert "default/large gets the cases that are unsure: at most 900 calls" in school.told[1]
