import json
import math
from contextlib import closing

import pytest
import typer
from typer.testing import CliRunner

from worker.cli.redrive import command as redrive
from worker.errors import WorkerError
from worker.kafka.client.chunks import BatchHeader
from worker.kafka.redrive.choosing import Choice, RedrivenRoute, rewritten
from worker.kafka.redrive.ledger import Ledger
from worker.kafka.redrive.losses import Losses
from worker.observe import logs
from worker.records.documents import read_document
from worker.records.intake import Intake
from worker.records.record import Record
from worker.records.routes import RouteSettings
from worker.records.wire.formats import Formats
from worker.runtime.request import read_request
from worker.runtime.result import Origin

REQUEST = {"id": "r", "intent": "Orders.Extract", "input": "hi"}
PAST, FUTURE = "1970-01-01T00:00:01Z", "2100-01-01T00:00:00Z"


def record(value, key=None, timestamp=100_000):
    payload = value if isinstance(value, bytes | None) else json.dumps(value).encode()
    return Record(Origin("in", 0, 7), timestamp / 1000, key, payload, [])


def document(reason="timeout", topic="in", offset=7, **more):
    origin = {"topic": topic, "partition": 0, "offset": offset}
    failure = {"reason": reason, "summary": ""}
    return {"id": "r", "success": False, "failure": failure, "origin": origin} | more


def redriven(other=None, **route):
    routes = {"own": route} | ({"other": other} if other else {})
    return RedrivenRoute(
        "own", {n: RouteSettings(requests="in", **r) for n, r in routes.items()}, 1000
    )


def failed(key=None, timestamp=100_000, **fields):
    found = record(document(**fields), key, timestamp)
    return redriven().failed(read_document(found), found)


@pytest.mark.parametrize(
    "value",
    [
        None,
        b"\xff",
        b"[" * 5000,
        {"id": "r"},
        document(origin=None),
        document(failure=None),
        document(offset=2**63),
        document(offset=-1),
    ],
    ids=range(8),
)
def test_a_foreign_record_is_no_document(value):
    assert read_document(record(value)) is None


@pytest.mark.parametrize(
    ("choice", "taken"),
    [
        ({}, True),
        ({"intents": ["x", "orders.*"]}, True),
        ({"intents": ["orders"]}, False),
        ({"reasons": ["refused", "timeout"]}, True),
        ({"reasons": ["refused"], "intents": ["*"]}, False),
        ({"since": 100}, True),
        ({"since": 101}, False),
        ({"until": 100}, False),
        ({"until": 101}, True),
    ],
)
def test_filters_narrow_each_other(choice, taken):
    assert Choice(**choice).takes(failed(request=REQUEST)) is taken


@pytest.mark.parametrize(
    ("fields", "choice", "kept"),
    [
        ({"deadline": FUTURE}, {"drop_deadlines": True}, {"deadline": FUTURE}),
        ({"deadline": PAST}, {}, None),
        ({"deadline": PAST}, {"drop_deadlines": True}, {}),
        ({"version": "2"}, {}, {"version": "2"}),
        ({"version": "2"}, {"unpin": True}, {}),
        ({"id": None}, {}, {"id": "in-0-7"}),
        ({"id": 0, "limits": {"attempts": 1}}, {}, {"id": 0, "limits": {"attempts": 1}}),
    ],
)
def test_a_request_is_changed_only_as_asked(fields, choice, kept):
    sent = rewritten(read_request(REQUEST | fields, "in-0-7"), Choice(**choice), now=100)
    assert sent == (None if kept is None else REQUEST | kept)


@pytest.mark.parametrize(("key", "kept"), [(b"k", b"k"), (b"", b""), (b"in-0-7", None)])
def test_the_key_that_a_compacted_topic_demanded_is_not_the_requests(key, kept):
    assert failed(key, request=REQUEST).key == kept


@pytest.mark.parametrize(
    ("own", "other", "fields", "owned"),
    [
        ({}, None, {"topic": "elsewhere"}, False),
        ({"retry": "again"}, None, {"topic": "again"}, True),
        ({"intents": "a"}, None, {"reason": "not_allowed"}, True),
        ({"intents": "a"}, {"intents": "orders.*"}, {}, False),
        ({"intents": "orders.*"}, {"intents": "a"}, {}, True),
        ({"intents": "orders.*"}, {"intents": "a"}, {"reason": "not_allowed"}, False),
        (
            {"format": "text", "intent": "A"},
            {"format": "text", "intent": "Orders.Extract"},
            {},
            False,
        ),
    ],
)
def test_a_shared_failures_topic_is_divided_by_origin_and_intent(own, other, fields, owned):
    assert redriven(other, **own).owns(failed(request=REQUEST, **fields)) is owned


