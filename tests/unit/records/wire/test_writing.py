"""Writers of derived schemas, in every format that derives one, and of foreign Avro."""

import copy
import json
from datetime import date
from decimal import Decimal
from typing import Literal

import fastavro
import pytest
from pydantic import BaseModel

from tests.harness.wire import record
from worker.records.wire.errors import CannotHoldError, RegistryError
from worker.schema.plain import closed_object

TYPED = ["avro", "connect_json"]
DERIVED = [*TYPED, "json", "json_schema"]
TEXT = {"type": "string"}
PRICE = {"type": "number", "format": "decimal", "precision": 6, "scale": 2}
INT32 = {"type": "integer", "format": "int32"}


def text(format, **more):
    return TEXT | {"format": format, **more}


def row(**properties):
    return closed_object(properties, properties)


class Line(BaseModel):
    sku: str
    quantity: int | None = None


class Order(BaseModel):
    kind: Literal["order"]
    label: Literal["new", "old"]
    due: date
    lines: list[Line]
    first: Line | None
    scores: dict[str, float]
    note: str = ""


class Tree(BaseModel):
    children: "list[Tree]"


@pytest.mark.parametrize("format", DERIVED)
async def test_a_schema_as_pydantic_writes_it_holds_its_values(wire, format):
    writer = await wire.formats.writer(format, "orders-value", Order.model_json_schema())
    line = {"sku": "A", "quantity": 2}
    value = {"kind": "order", "label": "new", "due": "2027-01-05", "lines": [line], "first": None}
    value["scores"] = {"a": 0.5}
    before = copy.deepcopy(value)
    absent = {"note": None} if format in TYPED else {}
    assert await wire.there_and_back(format, writer, value) == value | absent
    assert value == before
    assert writer.is_ours
    assert writer.type.json_schema["properties"].keys() == Order.model_fields.keys()
    assert writer.required == set(value) - ({"first"} if format in TYPED else set())


MISFITS = [
    (INT32, 4711.5),
    (INT32, 4711 * 10**9),
    (INT32, "4711"),
    (INT32, True),
    (INT32, None),
    ({"type": "integer", "format": "int64"}, Decimal("4711e999999999")),
    ({"type": "number"}, "4711"),
    ({"type": "boolean"}, 1),
    (TEXT, 4711),
    (PRICE, 0.4711),
    (PRICE, 47110),
    (text("date"), "4711-02-30"),
    (text("time"), "47:11:00"),
    (text("date-time"), "4711-01-05T10:00:00"),
    (text("local-date-time"), "4711-01-05T10:00:00Z"),
    (text("uuid"), "4711"),
    (TEXT | {"contentEncoding": "base64"}, "4711!"),
    ({"type": "array", "items": TEXT}, "4711"),
    ({"type": "object", "additionalProperties": INT32}, {"key4711": "x"}),
    (row(a=INT32), {"a": 1, "kim@4711.example": 1}),
    (row(a=INT32), {}),
]


@pytest.mark.parametrize("format", DERIVED)
async def test_a_value_that_would_be_bent_is_refused_by_its_field_and_not_quoted(wire, format):
    for kind, value in MISFITS:
        writer = await wire.formats.writer(format, "out", row(x=kind))
        with pytest.raises(CannotHoldError, match=r"^The field `x.*\.$") as refusal:
            writer.write({"x": value})
        assert "4711" not in str(refusal.value), kind


@pytest.mark.parametrize("format", TYPED)
async def test_no_digit_is_rounded_away(wire, format):
    for kind, value in [
        ({"type": "number"}, 2**53 + 1),
        ({"type": "number"}, Decimal("0.12345678901234567890")),
        ({"type": "number", "format": "float"}, 0.123456789),
        ({"type": "number", "format": "float"}, 1e39),
        ({"type": "integer"}, 2**63),
        (text("date-time"), "2027-01-05T10:00:00.0001Z"),
    ]:
        writer = await wire.formats.writer(format, "out", row(x=kind))
        with pytest.raises(CannotHoldError, match="`x` must be"):
            writer.write({"x": value})


@pytest.mark.parametrize("format", DERIVED)
async def test_what_json_cannot_hold_is_refused(wire, format):
    writer = await wire.formats.writer(
        format, "out", closed_object({"n": {"type": "number"}, "t": TEXT})
    )
    for value in [{"n": float("nan")}, {"n": Decimal("Infinity")}, {"t": "\ud800"}]:
        with pytest.raises(CannotHoldError):
            writer.write(value)


@pytest.mark.parametrize("format", DERIVED)
async def test_a_whole_number_fits_an_integer_in_any_form(wire, format):
    writer = await wire.formats.writer(format, "out", {"type": "array", "items": INT32})
    back = await wire.there_and_back(format, writer, [2.0, Decimal("3.00"), Decimal("1E+2")])
    assert repr(back) == "[2, 3, 100]"


@pytest.mark.parametrize("format", DERIVED)
async def test_a_refusal_names_the_way_to_the_field(wire, format):
    writer = await wire.formats.writer(format, "out", Order.model_json_schema())
    value = {"kind": "order", "label": "new", "due": "2027-01-05", "scores": {}, "first": None}
    with pytest.raises(CannotHoldError, match=r"`lines\[1\].sku` must be (text|of type string)"):
        writer.write(value | {"lines": [{"sku": "A"}, {"sku": 1}]})
    with pytest.raises(CannotHoldError, match=r"`first.sku` is missing"):
        writer.write(value | {"lines": [], "first": {}})


