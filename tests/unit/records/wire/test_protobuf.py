import asyncio
from decimal import Decimal

import jsonschema
import pytest

from tests.harness.registry import StandInRegistry
from tests.harness.wire import Wire, avro_bytes, framed
from worker.records.wire.errors import CannotHoldError, UnreadableError

SCHEMA = """syntax = "proto3";
package shop;
import "confluent/meta.proto";
import "confluent/type/decimal.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/struct.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
import "google/type/decimal.proto";
import "google/type/timeofday.proto";
import "../people/customer.proto";
message Order {
  enum State { NEW = 0; PAID = 1; }
  message Line { string sku = 1; }
  int64 order_id = 1;
  uint64 big = 2;
  float weight = 3;
  bytes raw = 4;
  State state = 5;
  optional string note = 6;
  repeated Line lines = 7;
  map<int32, Line> by_place = 8;
  oneof pay { string card = 9; string iban = 10; }
  people.Customer customer = 11;
  google.protobuf.Timestamp at = 12;
  google.protobuf.Duration took = 13;
  google.protobuf.Int32Value count = 14;
  google.protobuf.Struct more = 15;
  google.type.Date due = 16;
  google.type.TimeOfDay opens = 17;
  google.type.Decimal rate = 18;
  confluent.type.Decimal total = 19;
  confluent.type.Decimal price = 20 [(confluent.field_meta) = {
    params: [{key: "precision", value: "6"}, {key: "scale", value: "2"}]}];
  repeated google.protobuf.Value any = 21;
}
message Link { Link next = 1; repeated Order orders = 2; }
"""
FULL = {
    "order_id": 2**62,
    "big": 2**64 - 1,
    "weight": 0.1,
    "raw": "/w==",
    "state": "PAID",
    "note": "",
    "lines": [{"sku": "A"}],
    "by_place": {"-7": {"sku": "B"}},
    "card": None,
    "iban": "",
    "customer": {"name": "Kim"},
    "at": "1969-12-31T23:59:59.000000001Z",
    "took": "-1.500s",
    "count": 0,
    "more": {"a": [1, 2.5, None, {}, True], "b": "x"},
    "due": "2027-01-05",
    "opens": "10:00:00",
    "rate": Decimal("0.12345678901234567890123"),
    "total": -12.345,
    "price": 19.9,
    "any": [None, []],
}


def indexes(*path):
    return b"".join(avro_bytes("long", number) for number in (len(path), *path))


@pytest.fixture(scope="module")
def shop():
    """A writer, and what reads the bytes after the id. Compiled once, as protoc takes a while."""

    async def prepare(wire):
        customer = 'syntax = "proto3"; package people; message Customer { string name = 1; }'
        wire.registry.register("customer", customer, "PROTOBUF")
        references = [("../people/customer.proto", "customer", 1)]
        writer = await wire.foreign("protobuf", SCHEMA, references)
        await wire.formats.load(2)
        await wire.formats.close()
        return writer, lambda body: wire.formats.read("protobuf", framed(2, body))

    with StandInRegistry() as registry:
        return asyncio.run(prepare(Wire(registry)))


def test_every_type_goes_there_and_back(shop):
    writer, read = shop
    decoded = read(writer.write(FULL)[5:])
    assert decoded.value == FULL
    jsonschema.validate(decoded.value, decoded.type.json_schema)
    price = {"type": ["number", "null"], "format": "decimal", "precision": 6, "scale": 2}
    assert decoded.type.json_schema["properties"]["price"] == price
    assert (writer.required, writer.is_ours) == (set(), False)


def test_defaults_are_present_and_what_is_unset_is_null(shop):
    zeros = {"order_id": 0, "big": 0, "weight": 0, "raw": "", "state": "NEW"}
    empty = {"lines": [], "by_place": {}, "any": []}
    assert shop[1](b"\0").value == dict.fromkeys(FULL) | zeros | empty


def test_the_indexes_choose_the_message(shop):
    read = shop[1]
    line, link = read(indexes(0, 0) + b"\x0a\x01A"), read(indexes(1))
    assert (line.value, link.value) == ({"sku": "A"}, {"next": None, "orders": []})
    assert read(indexes(0)).type is read(b"\0").type is not link.type


def nested(depth):
    body = b""
    for _ in range(depth):
        size = len(body)
        body = (
            b"\x0a"
            + (bytes([size]) if size < 128 else bytes([size % 128 + 128, size // 128]))
            + body
        )
    return body


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "names no message"),
        (indexes(2), "names no message"),
        (indexes(-1), "names no message"),
        (indexes(0, 1), "names no message"),  # the entries of a map
        (avro_bytes("long", 2**60), "names no message"),
        (b"\0\x22\xff\xff\xff\xff\x07", "cut short"),
        (b"\0\x32\x01\xff", "not a Protobuf `shop.Order`"),
        (indexes(1) + nested(64), "deeper than the limit of 64"),
        (indexes(1) + nested(4000), "nested too deeply"),
        (indexes(1) + b"\x12\0" * 30_000, "claims more values"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_bad_bytes_are_refused(shop, body, words):
    with pytest.raises(UnreadableError, match=words):
        shop[1](body)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"order_id": None}, "`order_id` is null"),
        ({"big": -1}, "`big` must be a whole number from 0"),
        ({"state": "LOST"}, "`state` must be one of NEW, PAID"),
        ({"card": "a", "iban": "b"}, "`iban` must be null beside `card`"),
        ({"by_place": {"07": {}}}, r"`by_place.\*` must have a key"),
        ({"lines": [{"skew": "A"}]}, r"`lines\[0\].skew` is not in the schema"),
        ({"at": "+010000-01-01T00:00:00Z"}, "`at` must be a timestamp in the years"),
        ({"due": "2027-02-30"}, "`due` must be a date"),
        ({"price": 0.001}, "`price` must be a number with at most 2 digits"),
        ({"more": {"n": 2**53 + 1}}, r"`more.\*` must be a number that a double holds"),
    ],
)
def test_a_value_that_would_be_bent_is_refused(shop, value, words):
    with pytest.raises(CannotHoldError, match=words):
        shop[0].write(value)


async def test_two_versions_of_one_message_are_read_side_by_side(wire):
    old = "message Row { required string a = 1; optional int32 b = 2 [default = 5]; }"
    new = """syntax = "proto3"; message Row { repeated TagsEntry tags = 1;
        message TagsEntry { option map_entry = true; string key = 1; string value = 2; } }"""
    first = await wire.read_as("protobuf", old, b"\0\x0a\x01x")
    second = await wire.read_as("protobuf", new, b"\0\x0a\x06\x0a\x01k\x12\x01v")
    assert (first.value, second.value) == ({"a": "x", "b": None}, {"tags": {"k": "v"}})
    with pytest.raises(UnreadableError, match="lacks a field"):
        await wire.read_as("protobuf", old, b"\0")
    with pytest.raises(UnreadableError, match=r"UTF-8|not a Protobuf"):
        await wire.read_as("protobuf", old, b"\0\x0a\x01\xff")


async def test_text_that_does_not_compile_is_named_by_its_line(wire):
    with pytest.raises(UnreadableError, match=r"cannot be used: line 2:.*Nothing"):
        await wire.read_as("protobuf", 'syntax = "proto3";\nmessage A { Nothing a = 1; }', b"\0")
