"""`learn`, and what other commands say of an intent that learns. With the real embedding model."""

import json
import shutil
from pathlib import Path

import pytest

from tests.harness.learning import REAL_TICKETS

INTENT = """
name: T
instruction: Pick the team.
shape: {kind: primitive, type: string, enum: [billing, shipping, technical]}
learn: {nearest: 3, specialist: {max_error: 10%}}
"""


@pytest.fixture
def learned(cli, project):
    project({"value": "billing"}, intents={"t": INTENT})
    Path("more.jsonl").write_text(
        json.dumps({"input": "<script>Refund me\x1b[2J", "expected": "shipping"})
    )
    ran = cli(
        "learn", "T", "--cases", str(REAL_TICKETS), "--cases", "more.jsonl", "--html", "r.html"
    )
    assert ran.code == 0, ran.err
    return ran


def test_learn_reports_and_the_intent_then_answers_with_no_call(cli, learned):
    assert "Wrote intents/t.learned." in learned.err
    for words in (
        "241 cases from",
        "With 95% confidence, at most 10%",
        "its surest",
        "saves about",
    ):
        assert words in learned.out
    page = Path("r.html").read_text()
    assert "<polyline" in page
    assert "<script" not in page
    assert "\x1b" not in learned.out
    assert cli("check").code == 0
    (document,) = cli("run", "T", "The courier never brought my parcel.").documents
    assert (document["value"], document["answered_by"]) == ("shipping", "specialist")
    assert "by the specialist, confidence " in cli("run", "T", "Where is my parcel?", tty=True).out
    assert "3 cases that are most like the input" in cli("describe", "T").out

    rows = ["input,expected", "Where is my parcel?,shipping", "Name a moon of Saturn,technical"]
    Path("new.csv").write_text("\n".join(rows))
    (version,) = json.loads(cli("eval", "T", "--cases", "new.csv", "--json").out)["versions"]
    assert {who: part["right"]["count"] for who, part in version["answered_by"].items()} == {
        "specialist": 1,
        "model": 0,
    }
    assert version["confusions"] == [
        {"field": None, "expected": "technical", "answered": "billing", "cases": 1}
    ]
    table = cli("eval", "T", "--cases", "new.csv").out
    for words in ("T@1 has learned from 1 of them", "The specialist, right", "technical → billing"):
        assert words in table

    shutil.copytree("intents", "../earlier")
    assert cli("check", "--against", "../earlier").code == 0
    assert cli("learn", "T", "--cases", str(REAL_TICKETS)).code == 0
    assert "kept its version: its .learned file" in cli("check", "--against", "../earlier").out


def test_cases_that_fall_short_exit_1_and_write_nothing(cli, project):
    project(intents={"t": INTENT})
    Path("intents/t.cases.csv").write_text("input,expected\na,billing\nb,shipping\n")
    ran = cli("learn", "T", "--json")
    assert (ran.code, json.loads(ran.out)["file"]) == (1, None)
    assert "Too few cases" in ran.err
    assert not [*Path().rglob("*.learned*")]


def test_the_report_does_not_overwrite_the_cases_beside_the_intent(cli, project):
    project(intents={"t": INTENT})
    shutil.copy(REAL_TICKETS, "intents/t.cases.csv")
    ran = cli("learn", "T", "--html", "intents/t.cases.csv")
    assert (ran.code, "holds the cases" in ran.err) == (2, True)
    assert Path("intents/t.cases.csv").read_bytes() == REAL_TICKETS.read_bytes()


@pytest.mark.parametrize(
    ("intent", "cause"),
    [
        (INTENT.rpartition("learn")[0], "has no `learn`"),
        (INTENT + "colour: red", "colour: unknown key"),
    ],
)
def test_an_intent_that_cannot_learn_says_why(cli, project, intent, cause):
    project(intents={"t": intent})
    ran = cli("learn", "T")
    assert (ran.code, cause in ran.err) == (2, True), ran.err


def test_describe_shows_the_threshold_of_confidence(cli, project):
    intent = INTENT.rpartition("learn")[0] + "learn: {confidence: {max_error: 10%, samples: 2}}"
    project({"value": "billing"}, intents={"t": intent})
    cases = (f"{n} {n * 7919:x} {n**5},billing" for n in range(60))
    Path("intents/t.cases.csv").write_text("\n".join(["input,expected", *cases]))
    assert cli("learn", "T").code == 0
    assert json.loads(cli("describe", "T", "--json").out)["thresholds"]["model"] == 1


def test_a_specialist_needs_no_providers_key(cli, project, dead_address):
    hosted = {"base_url": f"http://{dead_address}/v1", "model": "m", "api_key_env": "NOT_SET_HERE"}
    project(intents={"t": INTENT}, provider=hosted)
    assert cli("learn", "T", "--cases", str(REAL_TICKETS)).code == 0


def test_check_warns_of_huge_fixed_examples(cli, project):
    project(
        intents={
            "t": json.dumps(
                {
                    "name": "T",
                    "instruction": "Do.",
                    "examples": [{"input": "word " * 4000, "output": "x"}],
                }
            )
        }
    )
    ran = cli("check")
    assert (ran.code, "sends about 5,001 tokens of examples" in ran.err) == (0, True)


def test_eval_lists_regressions_before_gains(cli, project):
    versions = {f"t{n}": f"name: T\nversion: {n}\ninstruction: Do." for n in (1, 2)}
    project(when={"gain": ["no", "yes"], "loss": ["yes", "no"]}, intents=versions)
    Path("c.csv").write_text("input,expected\ngain,yes\nloss,yes\n")
    table = cli("eval", "T@1", "T@2", "--cases", "c.csv", "--concurrency", "1").out
    assert table.index(": loss") < table.index(": gain")
