"""Which change events run, and that Debezium's placeholder reaches no model and no output."""

import json

import pytest

from worker.records.intake import Intake
from worker.records.reading import Skip
from worker.records.record import Record
from worker.records.routes import RouteSettings
from worker.records.wire.formats import Formats
from worker.runtime.request import Request
from worker.runtime.result import Origin

LEFT_OUT = "__debezium_unavailable_value"
ROW = {"id": 1, "body": "Late.", "note": "n"}


def take(op, before=None, after=None, columns=("body",), **route):
    value = json.dumps({"op": op, "before": before, "after": after}).encode()
    given = {"format": "connect_json", "intent": "Echo", "input": "row.body"}
    settings = RouteSettings(**given | {"cdc": {"columns": columns}} | route)
    return (
        Intake(settings, 1000, Formats(None))
        .read(Record(Origin("t", 0, 0), 0, b"k", value, ()))
        .outcome
    )


@pytest.mark.parametrize(
    ("op", "before", "after", "columns", "runs"),
    [
        ("c", None, ROW, ["body"], True),
        ("r", None, ROW, ["body"], True),
        ("u", ROW, ROW | {"body": "Early."}, ["body"], True),
        ("u", ROW, ROW | {"note": "m"}, ["body"], False),
        ("u", ROW, ROW | {"note": "m"}, ["body", "note"], True),
        ("u", ROW, ROW | {"note": "m"}, None, True),
        ("u", ROW, ROW, None, False),
        ("u", ROW, ROW | {"id": True}, ["id"], True),
        ("u", None, ROW, ["body"], True),
        ("u", {"id": 1}, ROW, ["body"], True),
        ("u", ROW, ROW, ["misspelt"], True),
        ("u", None, ROW | {"body": LEFT_OUT}, ["body"], False),
        ("d", ROW, None, ["body"], False),
        ("t", None, None, ["body"], False),
    ],
)
def test_a_change_runs_unless_it_shows_that_no_column_changed(op, before, after, columns, runs):
    assert isinstance(take(op, before, after, columns), Request if runs else Skip)


def test_the_input_is_the_row_by_default():
    assert take("c", after=ROW, input=None).input == ROW


def test_a_placeholder_is_filled_from_the_row_before():
    request = take("u", ROW, ROW | {"body": LEFT_OUT, "note": "m"}, ["note"], context="event.after")
    assert (request.input, request.context["body"]) == ("Late.", "Late.")


def output(value, **more):
    return {"outputs": [{"topic": "out", "value": value, **more}]}


@pytest.mark.parametrize("before", [None, {"id": 1, "body": "", "note": None}])
@pytest.mark.parametrize(
    ("route", "reader"),
    [
        ({"input": "row.note"}, "`input`"),
        ({"input": "row.note[:5] | upper"}, "`input`"),
        ({"input": "event.after.note"}, "`input`"),
        ({"input": None}, "`input`"),
        ({"when": "'refund' in row.note"}, "`when`"),
        ({"tenant": "row.note"}, "`tenant`"),
        ({"context": "row"} | output("context"), "an output"),
        ({"context": "row"} | output("document"), "an output"),
        ({"context": "row"} | output("result", when="context.note"), "an output"),
        ({"context": "{'n': row.note}"} | output({"note": "context.n | upper"}), "an output"),
        ({"context": "{'n': row.note | upper}"} | output({"note": "context.n"}), "an output"),
        ({"context": "row"} | output({"id": "context.id", "at": "document.origin"}), None),
        ({"context": "{'id': row.id, 'n': row.note}"} | output("context.id"), None),
        ({"context": "row.id | string"} | output("context"), None),
        ({"context": "row"}, None),
    ],
)
def test_a_placeholder_that_cannot_be_filled_is_refused_where_it_would_count(before, route, reader):
    outcome = take("u", before, ROW | {"note": LEFT_OUT}, **route)
    if reader:
        assert outcome.stop.failure.reason == "invalid_request"
        assert all(
            words in outcome.stop.failure.summary for words in (reader, "`note`", "IDENTITY FULL")
        )
    else:
        assert outcome.input == "Late."


@pytest.mark.parametrize(
    ("op", "after", "words"),
    [(None, ROW, "no known `op`"), (["c"], ROW, "no known `op`"), ("c", "{}", "no row under")],
)
def test_what_is_no_change_event_is_refused(op, after, words):
    assert words in take(op, after=after).stop.failure.summary


@pytest.mark.parametrize(
    ("route", "words"),
    [
        ({"format": "text", "cdc": {}}, "the format that Debezium writes"),
        ({"input": "row.body"}, "unknown name 'row'"),
        ({"cdc": {"deletes": "tombstone"}}, "needs 'outputs'"),
        ({"cdc": {"deletes": "tombstone"}, "ordering": "none"} | output("result"), "ordering: key"),
        (output({"id": "row.id"}), "id: unknown name 'row'"),
        (output({"region": "eu"}), "Fixed text needs quotes"),
        ({"input": "{{ event.body }}"}, "without {{ and }}"),
        (output({"id": None}), "id: expected an expression"),
        (output("result", topic="intents.results"), "a topic of its own"),
        (output("result", format="protobuf", schema={}), "from the subject out-value alone"),
        (output("result", schema={"type": "strng"}), "unknown type 'strng'"),
    ],
)
def test_a_mistake_in_the_route_is_named(route, words):
    with pytest.raises(ValueError, match=words):
        RouteSettings(**{"format": "json"} | route)
