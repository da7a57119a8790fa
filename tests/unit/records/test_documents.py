import json

import pytest

from worker.formats.globs import matcher
from worker.records.documents import AuditRecord, Document, forwarded
from worker.records.routes import RouteSettings
from worker.runtime.result import Attempt, Failure, Origin, Result

ROUTE = RouteSettings(audit="audit")
ORIGIN = Origin("in", 0, 7)


def failed(key=b"k", headers=(), request_id="r", **more):
    counts = {"input_tokens": 1, "output_tokens": 1, "duration_ms": 1, "repairs": (), "issues": ()}
    attempt = Attempt(number=1, passed=False, provider="p", model="m", reply="r" * 2000, **counts)
    result = Result(
        id=request_id,
        success=False,
        failure=Failure("refused", "no"),
        attempts=(attempt,),
        context="c" * 2000,
        request="q" * 2000,
        origin=ORIGIN,
        **more,
    )
    return Document(result, key, list(headers), ROUTE)


@pytest.mark.parametrize(
    ("room", "left", "reason"),
    [
        (7000, "rqc", "refused"),
        (5000, "qc", "refused"),
        (3000, "c", "refused"),
        (900, "", "too_large"),
    ],
)
def test_replies_go_first_then_the_request_then_the_rest(room, left, reason):
    document = failed()
    document.shed(room)
    assert "".join(part for part in "rqc" if part.encode() * 2000 in document.value) == left
    assert dict(document.headers)["intent.outcome"] == reason.encode()
    assert json.loads(document.value)["origin"] == {"topic": "in", "partition": 0, "offset": 7}


@pytest.mark.parametrize(
    ("huge", "kept"),
    [
        ({"key": b"k" * 5000}, (None, "r", [])),
        ({"request_id": "é" * 1000}, (b"k", "in-0-7", [])),
        ({"headers": [("b3", b"t"), ("baggage", b"b" * 5000)]}, (b"k", "r", [("b3", b"t")])),
        ({"headers": [("b3", None)] * 5000}, (b"k", "r", [])),
    ],
)
def test_a_stub_drops_only_the_part_that_is_huge(huge, kept):
    document = failed(**huge)
    document.shed(900)
    assert (document.key, document.result.id, document.forwarded) == kept
    assert document.size <= 900


@pytest.mark.parametrize(("tenant", "kept"), [("acme", "acme"), ("é" * 1000, None)], ids="sl")
def test_a_stub_keeps_its_tenant_unless_that_is_what_is_huge(tenant, kept):
    (document := failed(tenant=tenant)).shed(900)
    assert (document.size <= 900, document.key) == (True, b"k")
    assert json.loads(document.value).get("tenant") == kept


def test_a_success_that_becomes_a_stub_is_no_longer_held_to_the_results_topics_room():
    result = Result(id="r", success=True, value="v" * 500, origin=ORIGIN)
    document = Document(result, b"k" * 100, [], ROUTE)
    document.shed(300)
    assert (document.topic, document.key) == ("intents.failures", b"k" * 100)


def test_an_audit_record_sheds_the_second_copy_of_the_request_first():
    record = AuditRecord.of(failed(), "q" * 2000)
    record.shed(5000)
    written = json.loads(record.value)
    assert (written["request"], "request" in written["document"]) == ("q" * 2000, False)


@pytest.mark.parametrize(
    ("globs", "kept"),
    [
        (ROUTE.forward_headers, ["TraceParent", "kafka_correlationId"]),
        (["*"], ["TraceParent", "kafka_correlationId", "authorization"]),
        ([], []),
    ],
)
def test_only_matching_headers_are_forwarded_and_never_the_workers_own(globs, kept):
    names = ["TraceParent", "kafka_correlationId", "authorization", "intent.outcome"]
    assert [name for name, _ in forwarded([(n, b"") for n in names], matcher(globs))] == kept
