"""The starter's invoice and digest, through each command that knows of them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.harness.pdfs import STARTER

RIGHT = {"invoice_number": "INV-20417", "total_due": 1312.8}
PUMPS = str(STARTER / "pumps.pdf")
DIGEST = {"summary": "A flood.", "topic": "damage"}
NOTES = {"when": {"Part of a report": ["Water."]}}


def test_run_attaches_a_file_and_shows_where_the_values_stand(cli, project):
    project(RIGHT)
    ran = cli("run", "Invoices.Extract", "--attach", PUMPS, tty=True)
    assert '/total_due: "1,312.80" in attachments/0, page 2, 46 to 54' in ran.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "give TEXT, or a file with --attach"),
        (("--attach", "no.pdf"), "no.pdf cannot be read"),
        (("--attach", "a.docx"), "a.docx cannot be attached: it must end in"),
    ],
)
def test_run_says_what_is_wrong_with_an_attachment(cli, project, arguments, words):
    project(RIGHT)
    ran = cli("run", "Invoices.Extract", *arguments)
    assert (ran.code, words in ran.err) == (2, True)


def test_describe_gives_the_text_that_citations_count_in(cli, project):
    project(RIGHT)
    shown = json.loads(cli("describe", "Invoices.Extract", "--attach", PUMPS, "--json").out)
    for cited in cli("run", "Invoices.Extract", "--attach", PUMPS).documents[0]["citations"]:
        page = shown["attachments"][cited["source"]][cited["page"] - 1]
        assert page[cited["start"] : cited["end"]] == cited["text"]
        assert page in shown["messages"][-1]["content"]


def test_run_and_describe_show_the_steps(cli, project):
    project(DIGEST, **NOTES)
    ran = cli("run", "Reports.Digest", "Short.", tty=True)
    assert "Step notes: skipped  Reports.Note@1, 0 model calls" in ran.out
    assert "Step digest: success  Reports.Summary@1, 1 model call" in ran.out
    assert "[step notes]\nruns   Reports.Note@1 (default)" in cli("describe", "Reports.Digest").out


def test_eval_scores_an_intent_with_steps(cli, project):
    project(DIGEST, **NOTES)
    (version,) = json.loads(cli("eval", "Reports.Digest", "--json").out)["versions"]
    assert (version["right"]["count"], version["first_attempt"]["count"]) == (1, 3)
    assert version["model_calls"] > 6


def test_a_case_names_a_file_beside_it(cli, project):
    project(RIGHT)
    Path("cases").mkdir()
    shutil.copy(PUMPS, "cases/a b.pdf")
    Path("cases/all.csv").write_text("attachments,expected.total_due\na b.pdf,1312.8\n")
    ran = cli("eval", "Invoices.Extract", "--cases", "cases/all.csv", "--min-accuracy", "1")
    assert ran.code == 0, ran.err


def test_check_against_follows_a_step_to_its_new_version(cli, project):
    inner = "name: A\ninstruction: Do.\n"
    project("x", intents={"a": inner, "p": "name: P\nsteps: [{id: a, intent: A}]"})
    shutil.copytree("intents", "earlier")
    Path("intents/a2.intent.yaml").write_text(inner + "version: 2")
    ran = cli("check", "--against", "earlier")
    assert (ran.code, "The step 'a' of P version 1 now runs A version 2" in ran.err) == (0, True)
    Path("intents/a2.intent.yaml").write_text(
        inner + "version: 2\nshape: {kind: primitive, type: integer}"
    )
    assert "P version 1 would break readers" in cli("check", "--against", "earlier").out
