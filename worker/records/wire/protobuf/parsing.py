"""Protobuf's descriptors as a tree of kinds. A field that can be unset is a union with null."""

from dataclasses import replace
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import FieldDescriptor

from worker.formats import strictjson
from worker.records.wire import numbers, scalars
from worker.records.wire.errors import MisfitError, UnreadableError, must_be
from worker.records.wire.kinds import (
    OMITTED,
    REQUIRED,
    Array,
    Convert,
    Field,
    Kind,
    Leaf,
    Map,
    Record,
    nullable,
)
from worker.records.wire.protobuf import well_known

DYNAMIC = "dynamic"  # as `wire`: a Struct, a ListValue or a Value, which hold any JSON data
_SCALARS = {
    getattr(FieldDescriptor, f"TYPE_{name}"): leaf
    for names, leaf in {
        "DOUBLE": numbers.DOUBLE,
        "FLOAT": numbers.FLOAT,
        "INT32 SINT32 SFIXED32": numbers.INT32,
        "INT64 SINT64 SFIXED64": numbers.INT64,
        "UINT32 FIXED32": numbers.UINT32,
        "UINT64 FIXED64": numbers.UINT64,
        "BOOL": scalars.BOOLEAN,
        "STRING": scalars.TEXT,
        "BYTES": scalars.BYTES,
    }.items()
    for name in names.split()
}


class Parser:
    def __init__(self) -> None:
        self._records: dict[str, Record] = {}

    def record(self, message: Any) -> Record:
        if message.full_name not in self._records:
            record = Record(message.full_name, build=_builder(message))
            self._records[message.full_name] = record
            for field in message.fields:
                default = REQUIRED if field.is_required else OMITTED
                record.fields[field.name] = Field(self._field(field), default)
        return self._records[message.full_name]

    def _field(self, field: Any) -> Kind:
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = (field.message_type.fields_by_number[number] for number in (1, 2))
            return Map(self._single(value), _key(key))
        kind = self._single(field)
        if field.is_repeated:
            return Array(kind)
        return nullable(kind) if field.has_presence and not field.is_required else kind

    def _single(self, field: Any) -> Kind:
        if field.enum_type:
            # A number that the schema has no name for stays a number, as in Protobuf's own JSON.
            names = {one.number: one.name for one in reversed(field.enum_type.values)}
            symbols = {one.name: one.number for one in field.enum_type.values}
            return scalars.enum(symbols, lambda number: names.get(number, number))
        if (message := field.message_type) is None:
            return _scalar(field)
        make = message_factory.GetMessageClass(message)
        if message.file.name == "google/protobuf/wrappers.proto":
            return well_known.wrapper(_scalar(message.fields[0]), make)
        if message.file.name == "google/protobuf/struct.proto":
            return _dynamic(message)
        return well_known.leaf_of(field, make) or self.record(message)


def _scalar(field: Any) -> Leaf:
    leaf = _SCALARS[field.type]
    return replace(leaf, read=_read_text) if leaf is scalars.TEXT else leaf


def _read_text(text: Any) -> Any:
    """Outside proto3, the library hands out bytes for such a string."""
    if isinstance(text, bytes):
        raise UnreadableError("The record has a Protobuf string that is not UTF-8.")
    return text


def _key(field: Any) -> Leaf:
    leaf = _scalar(field)
    if field.type == FieldDescriptor.TYPE_STRING:
        return leaf

    def write(text: Any) -> Any:
        try:
            if strictjson.dumps(key := leaf.write(strictjson.loads(text))) == text:
                return key
        except (strictjson.JsonError, MisfitError, TypeError):
            pass
        raise MisfitError(f"must have a key that is the text of a Protobuf {leaf.schema['type']}")

    return Leaf(scalars.TEXT.schema, write, strictjson.dumps)


def _dynamic(message: Any) -> Leaf:
    make = message_factory.GetMessageClass(message.file.message_types_by_name["Value"])
    if message.name == "Value":
        return Leaf({}, lambda value: well_known.fill_value(make(), value), wire=DYNAMIC)
    is_struct = message.name == "Struct"

    def write(value: Any) -> Any:
        if not isinstance(value, dict if is_struct else list):
            raise must_be("an object" if is_struct else "a list")
        filled = well_known.fill_value(make(), value)
        return filled.struct_value if is_struct else filled.list_value

    return Leaf({"type": "object" if is_struct else "array"}, write, wire=DYNAMIC)


def _builder(message: Any) -> Convert:
    make = message_factory.GetMessageClass(message)
    choices = [[one.name for one in of.fields] for of in message.oneofs if len(of.fields) > 1]

    def build(fields: dict[str, Any]) -> Any:
        for names in choices:
            given = [name for name in names if fields.get(name) is not None]
            if len(given) > 1:  # the library would keep the last
                raise MisfitError(f"must be null beside `{given[0]}`: they are a oneof", given[1])
        return make(**fields)

    return build
