import pytest

from worker.formats import strictjson
from worker.records.intake import Intake
from worker.records.reading import Skip
from worker.records.record import Record
from worker.records.routes import RouteSettings
from worker.records.wire.formats import Formats
from worker.runtime.result import Origin


def take(value, key=None, headers=(), **route):
    record = Record(Origin("t", 1, 2), 0, key, value, headers)
    settings = RouteSettings(**{"format": "json", "intent": "Echo"} | route)
    return Intake(settings, 1000, Formats(None)).read(record).outcome


@pytest.mark.parametrize(
    ("value", "route", "expected"),
    [
        (b'{"a": 19.99}', {}, '["t-1-2", {"a": 19.99}, null]'),
        (b'{"a": 19.99}', {"input": "event.a * 3"}, '["t-1-2", 59.97, null]'),
        (b'{"items": 0, "n": 7}', {"input": "event.items", "id": "event.n"}, '["7", 0, null]'),
        (b"[1]", {"id": "event[3]", "context": "key"}, r'["t-1-2", [1], "k\\xff"]'),
        (b"\xef\xbb\xbf{{ 1 }}", {"format": "text"}, '["t-1-2", "{{ 1 }}", null]'),
        (b"", {"format": "text"}, '["t-1-2", "", null]'),
    ],
)
def test_an_event_becomes_a_request(value, route, expected):
    request = take(value, b"k\xff", **route)
    assert strictjson.dumps([request.id, request.input, request.context]) == expected


@pytest.mark.parametrize(("named", "expected"), [("Route", "Route"), (None, "Header")])
def test_the_routes_intent_goes_before_the_header(named, expected):
    assert take(b"1", headers=[("intent", b"Header")], intent=named).intent == expected


@pytest.mark.parametrize("value", [None, b"{}", b'{"type": "closed"}', b"[]", b"null"])
def test_tombstones_and_unwanted_events_are_skipped_before_anything_is_picked(value):
    outcome = take(value, when="event.type == 'created'", input="event.a + 1", intent=None)
    assert isinstance(outcome, Skip)


@pytest.mark.parametrize(
    ("value", "route", "reason", "words"),
    [
        (b"{", {}, "invalid_request", "not valid JSON"),
        (b"a\xff", {"format": "text"}, "invalid_request", "not UTF-8 text (see byte 1)"),
        (b"{}", {"when": "event.n > 1"}, "invalid_request", "`when` (event.n > 1) raised"),
        (b"{}", {"input": "event.body"}, "invalid_request", "`input` (event.body) found nothing"),
        (b"{}", {"id": "event"}, "invalid_request", "`id` must be a string"),
        (b"{}", {"intent": None}, "invalid_request", "no `intent` header"),
        (b"[" * 65 + b"]" * 65, {}, "invalid_request", "limit of 64"),
        (b" " * 1001, {}, "too_large", "max_request_bytes is 1,000"),
        (b"123", {"max_request_bytes": 2}, "too_large", "max_request_bytes is 2"),
    ],
)
def test_an_unusable_event_is_refused_with_its_cause(value, route, reason, words):
    failure = take(value, headers=[("intent", None)], **route).stop.failure
    assert failure.reason == reason
    assert words in failure.summary


@pytest.mark.parametrize("source", ["event.body", "event.body + 1"])
def test_a_refused_event_keeps_its_id_and_context(source):
    refused = take(b'{"n": 7}', b"k", id="event.n", context="key", input=source)
    assert (refused.id, refused.context, refused.written) == ("7", "k", '{"n": 7}')


@pytest.mark.parametrize("value", [b'{"body": null}', b'{"text": "Late."}'])
@pytest.mark.parametrize(
    "source",
    [
        "event.body | trim",
        "event.body | string | truncate(9)",
        "event.body | tojson",
        "event.body | int",
        "event.get('body') | lower",
        "'Ticket: ' ~ event.body",
        "event.subject ~ '\\n' ~ event.body",
        "'Ticket: %s' | format(event.body)",
        "[event.subject, event.body] | join(' - ')",
        "[event.subject, event.body] | select | join",
    ],
)
def test_an_input_made_of_null_alone_is_refused(value, source):
    failure = take(value, input=source).stop.failure
    assert (failure.reason, failure.summary[-14:]) == ("invalid_request", "found nothing.")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("event.subject ~ ':' ~ event.body", ":Late."),
        ("event.subject | default('No subject')", "No subject"),
        ("event.subject | trim or event.body | e", "Late."),
        ("{'a': event.subject | trim, 'b': event.body}", {"a": None, "b": "Late."}),
    ],
)
def test_null_beside_other_input_is_nothing(source, expected):
    assert take(b'{"subject": null, "body": "Late."}', input=source).input == expected


def test_an_id_made_of_null_is_the_default_one():
    request = take(b"{}", id="'order-' ~ event.n", context="event.n | string")
    assert (request.id, request.context) == ("t-1-2", None)


@pytest.mark.parametrize("format", ["request", "json", "text", "connect_json"])
def test_a_record_of_a_registry_is_told_for_what_it_looks_like(format):
    route = {"format": format} | ({"intent": None} if format == "request" else {})
    failure = take(b"\0\0\0\0\x07\x02\x0aHello", **route).stop.failure
    assert failure.reason == "invalid_request"
    assert "`format: avro`" in failure.summary


def test_a_key_is_read_in_its_own_format():
    assert take(b"1", b'{"id": 7}', key_format="json", id="key.id").id == "7"
    refused = take(b"1", b"\0\0\0\0\x07\x02", key_format="json")
    assert "`key_format: avro`" in refused.stop.failure.summary


@pytest.mark.parametrize("source", ["event.a", "event['a'].b", "event.a.b.c", "event.z.y", "key"])
@pytest.mark.parametrize(
    "value", [b'{"a": {"b": 1.10}}', b'{"a": [1]}', b'{"a": "b"}', b'{"a": null}', b"7"]
)
def test_naming_a_field_gives_what_the_whole_language_would(source, value):
    direct, through_jinja = (take(value, context=one) for one in (source, f"[{source}][0]"))
    assert strictjson.encode(direct.context) == strictjson.encode(through_jinja.context)


@pytest.mark.parametrize(
    ("event", "expression", "tenant"),
    [
        (b'{"org": "acme"}', "event.org", "acme"),
        (b'{"org": 0}', "event.org", "0"),
        (b'{"org": ""}', "event.org", None),
        (b'{"org": null}', "event.org", None),
        (b"{}", "event.org.id", None),
        (b"{}", "'org-' ~ event.org", None),
        (b"{}", "event.org or key", "k"),
    ],
)
def test_an_event_has_the_tenant_that_the_expression_finds(event, expression, tenant):
    assert take(event, b"k", tenant=expression, input="1").tenant == tenant


@pytest.mark.parametrize(
    "org", [b"true", b"1.5", b"{}", b"[1]", b'"%b"' % (b"x" * 1025)], ids=range(5)
)
def test_a_tenant_that_is_no_name_is_refused(org):
    refused = take(b'{"org": %b}' % org, tenant="event.org", max_request_bytes=2000)
    assert (refused.stop.failure.summary[:8], refused.tenant) == ("`tenant`", None)


def test_an_event_without_input_keeps_its_tenant():
    assert take(b'{"org": 7}', tenant="event.org", input="event.body").tenant == "7"
