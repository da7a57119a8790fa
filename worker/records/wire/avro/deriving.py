"""The Avro schema for a JSON Schema. The same one always gives the same text."""

import re
from typing import Any

from worker.records.wire import logical
from worker.records.wire.avro.parsing import UNITS
from worker.records.wire.deriving import Path, branches_at, field_kind, refusal
from worker.records.wire.kinds import Array, Kind, Leaf, Map, Record, without_null
from worker.schema.plain import Json

_MARK = "intent_worker"  # the namespace of records, and an attribute where there is no record
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_TYPES = {"int8": "int", "int16": "int", "int32": "int", "int64": "long"}
_ANY_PRECISION = 64  # what Confluent's converter says where Connect's Decimal has none


def derive(kind: Kind, subject: str) -> Any:
    name = re.sub(r"[^A-Za-z0-9_]|^(?=\d)", "_", subject)
    schema = _Deriving(name if "_" in name else f"{name}_value").schema(kind, ())
    branches = schema if isinstance(schema, list) else [schema]
    last = branches[-1] if isinstance(branches[-1], dict) else {"type": branches[-1]}
    marked = last if last.get("namespace") == _MARK else last | {_MARK: True}
    return [*branches[:-1], marked] if isinstance(schema, list) else marked


def is_derived(schema: Any) -> bool:
    return any(
        isinstance(one, dict) and (one.get("namespace") == _MARK or _MARK in one)
        for one in (schema if isinstance(schema, list) else [schema])
    )


class _Deriving:
    def __init__(self, name: str) -> None:
        self._name = name
        self._records: dict[Record, str] = {}
        self._has_any_decimal = False

    def schema(self, kind: Kind, at: Path) -> Any:
        others, has_null = branches_at(kind, at)
        by_tag: dict[str, Any] = {"null": "null"} if has_null else {}
        for one in others:
            schema = self._present(one, at)
            tag = schema if isinstance(schema, str) else schema.get("name", schema["type"])
            if by_tag.setdefault(tag, schema) != schema:
                if tag != "string":
                    raise refusal(at, f"has two types that are both `{tag}` in Avro")
                by_tag[tag] = tag
        branches = list(by_tag.values())
        return branches[0] if len(branches) == 1 else branches

    def _present(self, kind: Kind, at: Path) -> Any:
        if isinstance(kind, Array):
            return {"type": "array", "items": self.schema(kind.items, (*at, "*"))}
        if isinstance(kind, Map):
            return {"type": "map", "values": self.schema(kind.values, (*at, "*"))}
        if isinstance(kind, Record):
            return self._records.get(kind) or self._record(kind, at)
        assert isinstance(kind, Leaf)
        if "scale" not in kind.schema and kind.schema.get("format") == "decimal":
            return self._any_decimal()
        return _leaf(kind.schema)

    def _record(self, record: Record, at: Path) -> Json:
        """It is named for its place, so that it keeps its name when fields are added."""
        name = "_".join([self._name, *(step for step in at if step != "*")])
        while name in self._records.values():
            name += "_"
        self._records[record] = name
        fields = []
        for key, field in record.fields.items():
            if not _NAME.fullmatch(key):
                raise refusal((*at, key), "is no name in Avro: use only A to Z, digits and _")
            kind = field_kind(field)
            default = {"default": None} if without_null(kind)[1] else {}
            fields.append({"name": key, "type": self.schema(kind, (*at, key)), **default})
        return {"type": "record", "name": name, "namespace": _MARK, "fields": fields}

    def _any_decimal(self) -> Any:
        """Avro's decimal has one scale for all values, so this is Debezium's."""
        if self._has_any_decimal:
            return logical.ANY_DECIMAL
        self._has_any_decimal = True
        fields = [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}]
        name = logical.ANY_DECIMAL
        return {"type": "record", "name": name, "fields": fields, "connect.name": name}


def _leaf(schema: Json) -> Any:
    """With Avro's logical type, and with Connect's name for the converters that go by that."""
    format, digits = schema.get("format"), logical.second_digits(schema)
    own: Json = {}
    if format == "decimal":
        scale = schema["scale"]
        own = {"precision": schema.get("precision", max(_ANY_PRECISION, scale)), "scale": scale}
        if scale < 0:  # as Oracle's NUMBER may have, and Avro's decimal may not
            own = {"precision": own["precision"] - scale, "scale": 0}
        own["precision"] = max(own["precision"], scale)
        schema, own = schema | own, {"logicalType": "decimal", **own}
    elif format in ("date", "uuid"):
        own = {"logicalType": format}
    elif format == "time" and digits < 9:
        own = {"logicalType": f"time-{UNITS[digits]}"}
    elif format in ("date-time", "local-date-time") and "connect.name" not in schema:
        own = {"logicalType": f"{format.removesuffix('date-time')}timestamp-{UNITS[digits]}"}
        if digits > 3:  # Debezium's zoned type is text, and these are counts
            schema = schema | {"format": "local-date-time"}
    connect = logical.connect_type(schema)
    base = _TYPES.get(connect["type"], connect["type"])
    own |= {f"connect.{key}": value for key, value in connect.items() if key != "type"}
    own |= {"connect.type": connect["type"]} if connect["type"] in ("int8", "int16") else {}
    return {"type": base, **own} if own else base
