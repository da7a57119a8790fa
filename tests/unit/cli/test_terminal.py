import io
import json
import re
import sys
from pathlib import Path

import pytest

from worker.cli.terminal import plain

ORDER = {"contact": "Dana", "sku": "A-1192", "quantity": 40}


def shown(ran):
    """The lines, less what differs from run to run."""
    return [re.sub(r"  \S.*\ds$", "", line).rstrip() for line in ran.out.splitlines()]


def test_each_attempt_is_shown_with_its_findings_and_then_the_value(cli, project):
    project(ORDER | {"sku": "A1192"}, ORDER)
    assert shown(cli("run", "Orders.Extract", "40 of A-1192. Dana", tty=True)) == [
        "Attempt 1: not accepted",
        '  {"contact": "Dana", "sku": "A1192", "quantity": 40}',
        "  rule sku: Sku must look like A-1192.",
        "Attempt 2: passed",
        "Accepted",
        "  {",
        '    "contact": "Dana",',
        '    "sku": "A-1192",',
        '    "quantity": 40',
        "  }",
    ]


def test_a_failure_ends_with_its_summary(cli, project):
    project(ORDER | {"quantity": None})
    assert shown(cli("run", "Orders.Extract", "Some A-1192. Dana", tty=True))[-2:] == [
        "Failed: attempts_exhausted",
        "  Quantity must be a positive number.",
    ]


def test_json_can_be_asked_for_at_a_terminal(cli, project):
    project("A title")
    assert cli("run", "Support.Title", "x", "--json", tty=True).documents[0]["value"] == "A title"


def test_markup_in_a_reply_is_text(cli, project):
    project("[/bold] :smile:")
    assert shown(cli("run", "Support.Title", "x", tty=True))[-1] == "  [/bold] :smile:"


@pytest.mark.parametrize(
    ("text", "safe"), [("\x1b[2J", r"\x1b[2J"), ("a\rb\x9b", r"a\x0db\x9b"), ("é\n\t", "é\n\t")]
)
def test_control_characters_cannot_steer_the_terminal(text, safe):
    assert plain(text).plain == safe


@pytest.mark.parametrize("command", [["list"], ["describe", "Say"], ["sources", "people"]])
def test_what_the_stream_cannot_encode_is_spelled_out(cli, project, monkeypatch, command):
    project("ok", intents={"say": "name: Say\ninstruction: Say.\ndescription: Zoë\n"})
    Path("config/people.csv").write_text("id,label\n1,Zoë\n")
    config = json.loads(Path("config/worker.yaml").read_text())
    config["data_sources"] = {"people": {"file": "people.csv"}}
    Path("config/worker.yaml").write_text(json.dumps(config))
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr(sys, "stdout", stream)
    assert not cli(*command).code
    assert rb"Zo\xeb" in stream.buffer.getvalue()
