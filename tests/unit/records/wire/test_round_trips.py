"""What is read from any bytes can be written: under its own schema, and under a derived one."""

import asyncio

import jsonschema
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.registry import StandInRegistry
from tests.harness.wire import Wire, avro_bytes, framed, record
from worker.formats import strictjson
from worker.records.wire.errors import UnreadableError

INT, LONG = st.integers(-(2**31), 2**31 - 1), st.integers(-(2**63), 2**63 - 1)
DIGITS = st.integers(-(10**30) + 1, 10**30 - 1).map(lambda n: n.to_bytes(14, signed=True))
FINITE = {"allow_nan": False, "allow_infinity": False}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def named(base, name):
    return {"type": base, "connect.name": f"io.debezium.{name}"}


COLUMNS = [
    ({"type": "int", "connect.type": "int16"}, st.integers(-(2**15), 2**15 - 1)),
    ("long", LONG),
    ("float", st.floats(width=32, **FINITE)),
    ("double", st.floats(**FINITE)),
    (["null", "string"], st.none() | st.text()),
    ("bytes", st.binary()),
    ({"type": "enum", "name": "E", "symbols": ["A", "B"]}, st.sampled_from("AB")),
    (logical("string", "uuid"), st.uuids().map(str)),
    (named("string", "data.Json"), st.just("{}")),
    (logical("bytes", "decimal", precision=30, scale=7), DIGITS),
    (
        record("io.debezium.data.VariableScaleDecimal", scale="int", value="bytes"),
        st.fixed_dictionaries({"scale": st.integers(-50, 50), "value": DIGITS}),
    ),
    (logical("int", "date"), INT),
    (logical("int", "time-millis"), st.integers(0, 86_400_000)),
    (named("long", "time.MicroTime"), st.integers(0, 86_400_000_000)),
    (logical("long", "timestamp-millis"), LONG),
    (logical("long", "timestamp-micros"), LONG),
    (named("long", "time.Timestamp"), LONG | st.just(9223372036825200000)),
    (named("long", "time.NanoTimestamp"), LONG),
    ({"type": "array", "items": logical("int", "date")}, st.lists(INT, max_size=2)),
    ({"type": "map", "values": "bytes"}, st.dictionaries(st.text(), st.binary(), max_size=2)),
]
SCHEMA = record(**{f"c{n}": kind for n, (kind, _) in enumerate(COLUMNS)})
ROWS = st.fixed_dictionaries({f"c{n}": values for n, (_, values) in enumerate(COLUMNS)})
seeded = settings(derandomize=True, deadline=None, database=None)


async def prepare(wire, sample):
    typed = (await wire.read_as("avro", SCHEMA, avro_bytes(SCHEMA, sample))).type
    writers = [("avro", await wire.foreign("avro", SCHEMA))]
    for format in ("avro", "connect_json", "json_schema", "json"):
        writers.append((format, await wire.formats.writer(format, format, typed.json_schema)))
    await wire.formats.load(2)
    await wire.formats.load(3)
    await wire.formats.close()
    return writers


def test_a_row_keeps_its_values_and_its_types_through_every_format():
    prepared = []

    @settings(seeded, max_examples=60)
    @given(ROWS)
    def check(row):
        if not prepared:
            prepared.extend(asyncio.run(prepare(wire, row)))
        first = wire.formats.read("avro", framed(1, avro_bytes(SCHEMA, row)))
        assert strictjson.plain(first.value) == first.value
        for format, writer in prepared:
            # Expressions hand every fraction on as a Decimal.
            for value in (first.value, strictjson.exact(first.value)):
                again = wire.formats.read(format, writer.write(value))
                assert strictjson.exact(again.value) == strictjson.exact(first.value)
            if format in ("avro", "connect_json"):
                assert types(again) == types(first)

    def types(decoded):
        columns = decoded.type.json_schema["properties"]
        zoned = "io.debezium.time.ZonedTimestamp"  # Connect's only way to hold microseconds
        return [
            {k: v for k, v in one.items() if k != "enum" and v != zoned} for one in columns.values()
        ]

    with StandInRegistry() as registry:
        wire = Wire(registry)
        check()


async def test_any_bytes_are_json_data_of_the_type_or_are_refused(wire):
    kinds = [kind for kind, _ in COLUMNS if kind not in ("float", "double")]
    schemas = [record(x=kind) for kind in kinds]
    for schema in schemas:
        await wire.formats.load(wire.registry.register("in", schema))

    @settings(seeded, max_examples=300)
    @given(st.integers(1, len(schemas)), st.binary(max_size=12))
    def check(schema_id, body):
        try:
            decoded = wire.formats.read("avro", framed(schema_id, body))
        except UnreadableError:
            return
        assert strictjson.plain(decoded.value) == decoded.value
        jsonschema.validate(decoded.value, decoded.type.json_schema)

    check()
