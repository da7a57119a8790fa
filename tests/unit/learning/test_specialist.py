import asyncio

import pytest

from tests.harness.learning import WORDS, team_of, tickets
from worker.providers import Cause, ProviderError
from worker.runtime.events import Embedded

SURE = {"specialist": {"max_error": "10%"}}
CASES, NEW = list(tickets(300)), list(tickets(60, seed=1))
FILE = {"media_type": "image/png", "data": "AAAA"}


async def test_it_answers_new_input_with_no_call_and_learning_made_none(school):
    report = await school.learn(CASES, **SURE)
    assert (report.refusal, school.calls_to_learn) == (None, 0)
    results = await school.run(*(case["input"] for case in NEW))
    own = [(r, c) for r, c in zip(results, NEW, strict=True) if r.answered_by == "specialist"]
    assert len(own) >= 50
    for result, case in own:
        assert (result.value, result.attempts, result.usage.model_calls) == (
            case["expected"],
            (),
            0,
        )
        assert 0.5 < result.confidence <= 1
    assert len(school.model.calls) == len(NEW) - len(own)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("what is the tallest mountain in peru", {}),
        ("", {}),
        (CASES[0]["input"] + " and then" * 20, {}),
        (CASES[0]["input"], {"attachments": [FILE]}),
    ],
    ids=["another subject", "empty", "far longer than any case", "an attachment"],
)
async def test_it_declines_what_is_unlike_its_cases(school, text, options):
    await school.learn(CASES, **SURE)
    (result,) = await school.run(text, **options)
    assert (result.answered_by, len(school.model.calls)) == ("model", 1)


async def test_its_answer_passes_rules_and_validators_or_the_model_is_asked(school):
    checks = {"no_fees": lambda value: ["No."] if value == "billing" else []}
    school.edit(rules=[{"not_one_of": ["shipping"], "retry": False}], validators=["no_fees"])
    report = await school.learn(CASES, validators=checks, **SURE)
    assert report.stages[0].answered < 0.4 * report.stages[0].cases
    school.model.respond = lambda _: {"value": "technical"}
    async with school.runtime(validators=checks) as runtime:
        results = [await runtime.run("T", case["input"]) for case in CASES[:3]]
    assert [(r.value, r.answered_by, r.issues) for r in results] == [
        ("technical", "model", ()),
        ("technical", "model", ()),
        ("technical", "specialist", ()),
    ]


async def test_its_answer_is_still_its_own_for_those_who_share_the_run(school):
    await school.learn(CASES, **SURE)
    school.settings["memory"] = {}
    async with school.runtime() as runtime:
        results = await asyncio.gather(*(runtime.run("T", CASES[0]["input"]) for _ in range(3)))
    assert {(r.answered_by, r.confidence) for r in results} == {
        ("specialist", results[0].confidence)
    }


async def test_a_judge_sees_its_answer_too(school):
    school.edit(judge={"criteria": "It is right."})
    await school.learn(CASES, **SURE)
    replies = [
        {"pass": False, "findings": ["No."]},
        {"value": "shipping"},
        {"pass": True, "findings": []},
    ]
    school.model.respond = lambda _: replies.pop(0)
    (result,) = await school.run(CASES[0]["input"])
    assert (result.value, result.answered_by, result.usage.model_calls) == ("shipping", "model", 3)


async def test_an_unreadable_verdict_on_its_answer_is_on_record(school):
    school.edit(judge={"criteria": "It is right."})
    await school.learn(CASES, **SURE)
    replies = ["Fine by me.", {"pass": True, "findings": []}]
    school.model.respond = lambda _: replies.pop(0)
    (result,) = await school.run(CASES[0]["input"])
    assert result.answered_by == "specialist"
    assert [(issue.source, issue.code) for issue in result.issues] == [("judge", "unreadable")]


async def test_it_serves_an_object_of_choices(school):
    fields = {"team": {"enum": list(WORDS)}, "money": {"type": "boolean"}, "tier": {"enum": [1, 2]}}
    schema = {"type": "object", "properties": fields, "required": ["team", "money"]}
    school.edit(shape={"kind": "schema", "schema": schema})

    def value(team):
        return {"team": team, "money": team == "billing"} | (
            {"tier": 2} if team == "technical" else {}
        )

    await school.learn([case | {"expected": value(case["expected"])} for case in CASES], **SURE)
    results = await school.run(*(case["input"] for case in CASES[:3]))
    assert [(r.value, r.answered_by) for r in results] == [(value(t), "specialist") for t in WORDS]


async def test_cases_that_ought_to_fail_count_against_it(school):
    report = await school.learn(
        [c if n % 4 else {"input": c["input"], "fails": True} for n, c in enumerate(CASES)], **SURE
    )
    assert "No threshold keeps the specialist" in report.refusal


async def test_requests_that_arrive_together_are_embedded_together(school):
    school.settings["providers"]["default"]["prices"] = {"e": {"input": 2, "output": 0}}
    await school.learn(CASES, **SURE)
    events = []
    async with school.runtime(observers=[events.append]) as runtime:
        await runtime.run("T", CASES[0]["input"])
        await asyncio.gather(*(runtime.run("T", case["input"]) for case in NEW))
    assert sorted(map(len, school.model.embedded)) == [1, 1, 28, 32]  # with the probe
    shares = [event for event in events if isinstance(event, Embedded)]
    assert sum(share.cost for share in shares) == pytest.approx(61 * 5 * 2 / 1e6, rel=0.05)


async def test_a_text_that_the_provider_refuses_fails_alone(school):
    await school.learn(CASES, **SURE)
    refusal = ProviderError(Cause.BAD_REQUEST, "odd")
    school.model.refuse_embedding = lambda texts: "poison" in texts and refusal
    async with school.runtime() as runtime:
        await runtime.run("T", CASES[0]["input"])
        texts = [CASES[1]["input"], "poison", CASES[2]["input"]]
        results = await asyncio.gather(*(runtime.run("T", text) for text in texts))
    assert [r.value or r.outcome for r in results] == [
        team_of(texts[0]),
        "provider_error",
        team_of(texts[2]),
    ]


async def test_vectors_of_another_width_are_an_outage_and_no_fault_of_a_request(school):
    await school.learn(CASES, **SURE)

    async def narrower(model, texts):
        return [[1.0, 2.0]] * len(texts), 0

    async with school.runtime() as runtime:
        await runtime.run("T", CASES[0]["input"])
        school.model.embed = narrower
        result = await runtime.run("T", CASES[0]["input"])
    assert (result.issues[-1].code, result.failure.summary) == (
        "outage",
        "The embedding model has been changed.",
    )
