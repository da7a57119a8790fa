import json

import pytest

from worker.records.wire.errors import CannotHoldError, RegistryError, UnreadableError

DAY = {"type": "integer", "title": "io.debezium.time.Date", "connect.type": "int32"}
PRICE = {
    "type": "number",
    "title": "org.apache.kafka.connect.data.Decimal",
    "connect.type": "bytes",
    "connect.parameters": {"scale": "2"},
}
ROW = {"properties": {"day": {"oneOf": [{"type": "null"}, DAY]}, "price": PRICE}}


async def test_reading_does_not_validate(wire):
    assert (await wire.read_as("json_schema", ROW, b'{"day": "soon"}')).value == {"day": "soon"}
    with pytest.raises(UnreadableError, match="not valid JSON"):
        await wire.read_as("json_schema", ROW, b"{")


async def test_the_types_of_connect_are_converted_both_ways(wire):
    raw, natural = {"day": 20823, "price": 19.99}, {"day": "2027-01-05", "price": 19.99}
    assert (await wire.read_as("json_schema", ROW, json.dumps(raw).encode())).value == natural
    writer = await wire.foreign("json_schema", ROW)
    assert json.loads(writer.write(natural)[5:]) == raw
    with pytest.raises(CannotHoldError, match="`price` must be a number with at most 2 digits"):
        writer.write({"price": 0.001})


@pytest.mark.parametrize("base", [{}, {"$id": "https://shop.example/schemas/order.json"}])
async def test_references_are_followed_through_the_registry(wire, base):
    parts = {"definitions": {"day": DAY, "name": {"type": "string", "maxLength": 3}}}
    wire.registry.register("parts", parts, "JSON")
    customer = {
        "properties": {k: {"$ref": f"parts.json#/definitions/{k}"} for k in ("day", "name")}
    }
    wire.registry.register("customer", customer, "JSON", [("parts.json", "parts", 1)])
    order = base | {"properties": {"by": {"$ref": "people/customer.json"}, "next": {"$ref": "#"}}}
    writer = await wire.foreign("json_schema", order, [("people/customer.json", "customer", 1)])
    value = {"by": {"day": "2027-01-05", "name": "Kim"}, "next": {"by": {"day": "1970-01-01"}}}
    decoded = await wire.read("json_schema", writer.write(value))
    assert decoded.value == value
    found = decoded.type.json_schema["properties"]
    assert found["by"]["properties"]["day"] == {"type": "string", "format": "date"}
    assert found["next"] == {}
    with pytest.raises(CannotHoldError, match=r"`by.name` must meet the schema's `maxLength`: 3"):
        writer.write({"by": {"name": "Dana"}})


async def test_a_reference_to_an_address_is_never_fetched(wire):
    schema = {"properties": {"a": {"$ref": f"{wire.registry.url}/elsewhere"}}}
    assert (await wire.read_as("json_schema", schema, b'{"a": 1}')).value == {"a": 1}
    with pytest.raises(RegistryError, match="cannot be used"):
        await wire.foreign("json_schema", schema)
    assert ("GET", "/elsewhere") not in wire.registry.requests
