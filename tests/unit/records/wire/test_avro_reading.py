import math
import tracemalloc
from decimal import Decimal

import jsonschema
import pytest

from tests.harness.wire import avro_bytes, framed, record
from worker.records.wire.errors import UnreadableError

UUID = "0b0e8f0c-6f0a-4c56-9d51-0c2f3b1a7e55"
UNAVAILABLE = "__debezium_unavailable_value"
ENUM = {"type": "enum", "name": "Colour", "symbols": ["RED", "BLUE"]}
CHAIN = record("Link", next=["null", "Link"])
ANY_DECIMAL = record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes")


def logical(base, name, /, **more):
    return {"type": base, "logicalType": name, **more}


def debezium(base, name):
    return {"type": base, "connect.name": f"io.debezium.time.{name}"}


def array(items):
    return {"type": "array", "items": items}


def count(number):
    return avro_bytes("long", number)


CASES = [
    ("float", 0.1, 0.1),
    ("float", 1e-45, 1e-45),
    ("float", 16777216.0, 16777216.0),
    ("long", -(2**63), -(2**63)),
    ("bytes", UNAVAILABLE.encode(), "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="),
    (array("string"), [UNAVAILABLE], [UNAVAILABLE]),
    ({"type": "map", "values": "string"}, {UNAVAILABLE: UNAVAILABLE}, {UNAVAILABLE: UNAVAILABLE}),
    (ENUM, "BLUE", "BLUE"),
    (logical("string", "uuid"), UUID, UUID),
    (logical("fixed", "uuid", name="U", size=16), bytes.fromhex(UUID.replace("-", "")), UUID),
    (logical("bytes", "decimal", precision=6, scale=2), b"\xf8\x31", -19.99),
    (logical("bytes", "decimal", precision=6), b"\x00\x80", 128),
    (logical("fixed", "decimal", name="D", size=3, precision=6, scale=1), b"\0\0\x05", 0.5),
    (
        logical("bytes", "decimal", precision=38, scale=9),
        (10**30 + 1).to_bytes(13),
        Decimal("1000000000000000000000.000000001"),
    ),
    (ANY_DECIMAL, {"scale": 3, "value": b"\x30\x39"}, 12.345),
    (logical("int", "date"), 20823, "2027-01-05"),
    (logical("int", "date"), -719163, "+000000-12-31"),
    (logical("int", "date"), 2**31 - 1, "+5881580-07-11"),
    (logical("int", "time-millis"), 36_000_000, "10:00:00"),
    (logical("long", "time-micros"), 86_400_000_000, "24:00:00"),
    (logical("long", "timestamp-millis"), -1, "1969-12-31T23:59:59.999Z"),
    (logical("long", "timestamp-micros"), 1799143200_120000, "2027-01-05T10:00:00.120Z"),
    (logical("long", "local-timestamp-nanos"), 1, "1970-01-01T00:00:00.000000001"),
    (logical("long", "unheard-of"), 5, 5),
    (debezium("int", "Date"), 20823, "2027-01-05"),
    (debezium("long", "MicroTime"), -3020399_000000, "-838:59:59"),
    (debezium("long", "MicroTimestamp"), 1799143200_000001, "2027-01-05T10:00:00.000001"),
    (debezium("long", "MicroTimestamp"), 9223372036825200000, "infinity"),
    (debezium("long", "Timestamp"), -9223372036832400000, "-infinity"),
    (debezium("string", "ZonedTimestamp"), "2027-01-05T10:00:00.5Z", "2027-01-05T10:00:00.5Z"),
    (["long", logical("int", "date"), ENUM], ("int", 0), "1970-01-01"),
    ([ENUM, "null"], None, None),
]


@pytest.mark.parametrize(("kind", "raw", "expected"), CASES)
async def test_a_value_reads_as_a_person_writes_it_and_goes_back(wire, kind, raw, expected):
    schema = record(x=kind)
    body = avro_bytes(schema, {"x": raw})
    decoded = await wire.read_as("avro", schema, body)
    assert decoded.value == {"x": expected}
    assert type(decoded.value["x"]) is type(expected)
    jsonschema.validate(decoded.value, decoded.type.json_schema)
    assert (await wire.foreign("avro", schema)).write(decoded.value)[5:] == body


async def test_nan_and_infinity_are_null_and_a_null_is_not_its_default(wire):
    schema = record(a="double", b="float", c=["string", "null"])
    schema["fields"][2]["default"] = "new"
    body = avro_bytes(schema, {"a": math.nan, "b": math.inf, "c": None})
    assert (await wire.read_as("avro", schema, body)).value == dict.fromkeys("abc")


