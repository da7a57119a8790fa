"""Kafka Connect's JSON, in which each record carries its schema."""

from typing import Any

import msgspec
from cachetools import LRUCache

from worker.formats import strictjson
from worker.records.wire import logical, numbers, scalars
from worker.records.wire.converting import Converter
from worker.records.wire.deriving import Path, branches_at, field_kind, refusal
from worker.records.wire.errors import UnreadableError, UnusableSchemaError
from worker.records.wire.fitting import Fitter
from worker.records.wire.kinds import (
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
from worker.records.wire.plain import read_json, write_json
from worker.records.wire.typed import Decoded, Typed, Writer
from worker.schema.plain import Json

_KEPT_BYTES = 4 * 1024 * 1024  # of schemas' text; what is made of it is some ten times as large
_LEAST_BYTES = 8 * 1024  # that a schema counts as
_MOST_FIELDS = 20_000
_PRIMITIVES = {
    **numbers.SIGNED,
    **dict.fromkeys(["float", "float32"], Leaf(numbers.FLOAT.schema, numbers.FLOAT.write)),
    **dict.fromkeys(["double", "float64"], Leaf(numbers.DOUBLE.schema, numbers.DOUBLE.write)),
    "boolean": scalars.BOOLEAN,
    "string": scalars.TEXT,
    "bytes": Leaf(scalars.BYTES.schema, scalars.checked(scalars.from_base64)),
}


def _read_fraction(value: Any) -> Any:
    """Connect writes these three as text."""
    return None if value in ("NaN", "Infinity", "-Infinity") else value


class _Envelope(msgspec.Struct, forbid_unknown_fields=True):
    schema: msgspec.Raw
    payload: msgspec.Raw


_open = msgspec.json.Decoder(_Envelope).decode


class Envelopes:
    """Reads records, and keeps what it made of the latest schemas by their text."""

    def __init__(self) -> None:
        self._known: LRUCache[bytes, tuple[Typed, Convert, int]] = LRUCache(
            _KEPT_BYTES, lambda entry: entry[2]
        )

    def read(self, payload: bytes) -> Decoded:
        try:
            envelope = _open(payload.removeprefix(b"\xef\xbb\xbf"))
        except (ValueError, RecursionError):
            return Decoded(read_json(payload), None)
        if (known := self._known.get(text := bytes(envelope.schema))) is None:
            if (schema := read_json(text)) is None:
                return Decoded(read_json(bytes(envelope.payload)), None)
            if not isinstance(schema, dict) or "type" not in schema:  # a row with such columns
                return Decoded(read_json(payload), None)
            known = self._learn(text, schema)
        return Decoded(known[1](read_json(bytes(envelope.payload))), known[0])

    def _learn(self, text: bytes, schema: Json) -> tuple[Typed, Convert, int]:
        try:
            kind = _kind(schema)
        except UnusableSchemaError as error:
            raise UnreadableError(f"The record's `schema` is not Connect's: {error}.") from None
        size = min(max(len(text), _LEAST_BYTES), _KEPT_BYTES)
        known = self._known[text] = Typed(kind), Converter(_reading).whole(kind), size
        return known


def _reading(leaf: Leaf) -> Convert | None:
    return _read_fraction if leaf.schema.get("format") in ("float", "double") else leaf.read


def _kind(schema: Any) -> Kind:
    kind = _present_kind(schema)
    return nullable(kind) if schema.get("optional") is True else kind


def _present_kind(schema: Any) -> Kind:
    match schema:
        case {"type": "struct", "name": logical.ANY_DECIMAL}:
            return logical.ANY_DECIMAL_IN_JSON
        case {"type": "struct", "fields": list(fields)}:
            return Record(fields=dict(map(_field, fields)))
        case {"type": "array", "items": items}:
            return Array(_kind(items))
        case {"type": "map", "keys": keys, "values": values}:
            key = _present_kind(keys)
            as_pairs = key if isinstance(key, Leaf) else scalars.TEXT
            return Map(_kind(values), None if keys["type"] == "string" else as_pairs)
        case {"type": str(base)} if base in _PRIMITIVES:
            leaf = logical.named(schema.get("name"), base, schema.get("parameters"))
            return logical.in_json(leaf) if leaf else _PRIMITIVES[base]
    raise UnusableSchemaError("a type is unknown or incomplete")


def _field(schema: Any) -> tuple[str, Field]:
    match schema:
        case {"field": str(name)}:
            return name, Field(_kind(schema), None if schema.get("optional") is True else REQUIRED)
    raise UnusableSchemaError("a field has no name")


def writer(wanted: Kind) -> Writer:
    schema = _Deriving().schema(wanted, (), ())
    kind = _kind(schema)
    fit = Fitter().of(kind)
    start = b'{"schema":%b,"payload":' % strictjson.encode(schema)
    return Writer(kind, lambda value: b"%b%b}" % (start, write_json(fit(value))), is_ours=True)


class _Deriving:
    def __init__(self) -> None:
        self._left = _MOST_FIELDS

    def schema(self, kind: Kind, at: Path, above: tuple[Kind, ...]) -> Json:
        self._left -= 1
        if self._left < 0:
            raise refusal((), f"has more than {_MOST_FIELDS:,} fields")
        others, has_null = branches_at(kind, at)
        schemas = [self._present(one, at, above) for one in others]
        if not schemas:
            raise refusal(at, "is always null: give it a type")
        if any(one != schemas[0] for one in schemas):
            raise refusal(at, "has several types, and Connect has no unions")
        return schemas[0] | {"optional": has_null}

    def _present(self, kind: Kind, at: Path, above: tuple[Kind, ...]) -> Json:
        if isinstance(kind, Array):
            return {"type": "array", "items": self.schema(kind.items, (*at, "*"), above)}
        if isinstance(kind, Map):
            keys = {"type": "string", "optional": False}
            values = self.schema(kind.values, (*at, "*"), above)
            return {"type": "map", "keys": keys, "values": values}
        if isinstance(kind, Record):
            if kind in above:
                raise refusal(at, "holds itself, which Connect's schemas cannot say")
            fields = [
                {"field": name} | self.schema(field_kind(one), (*at, name), (*above, kind))
                for name, one in kind.fields.items()
            ]
            return {"type": "struct", "fields": fields}
        assert isinstance(kind, Leaf)
        return logical.connect_type(kind.schema)
