"""The logical types of Kafka Connect and Debezium, which go by the same names in every format."""

from dataclasses import replace
from typing import Any

from worker.records.wire import numbers, scalars, times
from worker.records.wire.errors import UnusableSchemaError
from worker.records.wire.kinds import Leaf
from worker.schema.plain import Json

CONNECT = "org.apache.kafka.connect.data."
DEBEZIUM_TIME = "io.debezium.time."
DECIMAL = f"{CONNECT}Decimal"
ANY_DECIMAL = "io.debezium.data.VariableScaleDecimal"
PRECISION = "connect.decimal.precision"
# Connect has one Timestamp, which sinks store with no zone. This parameter says that it had none.
_LOCAL = {"zone": "none"}
_UNAVAILABLE = "__debezium_unavailable_value"
_PREFIXES = {3: "", 6: "Micro", 9: "Nano"}

# By name: Connect's type that carries it, and its leaf.
_NAMED: dict[str, tuple[str, Leaf]] = {
    f"{CONNECT}Date": ("int32", times.DATE),
    f"{CONNECT}Time": ("int32", times.time(3)),
    f"{CONNECT}Timestamp": ("int64", times.timestamp(3, is_zoned=True)),
    f"{DEBEZIUM_TIME}Date": ("int32", times.DATE),
    "io.debezium.data.Uuid": ("string", scalars.UUID_TEXT),
}
for _digits, _prefix in _PREFIXES.items():
    _time, _stamp = times.time(_digits, is_span=True), times.timestamp(_digits, is_zoned=False)
    _NAMED[f"{DEBEZIUM_TIME}{_prefix}Time"] = ("int64" if _prefix else "int32", _time)
    _NAMED[f"{DEBEZIUM_TIME}{_prefix}Timestamp"] = ("int64", _stamp)
# These need no conversion, but keep their names, by which a sink chooses the column's type.
for _name, _base in {
    **dict.fromkeys(["data.Json", "data.Xml", "data.Ltree"], "string"),
    **dict.fromkeys(["time.ZonedTime", "time.Interval"], "string"),
    **dict.fromkeys(["time.IsoDate", "time.IsoTime", "time.IsoTimestamp"], "string"),
    **dict.fromkeys(["time.MicroDuration", "time.NanoDuration"], "int64"),
    "time.Year": "int32",
    "time.ZonedTimestamp": "string",
}.items():
    _plain = numbers.SIGNED.get(_base, scalars.TEXT)
    _plain = times.timestamp_text(is_zoned=True) if _name == "time.ZonedTimestamp" else _plain
    _kept = replace(_plain, schema=_plain.schema | {"connect.name": f"io.debezium.{_name}"})
    _NAMED[f"io.debezium.{_name}"] = (_base, _kept)


def named(name: Any, base: str, parameters: Any) -> Leaf | None:
    """None for a name that is unknown, or that does not go with Connect's type `base`."""
    parameters = parameters if isinstance(parameters, dict) else {}
    if name == DECIMAL and base == "bytes":
        try:
            precision, scale = int(parameters.get(PRECISION, 0)), int(parameters["scale"])
        except (KeyError, TypeError, ValueError):
            raise UnusableSchemaError("a Decimal has no whole number as its scale") from None
        return numbers.decimal(precision or None, scale)
    if name == f"{CONNECT}Timestamp" and parameters.get("zone") == _LOCAL["zone"]:
        name = f"{DEBEZIUM_TIME}Timestamp"
    carrier, leaf = _NAMED.get(str(name), ("", None))
    return leaf if carrier == base else None


def in_json(leaf: Leaf) -> Leaf:
    """A named leaf for JSON, where bytes are base64 and anything may stand in a value's place."""
    if (read := leaf.read) is None:
        return leaf
    if leaf.schema["format"] != "decimal":
        return replace(leaf, read=lambda n: read(n) if type(n) is int and abs(n) <= 2**63 else n)

    def read_decimal(value: Any) -> Any:
        """With `decimal.format=NUMERIC`, it is a number already."""
        is_bytes = isinstance(value, str) and value != _UNAVAILABLE
        return read(scalars.read_base64(value)) if is_bytes else value

    return Leaf(leaf.schema, lambda value: scalars.to_base64(leaf.write(value)), read_decimal)


def _read_any_decimal(parts: Any) -> Any:
    match parts:
        case {"scale": int(scale), "value": str(text)}:
            return numbers.scaled(scalars.read_base64(text), scale)
    return parts


def _write_any_decimal(value: Any) -> Json:
    parts = numbers.ANY_DECIMAL.write(value)
    return {"scale": parts["scale"], "value": scalars.to_base64(parts["value"])}


ANY_DECIMAL_IN_JSON = Leaf(numbers.ANY_DECIMAL.schema, _write_any_decimal, _read_any_decimal)


def second_digits(schema: Json) -> int:
    """Milliseconds unless it asks for more, since every sink knows those."""
    asked = schema.get("precision", 3)
    return 3 if asked <= 3 else 6 if asked <= 6 else 9


def connect_type(schema: Json) -> Json:
    """Connect's schema for a leaf's. Debezium's names serve where Connect's lose digits."""
    kind, format = schema["type"], schema.get("format")
    if (name := schema.get("connect.name")) in _NAMED:
        return _logical(name)
    if format == "decimal" and "scale" in schema:
        given = {"scale": schema["scale"], PRECISION: schema.get("precision")}
        parameters = {key: str(value) for key, value in given.items() if value is not None}
        return {"type": "bytes", "name": DECIMAL, "version": 1, "parameters": parameters}
    if format == "decimal":
        fields = [{"field": "scale", "type": "int32"}, {"field": "value", "type": "bytes"}]
        fields_needed = [one | {"optional": False} for one in fields]
        return {"type": "struct", "name": ANY_DECIMAL, "version": 1, "fields": fields_needed}
    if kind == "integer":
        return {"type": schema.get("connect.type") or format or "int64"}
    if kind == "number":
        return {"type": format or "double"}
    if kind == "boolean" or not format:
        return {"type": "bytes" if "contentEncoding" in schema else kind}
    if format in ("date", "uuid"):
        return _logical(f"{CONNECT}Date" if format == "date" else "io.debezium.data.Uuid")
    stem = "Time" if format == "time" else "Timestamp"
    if prefix := _PREFIXES[second_digits(schema)]:
        return _logical(f"{DEBEZIUM_TIME}{'Zoned' if format == 'date-time' else prefix}{stem}")
    return _logical(CONNECT + stem) | ({"parameters": _LOCAL} if "local" in format else {})


def _logical(name: str) -> Json:
    return {"type": _NAMED[name][0], "name": name, "version": 1}
