"""A registry and the worker's formats together, for tests of records with schemas."""

import io
import json

import fastavro
import pytest

from tests.harness.registry import StandInRegistry
from worker.records.wire.errors import SchemaNeededError
from worker.records.wire.formats import Formats
from worker.records.wire.settings import RegistrySettings

KINDS = {"avro": "AVRO", "protobuf": "PROTOBUF", "json_schema": "JSON"}


def record(name="Row", /, **fields):
    fields = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def avro_bytes(schema, datum):
    stream = io.BytesIO()
    fastavro.schemaless_writer(stream, schema, datum)
    return stream.getvalue()


def envelope(schema, payload):
    return json.dumps({"schema": schema, "payload": payload}).encode()


def framed(schema_id, body=b""):
    return schema_id.to_bytes(5) + body


class Wire:
    def __init__(self, registry):
        self.registry = registry
        self.formats = Formats(RegistrySettings(url=registry.url))

    async def read(self, format, payload):
        try:
            return self.formats.read(format, payload)
        except SchemaNeededError as needed:
            await self.formats.load(needed.schema_id)
        return self.formats.read(format, payload)

    async def read_as(self, format, schema, body, references=()):
        """`body` is what follows the schema's id."""
        schema_id = self.registry.register("in", schema, KINDS[format], references)
        return await self.read(format, framed(schema_id, body))

    async def foreign(self, format, schema, references=()):
        """A writer for a schema that somebody else registered."""
        self.registry.register("out", schema, KINDS[format], references)
        return await self.formats.latest(format, "out")

    async def there_and_back(self, format, writer, value):
        return (await self.read(format, writer.write(value))).value


@pytest.fixture
def registry():
    with StandInRegistry() as server:
        yield server


@pytest.fixture
async def wire(registry):
    both = Wire(registry)
    yield both
    await both.formats.close()