async def test_each_record_is_read_by_its_own_id_and_a_schema_has_one_type(wire):
    old = await wire.read_as("avro", record(a="int"), b"\x02")
    new = await wire.read_as("avro", record(a="long", b="string"), b"\x02\x02x")
    again = await wire.read_as("avro", record(a="int"), b"\x04")
    assert [old.value, new.value, again.value] == [{"a": 1}, {"a": 1, "b": "x"}, {"a": 2}]
    assert old.type is again.type is not new.type


async def test_references_may_share_a_reference(wire):
    wire.registry.register("colour", ENUM | {"namespace": "shop"})
    for name in "AB":
        wire.registry.register(
            name, record(f"shop.{name}", c="Colour"), "AVRO", [("C", "colour", 1)]
        )
    references = [("shop.A", "A", 1), ("shop.B", "B", 1)]
    decoded = await wire.read_as("avro", record(a="shop.A", b="shop.B"), b"\0\x02", references)
    assert decoded.value == {"a": {"c": "RED"}, "b": {"c": "BLUE"}}


async def test_recursion_is_read_to_the_depth_of_json_and_cut_in_the_type(wire):
    decoded = await wire.read_as("avro", CHAIN, b"\x02" * 63 + b"\0")
    assert str(decoded.value).count("{") == 64
    assert decoded.type.json_schema["properties"] == {"next": {}}


def doubling(levels):
    schema = record("L0")
    for level in range(1, levels):
        schema = record(f"L{level}", a=schema, b=f"L{level - 1}")
        for field in schema["fields"]:
            field["default"] = {}
    return schema


HUGE = count(2**60)


@pytest.mark.parametrize(
    ("schema", "body", "words"),
    [
        (array("null"), HUGE, "claims more values"),
        (array("null"), count(-(2**60)) + b"\0", "claims more values"),
        (array(record()), HUGE, "claims more values"),
        (array({"type": "fixed", "name": "F", "size": 0}), HUGE, "claims more values"),
        (array(array("null")), count(100) + (count(5000) + b"\0") * 100 + b"\0", "claims more"),
        (doubling(40), b"", "claims more values"),
        (array("int"), HUGE + b"\0", "ends before"),
        ({"type": "map", "values": "null"}, HUGE + b"\0\0", "ends before"),
        (record(a="string"), HUGE + b"abc", "ends before"),
        (record(a="bytes"), count(-5) + b"abc", "ends before"),
        (record(a="double"), b"abc", "ends before"),
        (record(a="int"), b"\x02\x02", "goes on after"),
        (record(a="string"), b"\x02\xff", "not UTF-8"),
        (ENUM, count(2), "enum's index"),
        (ENUM, count(-1), "enum's index"),
        (["null", "int"], count(2), "union's index"),
        (["null", "int"], count(-1) + b"\0", "union's index"),
        (["null", "int"], count(-2), "union's index"),
        (CHAIN, b"\x02" * 64 + b"\0", "deeper than the limit of 64"),
        (CHAIN, b"\x02" * 500_000, "deeper than the limit of 64"),
        (record("Loop", again="Loop"), b"", "deeper than the limit of 64"),
        (ANY_DECIMAL, count(2**31 - 1) + b"\x02\x01", "out of range"),
        (ANY_DECIMAL, count(-(2**31)) + b"\x02\x01", "out of range"),
        (logical("bytes", "decimal", precision=5), b"\x01" * 5000, "out of range"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
async def test_bad_bytes_are_refused_in_little_memory(wire, schema, body, words):
    await wire.formats.load(schema_id := wire.registry.register("in", schema))
    payload = framed(schema_id, body)
    tracemalloc.start()
    try:
        with pytest.raises(UnreadableError, match=words):
            wire.formats.read("avro", payload)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


async def test_a_large_honest_record_is_read(wire):
    schema, rows = array(record(a="boolean", b="null")), [{"a": True, "b": None}] * 30_000
    assert (await wire.read_as("avro", schema, avro_bytes(schema, rows))).value == rows


async def test_the_type_of_a_schema_that_doubles_at_each_level_stays_small(wire):
    decoded = await wire.read_as("avro", ["null", doubling(40)], b"\0")
    assert len(str(decoded.type.json_schema)) < 3_000_000


@pytest.mark.parametrize(
    "schema",
    ["{", '"Missing"', record(a={"type": "array"}), {"type": "record", "name": "R"}, "[[]]"],
)
async def test_a_schema_that_cannot_be_parsed_makes_its_records_unreadable(wire, schema):
    with pytest.raises(UnreadableError, match=r"schema \(id 1\) cannot be used"):
        await wire.read_as("avro", schema, b"\0")


async def test_the_id_of_another_kind_of_schema_names_the_format_to_set(wire):
    schema_id = wire.registry.register("in", {}, "JSON")
    with pytest.raises(UnreadableError, match="JSON Schema, not Avro: set `format: json_schema`"):
        await wire.read("avro", framed(schema_id, b"{}"))
