"""An Avro schema as a tree of kinds. Each leaf's `wire` is its Avro type, with no logical type."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from worker.records.wire import logical, numbers, scalars, times
from worker.records.wire.errors import UnreadableError, UnusableSchemaError
from worker.records.wire.kinds import (
    NULL,
    REQUIRED,
    Array,
    Field,
    Kind,
    Leaf,
    Map,
    Record,
    Union,
    without_null,
)
from worker.schema.plain import Json

UNITS = {3: "millis", 6: "micros", 9: "nanos"}
_PRIMITIVES = {
    "boolean": scalars.BOOLEAN,
    "int": numbers.INT32,
    "long": numbers.INT64,
    "float": numbers.FLOAT,
    "double": numbers.DOUBLE,
    "bytes": scalars.BYTES,
    "string": scalars.TEXT,
}
_LOGICAL = {
    ("string", "uuid"): scalars.UUID_TEXT,
    ("int", "date"): times.DATE,
    ("int", "time-millis"): times.time(3),
    ("long", "time-micros"): times.time(6),
    **{
        ("long", f"{prefix}timestamp-{unit}"): times.timestamp(digits, is_zoned=not prefix)
        for digits, unit in UNITS.items()
        for prefix in ("", "local-")
    },
}
_CONNECT_TYPES = {"int": "int32", "long": "int64"}
_SCALE_AND_VALUE = [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]


def tag(kind: Kind) -> str:
    """What tells the branches of a union apart."""
    if isinstance(kind, Leaf):
        return str(kind.wire["name"] if isinstance(kind.wire, dict) else kind.wire)
    if isinstance(kind, Record):
        return kind.name
    return "array" if isinstance(kind, Array) else "map"


class Parser:
    """It remembers named types, so a schema's references go through it first."""

    def __init__(self) -> None:
        self._named: dict[str, Kind] = {}
        self._defaults: dict[Field, Any] = {}  # as the schema has them, until they are converted

    def parse(self, schema: Any) -> Kind:
        kind = self._kind(schema, "")
        for field in list(self._defaults):
            with suppress(ValueError):  # no reader needs a default, so registries let bad ones pass
                self._own(field)
        return kind

    def _kind(self, schema: Any, space: str) -> Kind:
        match schema:
            case list():
                branches = [self._kind(one, space) for one in schema]
                if any(isinstance(one, Union) for one in branches):
                    raise UnusableSchemaError("a union holds a union")
                return Union(branches)
            case "null" | {"type": "null"}:
                return NULL
            case str() if schema in _PRIMITIVES:
                return replace(_PRIMITIVES[schema], wire=schema)
            case str():
                if found := self._named.get(f"{space}.{schema}") or self._named.get(schema):
                    return found
                raise UnusableSchemaError(f"the type '{schema[:200]}' is not defined")
            case {"type": "array", "items": items}:
                return Array(self._kind(items, space))
            case {"type": "map", "values": values}:
                return Map(self._kind(values, space))
            case {"type": "record" | "error" | "enum" | "fixed", "name": str(name)}:
                space = schema.get("namespace", space)
                return self._define(
                    f"{space}.{name}" if space and "." not in name else name, schema
                )
            case {"type": str(base)} if base in _PRIMITIVES:
                return replace(_logical(base, schema) or _PRIMITIVES[base], wire=base)
            case {"type": inner}:
                return self._kind(inner, space)
        raise UnusableSchemaError("a type is unknown or incomplete")

    def _define(self, name: str, schema: Json) -> Kind:
        wire = {"type": schema["type"], "name": name}
        match schema:
            case {"type": "enum", "symbols": list(symbols)} if all(type(s) is str for s in symbols):
                leaf = replace(_enum(symbols), wire=wire | {"symbols": symbols})
            case {"type": "fixed", "size": int(size)} if 0 <= size < 2**31:
                leaf = _logical("fixed", schema) or scalars.fixed(size)
                leaf = replace(leaf, wire=wire | {"size": size})
            case {"type": "record", "fields": list(fields)} if _is_any_decimal(name, schema):
                leaf = replace(numbers.ANY_DECIMAL, wire=wire | {"fields": _SCALE_AND_VALUE})
            case {"type": "record" | "error", "fields": list(fields)}:
                return self._record(name, fields)
            case _:
                raise UnusableSchemaError(f"the type '{name[:200]}' is incomplete")
        self._named[name] = leaf
        return leaf

    def _record(self, name: str, fields: list[Json]) -> Record:
        record = self._named[name] = Record(name)
        for one in fields:
            if not isinstance(one["name"], str) or one["name"] in record.fields:
                raise UnusableSchemaError(f"the fields of '{name[:200]}' need distinct names")
            field = Field(self._kind(one["type"], name.rpartition(".")[0]))
            record.fields[one["name"]] = field
            if "default" in one or without_null(field.kind)[1]:
                self._defaults[field] = one.get("default")
        return record

    def _default(self, kind: Kind, value: Any) -> Any:
        """In the form that `Fitter` gives. Raises ValueError."""
        match kind, value:
            case Union(), _:
                for branch in kind.branches:
                    try:
                        return tag(branch), self._default(branch, value)
                    except ValueError:
                        continue
            case Array(), list():
                return [self._default(kind.items, item) for item in value]
            case Map(), dict():
                return {key: self._default(kind.values, one) for key, one in value.items()}
            case Record(), dict():
                return {
                    name: self._default(one.kind, value[name]) if name in value else self._own(one)
                    for name, one in kind.fields.items()
                }
            case Leaf(), _:
                return _leaf_default(kind.wire, value)
        raise ValueError

    def _own(self, field: Field) -> Any:
        if field in self._defaults:
            field.default = self._default(field.kind, self._defaults.pop(field))
        if field.default is REQUIRED:
            raise ValueError
        return field.default


