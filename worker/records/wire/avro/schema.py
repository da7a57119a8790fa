"""An Avro schema from a registry, to read or to write with."""

from io import BytesIO
from typing import Any

import fastavro

from worker.formats import strictjson
from worker.records.wire.avro.deriving import is_derived
from worker.records.wire.avro.parsing import Parser, tag
from worker.records.wire.avro.reading import AvroReader, as_parsed
from worker.records.wire.fitting import Fitter
from worker.records.wire.kinds import Array, Kind, Leaf, Map, Record, Union, unchanged
from worker.records.wire.registry import Source
from worker.records.wire.typed import HEADER_BYTES, Decoded, Reader, Typed, Writer, header

_DEEPEST_SCHEMA = 300  # a record in a union in a record takes four levels of JSON


class AvroSchema:
    def __init__(self, source: Source) -> None:
        parser, seen = Parser(), {source}

        def parse(one: Source) -> tuple[Any, Kind]:
            for referred in one.references.values():
                if referred not in seen:
                    seen.add(referred)
                    parse(referred)
            document = strictjson.loads(one.text, _DEEPEST_SCHEMA)
            return document, parser.parse(document)

        document, self._kind = parse(source)
        self._is_ours = is_derived(document)

    def reader(self) -> Reader:
        if bare := self._bare_bytes():
            typed, read = Typed(bare), bare.read or unchanged
            return lambda payload: Decoded(read(payload[HEADER_BYTES:]), typed)
        return AvroReader(self._kind).read

    def writer(self, schema_id: int) -> Writer:
        start, fit = header(schema_id), Fitter(tag).of(self._kind)
        if self._bare_bytes():
            return Writer(self._kind, lambda value: start + fit(value), is_ours=self._is_ours)
        schema = as_parsed(_wire(self._kind, {}))

        def encode(value: Any) -> bytes:
            stream = BytesIO()
            stream.write(start)
            fastavro.schemaless_writer(stream, schema, {"value": fit(value)})
            return stream.getvalue()

        return Writer(self._kind, encode, is_ours=self._is_ours)

    def _bare_bytes(self) -> Leaf | None:
        """Where the whole schema is `bytes`, Confluent's serializers write no length."""
        return self._kind if isinstance(self._kind, Leaf) and self._kind.wire == "bytes" else None


def _wire(kind: Kind, records: dict[Record, Any]) -> Any:
    """The schema without logical types, since the values come converted."""
    if isinstance(kind, Leaf):
        return kind.wire
    if isinstance(kind, Union):
        return [_wire(one, records) for one in kind.branches]
    if isinstance(kind, Array):
        return {"type": "array", "items": _wire(kind.items, records)}
    if isinstance(kind, Map):
        return {"type": "map", "values": _wire(kind.values, records)}
    if kind not in records:
        records[kind] = {"type": "record", "name": kind.name}
        records[kind]["fields"] = [
            {"name": name, "type": _wire(one.kind, records)} for name, one in kind.fields.items()
        ]
    return records[kind]