@pytest.mark.parametrize(
    ("fields", "at_origin", "same", "obstacle"),
    [
        ({"request": REQUEST}, REQUEST, True, None),
        ({"request": REQUEST}, REQUEST | {"input": "another"}, False, None),
        ({}, REQUEST, True, None),
        ({"id": "in-0-7"}, REQUEST, True, None),
        ({}, REQUEST | {"id": "another"}, False, "gone"),
        ({}, REQUEST | {"input": "x" * 1000}, False, "too_large"),
        ({}, b"{", False, "not_a_request"),
    ],
)
def test_an_origin_counts_only_if_it_holds_the_same_request(fields, at_origin, same, obstacle):
    one = failed(**fields)
    route, found = redriven(), record(at_origin)
    outcome = Intake(route.route, 1000, Formats(None)).read(found).outcome
    assert route.compare(one, found, outcome) is same
    assert (None if one.request else one.obstacle) == obstacle


def test_the_ledger_keeps_one_failure_for_each_origin_in_the_order_of_the_requests():
    with closing(Ledger(["in"])) as ledger:
        ledger.add(failed(offset=10, timestamp=1000, request=REQUEST), chosen=False)
        ledger.add(failed(offset=10, reason="too_large"), chosen=True)
        ledger.add(failed(offset=10, reason="refused", request=REQUEST), chosen=True)
        ledger.add(failed(offset=9, request=REQUEST), chosen=True)
        ledger.add(failed(offset=8, request=REQUEST), chosen=False)
        ledger.succeeded(Origin("in", 0, 9), "orders.extract")
        ledger.succeeded(Origin("in", 0, 10), "Another.Routes.Intent")
        found = [(f.origin.offset, f.reason, f.at, settled) for f, settled in ledger.in_order()]
    assert found == [(9, "timeout", 100, "succeeded"), (10, "refused", 1, None)]


def batch(first, last, count, seconds):
    return BatchHeader(first, 0, 0, last - first, 0, 1000 * seconds, count)


@pytest.mark.parametrize(
    ("batches", "end", "until"),
    [
        ([], 0, -math.inf),
        ([(0, 1, 2, 10), (2, 2, 1, 20)], 3, -math.inf),
        ([], 3, math.inf),
        ([(2, 2, 1, 20), (3, 3, 1, 30)], 4, 20),
        ([(0, 0, 1, 10), (2, 2, 1, 20)], 3, 20),
        ([(0, 2, 2, 10), (3, 3, 1, 30)], 4, 30),
        ([(0, 2, 2, 10)], 3, math.inf),
    ],
)
def test_holes_in_a_log_date_what_may_be_lost(batches, end, until):
    losses = Losses()
    losses.follow(batch(*one) for one in batches)
    losses.reach(end)
    assert losses.until == until


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "Name a route with --route: plain, events"),
        ("--route plian", "Did you mean 'plain'"),
        ("--route events", "Give the route a `retry` topic"),
        ("--reason timeuot", "Did you mean 'timeout'"),
        ("--since 2027-01-05", "--since must be a time with its zone"),
        ("--until 2027", "--until must be a time with its zone"),
        ("--since 1h --until 2h", "--since must be earlier"),
        ("--route events --to-cases worker.yaml", "overwrites nothing"),
        ("--route plain --to-cases no/cases.jsonl", "cannot be written"),
    ],
)
def test_a_mistake_is_named_before_any_broker_is_asked(options, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logs, "configure", lambda _: None)  # it would outlast the test
    (tmp_path / "intents").mkdir()
    config = {
        "providers": {"default": {"kind": "scripted", "model": "m"}},
        "routes": {"plain": {}, "events": {"requests": "events", "format": "text"}},
    }
    (tmp_path / "worker.yaml").write_text(json.dumps(config))
    app = typer.Typer()
    app.command()(redrive)
    with pytest.raises(WorkerError, match=words):
        CliRunner().invoke(app, ["-c", "worker.yaml", *options.split()], catch_exceptions=False)
    assert json.loads((tmp_path / "worker.yaml").read_text()) == config
