"""Tables that claim to be complete have a row for everything in the code."""

import re
import typing
from pathlib import Path

import pytest

from tests.release.surface import log_events
from worker.providers import Cause, Reply
from worker.runtime.events import Event
from worker.runtime.result import Reason

DOCS = Path(__file__).parents[3] / "docs"


def rows(page, heading):
    """Under the heading, the names in each cell of each row that has any."""
    section = (DOCS / page).read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    lines = re.findall(r"^\|(.*`.*)\|$", section, re.M)
    return [[re.findall(r"`(\w+)`", cell) for cell in line.split("|")] for line in lines]


@pytest.mark.parametrize(
    ("page", "heading", "names"),
    [
        ("failures.md", "Failure reasons", typing.get_args(Reason)),
        ("failures.md", "Provider errors", Cause),
        ("monitoring.md", "Logs", log_events()),
        ("writing-providers.md", "The reply", ["Reply", *Reply.__struct_fields__]),
    ],
    ids=["reasons", "causes", "log events", "a reply's fields"],
)
def test_a_table_has_each_name_and_no_other(page, heading, names):
    assert {name for first, *_ in rows(page, heading) for name in first} == set(names)


def test_the_table_of_events_has_every_field():
    listed = {}
    for event, fields, _ in rows("observers.md", "Events"):
        if event:
            fields_so_far = listed[event[0]] = set()
        fields_so_far.update(fields)
    assert listed == {kind.__name__: set(kind.__struct_fields__) for kind in typing.get_args(Event)}