async def test_json_with_an_empty_schema_holds_anything_and_needs_no_registry(wire):
    writer = await wire.formats.writer("json", "out", {})
    assert writer.write({"a": [None, Decimal("0.10")]}) == b'{"a":[null,0.10]}'
    assert (writer.required, wire.registry.requests) == (set(), [])


COLUMNS = {
    "price": (PRICE, 19.99, "decimal", "org.apache.kafka.connect.data.Decimal"),
    "day": (text("date"), "2027-01-05", "date", "org.apache.kafka.connect.data.Date"),
    "at": (text("time"), "10:00:00", "time-millis", "org.apache.kafka.connect.data.Time"),
    "sent": (
        *(text("date-time"), "2027-01-05T10:00:00Z", "timestamp-millis"),
        "org.apache.kafka.connect.data.Timestamp",
    ),
    "seen": (
        *(text("local-date-time"), "2027-01-05T10:00:00", "local-timestamp-millis"),
        "org.apache.kafka.connect.data.Timestamp",
    ),
    "exact": (
        *(text("date-time", precision=6), "2027-01-05T10:00:00.000001Z", "timestamp-micros"),
        "io.debezium.time.ZonedTimestamp",
    ),
}


@pytest.mark.parametrize("format", TYPED)
async def test_columns_have_the_logical_types_that_a_sink_knows(wire, format):
    schema = row(**{name: column[0] for name, column in COLUMNS.items()})
    value = {name: column[1] for name, column in COLUMNS.items()}
    written = (await wire.formats.writer(format, "out", schema)).write(value)
    assert (await wire.read(format, written)).value == value
    if format == "avro":
        fields = fastavro.parse_schema(json.loads(wire.registry.versions("out")[0]))["fields"]
        assert [f["type"]["logicalType"] for f in fields] == [c[2] for c in COLUMNS.values()]
    else:
        fields = json.loads(written)["schema"]["fields"]
        assert [f["name"] for f in fields] == [c[3] for c in COLUMNS.values()]


async def test_a_new_label_is_no_new_avro_schema(wire):
    for labels in (["a"], ["a", "b c"]):
        await wire.formats.writer("avro", "out", row(label={"enum": labels}))
    assert len(wire.registry.versions("out")) == 1


async def test_avro_holds_recursion_and_unions(wire):
    tree = {"children": [{"children": []}]}
    writer = await wire.formats.writer("avro", "trees", Tree.model_json_schema())
    assert await wire.there_and_back("avro", writer, tree) == tree
    either = {"anyOf": [row(a=INT32), row(b=TEXT), TEXT, {"type": "null"}]}
    writer = await wire.formats.writer("avro", "either", {"type": "array", "items": either})
    values = [{"b": "x"}, {"a": 1}, "y", None]
    assert await wire.there_and_back("avro", writer, values) == values


@pytest.mark.parametrize(
    ("format", "schema", "words"),
    [
        ("avro", row(a=row(b={})), "`a.b` has no type"),
        ("avro", {}, "the value has no type"),
        ("avro", row(a={"type": "object"}), "`a` may hold anything"),
        ("avro", row(**{"first name": TEXT}), "`first name` is no name in Avro"),
        ("connect_json", row(a={"type": "array"}), r"`a.\*` has no type"),
        ("connect_json", row(a={"type": ["string", "integer"]}), "`a` has several types"),
        ("connect_json", Tree.model_json_schema(), r"`children.\*` holds itself"),
        ("json", {"type": "text"}, "a type that JSON does not have"),
        ("json_schema", {"$ref": "other.json"}, "other.json"),
        ("protobuf", row(a=TEXT), "no subject 'out'"),
    ],
)
async def test_a_schema_that_cannot_be_converted_is_refused_by_its_place(
    wire, format, schema, words
):
    with pytest.raises(RegistryError, match=words) as refusal:
        await wire.formats.writer(format, "out", schema)
    assert refusal.value.kind == "refused"
    assert not wire.registry.versions("out")


@pytest.mark.parametrize("format", ["avro", "json_schema"])
@pytest.mark.parametrize("schema", [row(a=TEXT), TEXT, {"type": ["string", "null"]}])
async def test_a_derived_schema_is_known_as_ours_later(wire, format, schema):
    await wire.formats.writer(format, "derived", schema)
    assert (await wire.formats.latest(format, "derived")).is_ours
    assert not (await wire.foreign(format, TEXT)).is_ours


async def test_foreign_avro_gets_its_defaults_and_keeps_to_its_enum(wire):
    inner = record("Inner", raw="bytes")
    label = {"type": "enum", "name": "Label", "symbols": ["A", "B"]}
    schema = record(label=label, note=["string", "null"], inner=inner, spare=["null", "int"])
    schema["fields"][1]["default"], schema["fields"][2]["default"] = "none", {"raw": "\xff"}
    writer = await wire.foreign("avro", schema)
    assert writer.required == {"label"}
    filled = {"label": "B", "note": "none", "inner": {"raw": "/w=="}, "spare": None}
    assert await wire.there_and_back("avro", writer, {"label": "B"}) == filled
    with pytest.raises(CannotHoldError, match=r"^The field `label` must be one of A, B\.$"):
        writer.write({"label": "C"})
    with pytest.raises(CannotHoldError, match="`other` is not in the schema"):
        writer.write({"label": "A", "other": None})


async def test_an_offset_keeps_its_instant(wire):
    writer = await wire.formats.writer("avro", "out", text("date-time"))
    back = await wire.there_and_back("avro", writer, "2027-01-05T00:30:00+02:00")
    assert back == "2027-01-04T22:30:00Z"
