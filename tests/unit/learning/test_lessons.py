import random

import pytest

from tests.harness.learning import WORDS, tickets
from worker import WorkerError

SURE = {"specialist": {"max_error": "5%"}}
CASES = list(tickets(600))
chance = random.Random(0)


@pytest.mark.parametrize(
    ("cases", "words"),
    [
        (CASES[:40], ["Too few cases: 40 distinct", "at least 118", "Add cases"]),
        (
            [c | {"input": f"{c['input']}{'!' * n}"} for c in CASES[:40] for n in range(20)],
            ["Too few cases: 40"],
        ),
        (CASES[::3], ["only one label", "Add cases of the other labels"]),
        (
            [c | {"expected": chance.choice([*WORDS])} for c in CASES],
            ["look like noise", "Check the labels"],
        ),
    ],
    ids=["too few", "few, and repeated", "one label", "noise"],
)
async def test_cases_that_fall_short_say_what_to_do_and_leave_the_old_file(school, cases, words):
    school.file.write_bytes(b"old")
    report = await school.learn(cases, **SURE)
    assert [word for word in words if word not in " ".join([*report.notes, report.refusal])] == []
    assert school.file.read_bytes() == b"old"


async def test_labels_outside_the_enum_are_listed_with_their_lines(school):
    with pytest.raises(WorkerError) as refusal:
        await school.learn([*CASES[:5], {"input": "x", "expected": "Biling"}], **SURE)
    assert "cases.jsonl:6: " in str(refusal.value)
    assert "Did you mean 'billing'?" in str(refusal.value)
    assert "Correct or remove them" in str(refusal.value)


async def test_an_input_with_two_labels_is_named(school):
    report = await school.learn(
        [*CASES, CASES[0] | {"expected": "shipping"}, {"input": "y"}], **SURE
    )
    assert (report.cases, report.distinct_cases) == (602, 600)
    assert "expect nothing: 1 case" in report.notes[0]
    assert "cases.jsonl:1 and " in report.notes[1]
    assert "cases.jsonl:601). Keep the right label" in report.notes[1]


async def test_the_report_finds_mislabelled_cases_and_the_saving(school):
    school.settings["providers"]["default"]["prices"] = {"m": {"input": 1, "output": 1}}
    cases = [
        c | {"expected": "technical"} if n in (30, 91, 300) else c for n, c in enumerate(CASES)
    ]
    report = await school.learn(cases, **SURE)
    found = {suspect.where.rpartition(":")[2]: suspect.likely for suspect in report.suspects}
    assert found == {"31": "billing", "92": "shipping", "301": "billing"}
    (stage,) = report.stages
    saved = report.saved_per_thousand
    assert saved.calls == round(1000 * stage.answered / stage.cases) > 900
    assert saved.cost == pytest.approx(saved.tokens / 1e6, rel=0.001)
    tightest = stage.bounds[0]
    assert (tightest.max_error, tightest.now) == (0.01, None)
    assert tightest.more_cases > 600


async def test_inputs_with_two_labels_count_against_the_bound(school):
    disputed = [case | {"expected": "technical"} for case in CASES[:400]]
    assert "No threshold keeps" in (await school.learn(CASES + disputed, **SURE)).refusal


async def test_cases_that_cannot_be_fitted_to_are_held_out_no_more_often_than_others(school):
    file = [{"media_type": "image/png", "data": "AAAA"}]
    cases = [
        case | {"attachments": file} if n % 2 else case for n, case in enumerate(tickets(1200))
    ]
    (stage,) = (await school.learn(cases, specialist={"max_error": "10%"})).stages
    assert stage.cases == 240
    assert 0.4 < stage.answered / stage.cases < 0.6


async def test_a_label_that_only_held_out_cases_have_is_refused(school):
    refusals = [(await school.learn([*CASES[::3], rare], **SURE)).refusal for rare in CASES[1:20:3]]
    assert any("only one label" in refusal for refusal in filter(None, refusals))