def _leaf_default(wire: Any, value: Any) -> Any:
    match wire, value:
        case ("null", None) | ("boolean", bool()) | ("string", str()):
            return value
        case "int" | "long", int() if abs(value) < 2 ** (31 if wire == "int" else 63) + (value < 0):
            return value
        case "float" | "double", _ if value is not None and not isinstance(value, dict | list):
            return float(value)
        case {"symbols": symbols}, str() if value in symbols:
            return value
        case "bytes", str():
            return value.encode("latin-1")
        case {"size": size}, str() if len(value) == size:
            return value.encode("latin-1")
        case {"fields": _}, {"scale": int(scale), "value": str(data)}:
            return {"scale": scale, "value": data.encode("latin-1")}
    raise ValueError


def _is_any_decimal(name: str, schema: Json) -> bool:
    fields = [{"name": one["name"], "type": one["type"]} for one in schema["fields"]]
    return logical.ANY_DECIMAL in (name, schema.get("connect.name")) and fields == _SCALE_AND_VALUE


def _logical(base: str, schema: Json) -> Leaf | None:
    """As Avro's specification says, a logical type that is unknown or invalid is ignored."""
    match base, schema:
        case "bytes" | "fixed", {"logicalType": "decimal", "precision": int(precision)}:
            if type(scale := schema.get("scale", 0)) is int and precision > 0:
                return numbers.decimal(
                    precision, scale, schema["size"] if base == "fixed" else None
                )
        case "fixed", {"logicalType": "uuid", "size": 16}:
            return scalars.UUID_BYTES
        case "int", {"connect.type": "int8" | "int16" as narrow}:
            return numbers.SIGNED[narrow]
    name, parameters = schema.get("connect.name"), schema.get("connect.parameters")
    own = _LOGICAL.get((base, str(schema.get("logicalType"))))
    return own or logical.named(name, _CONNECT_TYPES.get(base, base), parameters)


def _enum(symbols: list[str]) -> Leaf:
    def read(index: int) -> str:
        if 0 <= index < len(symbols):
            return symbols[index]
        raise UnreadableError("The record has an enum's index that its Avro schema does not have.")

    return scalars.enum({symbol: symbol for symbol in symbols}, read)
