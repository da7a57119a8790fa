import pytest

from tests.harness.wire import envelope
from worker.records.wire.errors import UnreadableError
from worker.records.wire.formats import Decoded, Formats

DECIMAL = {
    "type": "bytes",
    "name": "org.apache.kafka.connect.data.Decimal",
    "parameters": {"scale": "2", "connect.decimal.precision": "10"},
}
DATE = {"type": "int32", "name": "org.apache.kafka.connect.data.Date"}
UNAVAILABLE = "__debezium_unavailable_value"


def struct(**fields):
    return {"type": "struct", "fields": [{"field": k, **kind} for k, kind in fields.items()]}


def read(payload):
    return Formats(None).read("connect_json", payload)


@pytest.mark.parametrize(
    ("kind", "raw", "expected"),
    [
        (DECIMAL, "B88=", 19.99),
        (DECIMAL, 19.99, 19.99),
        (DECIMAL, UNAVAILABLE, UNAVAILABLE),
        (DATE | {"optional": True, "default": 0}, None, None),
        ({"type": "array", "items": DATE}, [20823, None], ["2027-01-05", None]),
        ({"type": "array", "items": DATE}, [UNAVAILABLE], [UNAVAILABLE]),
        (
            {"type": "map", "keys": {"type": "string"}, "values": DATE},
            {"a": 0},
            {"a": "1970-01-01"},
        ),
        ({"type": "map", "keys": {"type": "int32"}, "values": DATE}, [[7, 0]], {"7": "1970-01-01"}),
        ({"type": "int32", "name": "org.apache.kafka.connect.data.Time"}, 1500, "00:00:01.500"),
        (
            {"type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"},
            1799143200000,
            "2027-01-05T10:00:00Z",
        ),
        ({"type": "int64", "name": "io.debezium.time.Timestamp"}, 9223372036825200000, "infinity"),
        (
            struct(scale={"type": "int32"}, value={"type": "bytes"})
            | {"name": "io.debezium.data.VariableScaleDecimal"},
            {"scale": 1, "value": "B88="},
            199.9,
        ),
        ({"type": "double"}, "NaN", None),
        ({"type": "bytes"}, "B88=", "B88="),
    ],
)
def test_a_logical_type_reads_as_a_person_writes_it(kind, raw, expected):
    assert read(envelope(struct(x=kind), {"x": raw})).value == {"x": expected}


def test_the_type_keeps_what_it_takes_to_go_back():
    schema = struct(price=DECIMAL | {"optional": True}, n={"type": "int32"})
    assert read(envelope(schema, None)).type.json_schema == {
        "type": "object",
        "properties": {
            "price": {"type": ["number", "null"], "format": "decimal", "precision": 10, "scale": 2},
            "n": {"type": "integer", "format": "int32"},
        },
        "required": ["price", "n"],
        "additionalProperties": False,
    }


def test_a_record_without_the_envelope_is_read_as_it_is():
    assert read(b'{"id": 1}') == Decoded({"id": 1}, None)
    assert read(b"7") == Decoded(7, None)
    assert read(envelope("public", "x")) == Decoded({"schema": "public", "payload": "x"}, None)


def test_an_envelope_may_lack_its_schema_or_its_payload():
    assert read(envelope(None, {"id": 1})) == Decoded({"id": 1}, None)
    assert read(envelope(struct(x=DATE), None)).value is None


def test_a_schema_in_use_keeps_its_type_while_endless_others_are_forgotten():
    formats = Formats(None)

    def type_of(name):
        return formats.read("connect_json", envelope(struct(**{name: DATE}), None)).type

    used, first = type_of("used"), type_of("f0")
    for number in range(1, 600):
        type_of(f"f{number}")
        assert type_of("used") is used
    assert type_of("f0") is not first


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (envelope({"type": "secret"}, 1), "not Connect's"),
        (envelope({"type": "struct", "fields": ["secret"]}, 1), "not Connect's"),
        (envelope(DECIMAL | {"parameters": {"scale": "secret"}}, "AA=="), "not Connect's"),
        (envelope(DECIMAL, "secret!"), "not base64"),
        (b'{"schema": null, "payload": {"secret": 1, "secret": 2}}', "a key is repeated"),
        (b'{"schema": null, "payload": ' + b"[" * 100_000, "deeper"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_broken_envelope_is_refused_without_a_quote(payload, words):
    with pytest.raises(UnreadableError, match=words) as refusal:
        read(payload)
    assert "secret" not in str(refusal.value)
