"""confluent-kafka's serializers as the second opinion, in both directions."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, message_factory

from tests.harness.registry import compile_proto
from tests.harness.wire import record

IN, OUT = (SerializationContext(topic, MessageField.VALUE) for topic in ("in", "out"))
CUSTOMER = 'syntax = "proto3"; package people; message Customer { string name = 1; }'
ORDER = """syntax = "proto3";
import "customer.proto";
import "google/protobuf/timestamp.proto";
message Order {
  int64 id = 1;
  people.Customer by = 2;
  google.protobuf.Timestamp at = 3;
  map<string, int32> counts = 4;
  message Line { string sku = 1; }
}"""


@pytest.fixture
def client(registry):
    with SchemaRegistryClient({"url": registry.url}) as theirs:
        yield theirs


async def test_avro(wire, client):
    customer = record("people.Customer", name="string")
    client.register_schema("customer", Schema(json.dumps(customer), "AVRO"))
    order = record(
        id={"type": "string", "logicalType": "uuid"},
        by=["null", "people.Customer"],
        price={"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2},
        due={"type": "int", "logicalType": "date"},
        at={"type": "long", "logicalType": "timestamp-micros"},
    )
    schema = Schema(json.dumps(order), "AVRO", [SchemaReference("people.Customer", "customer", 1)])
    theirs = {"id": UUID(int=7), "by": {"name": "Kim"}, "price": Decimal("-19.90")}
    theirs |= {"due": date(2027, 1, 5), "at": datetime(2027, 1, 5, 10, 0, 0, 7, UTC)}
    sent = AvroSerializer(client, schema)(theirs, IN)
    decoded = await wire.read("avro", sent)
    ours = {"id": str(UUID(int=7)), "price": -19.9, "due": "2027-01-05"}
    assert decoded.value == theirs | ours | {"at": "2027-01-05T10:00:00.000007Z"}
    assert (await wire.formats.latest("avro", "in-value")).write(decoded.value) == sent
    derived = await wire.formats.writer("avro", "out-value", decoded.type.json_schema)
    assert AvroDeserializer(client)(derived.write(decoded.value), OUT) == theirs


@pytest.mark.parametrize(
    ("kind", "theirs", "ours"), [("string", "k", "k"), ("long", 7, 7), ("bytes", b"\xff", "/w==")]
)
async def test_avro_keys_that_are_no_records(wire, client, kind, theirs, ours):
    sent = AvroSerializer(client, json.dumps(kind))(theirs, IN)
    decoded = await wire.read("avro", sent)
    assert decoded.value == ours
    derived = await wire.formats.writer("avro", "out-value", decoded.type.json_schema)
    assert AvroDeserializer(client)(derived.write(ours), OUT) == theirs


async def test_json_schema(wire, client):
    customer = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
    client.register_schema("customer", Schema(json.dumps(customer), "JSON"))
    order = {"title": "Order", "type": "object", "properties": {"by": {"$ref": "customer.json"}}}
    schema = Schema(json.dumps(order), "JSON", [SchemaReference("customer.json", "customer", 1)])
    value = {"by": {"name": "Kim"}, "price": 19.9}
    decoded = await wire.read("json_schema", JSONSerializer(schema, client)(value, IN))
    assert decoded.value == value
    assert decoded.type.json_schema["properties"]["by"]["required"] == ["name"]
    latest = await wire.formats.latest("json_schema", "in-value")
    derived = await wire.formats.writer("json_schema", "out-value", decoded.type.json_schema)
    for writer, topic in ((latest, IN), (derived, OUT)):
        read = JSONDeserializer(None, schema_registry_client=client)
        assert read(writer.write(value), topic) == value


async def test_protobuf(wire, client):
    pool = descriptor_pool.DescriptorPool()
    for file in compile_proto({"order.proto": ORDER, "customer.proto": CUSTOMER}).file:
        pool.Add(file)
    order, line = (
        message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        for name in ("Order", "Order.Line")
    )
    theirs = order(id=2**60, by={"name": "Kim"}, at={"seconds": 1799143200}, counts={"a": 1})
    ours = {"id": 2**60, "by": {"name": "Kim"}, "at": "2027-01-05T10:00:00Z", "counts": {"a": 1}}
    for message, value in ((theirs, ours), (line(sku="A"), {"sku": "A"})):
        sent = ProtobufSerializer(type(message), client)(message, IN)
        assert (await wire.read("protobuf", sent)).value == value
    wire.registry.register("customer", CUSTOMER, "PROTOBUF")
    wire.registry.register("out-value", ORDER, "PROTOBUF", [("customer.proto", "customer", 1)])
    writer = await wire.formats.writer("protobuf", "out-value", {})
    assert ProtobufDeserializer(order, {}, client)(writer.write(ours), OUT) == theirs
