"""Messages that stand for one value, such as a timestamp, as leaves."""

import re
from datetime import date
from typing import Any

from google.protobuf import message_factory

from worker.formats.strictjson import JsonError, loads
from worker.records.wire import numbers, times
from worker.records.wire.errors import MisfitError, UnreadableError, must_be
from worker.records.wire.kinds import Convert, Leaf, unchanged
from worker.schema.plain import Json

_NANOS = 10**9
_DURATION = re.compile(r"(-?)(\d{1,12})(?:\.(\d{1,9}))?s", re.ASCII)
_PARTIAL_DATE = re.compile(r"(\d{4})-(0\d|1[0-2])-([0-2]\d|3[01])", re.ASCII)
_INSTANT, _CLOCK = times.timestamp(9, is_zoned=True, bits=128), times.time(9)
_SECONDS = range(-62_135_596_800, 253_402_300_800)  # the years 1 to 9999


def wrapper(inner: Leaf, make: Any) -> Leaf:
    read = inner.read or unchanged
    return Leaf(inner.schema, lambda v: make(value=inner.write(v)), lambda m: read(m.value))


def leaf_of(field: Any, make: Any) -> Leaf | None:
    """For a field of such a message, whose class is `make`. None for any other."""
    if (name := make.DESCRIPTOR.full_name) == "confluent.type.Decimal":
        return _confluent_decimal(_parameters(field), make)
    if name not in _KNOWN:
        return None
    schema, to_fields, read = _KNOWN[name]
    return Leaf(schema, lambda value: make(**to_fields(value)), read)


def _write_timestamp(value: Any) -> dict[str, int]:
    seconds, nanos = divmod(_INSTANT.write(value), _NANOS)
    if seconds not in _SECONDS:
        raise must_be("a timestamp in the years 1 to 9999")
    return {"seconds": seconds, "nanos": nanos}


def _read_timestamp(message: Any) -> Any:
    return (_INSTANT.read or unchanged)(message.seconds * _NANOS + message.nanos)


def _write_duration(value: Any) -> dict[str, int]:
    if not isinstance(value, str) or not (found := _DURATION.fullmatch(value)):
        raise must_be("a duration in seconds, such as 1.5s")
    sign, seconds, part = found.groups("")
    return {"seconds": int(sign + seconds), "nanos": int(sign + part.ljust(9, "0"))}


def _read_duration(message: Any) -> str:
    total = message.seconds * _NANOS + message.nanos
    seconds, nanos = divmod(abs(total), _NANOS)
    return f"{'-' * (total < 0)}{seconds}{times.fraction_text(nanos, 9)}s"


def _write_date(value: Any) -> dict[str, int]:
    """A part that is zero is not given, as the year of a birthday."""
    try:
        if isinstance(value, str) and (found := _PARTIAL_DATE.fullmatch(value)):
            year, month, day = map(int, found.groups())
            date(year or 2000, month or 1, day or 1)
            return {"year": year, "month": month, "day": day}
    except ValueError:
        pass
    raise must_be("a date, such as 2027-01-05")


def _read_date(message: Any) -> str:
    return f"{message.year:04}-{message.month:02}-{message.day:02}"


def _write_time(value: Any) -> dict[str, int]:
    seconds, nanos = divmod(_CLOCK.write(value), _NANOS)
    clock = {"hours": seconds // 3600, "minutes": seconds // 60 % 60, "seconds": seconds % 60}
    return clock | {"nanos": nanos}


def _read_time(message: Any) -> Any:
    seconds = message.hours * 3600 + message.minutes * 60 + message.seconds
    return (_CLOCK.read or unchanged)(seconds * _NANOS + message.nanos)


def _write_decimal_text(value: Any) -> dict[str, str]:
    if (number := numbers.as_decimal(value)) is None:
        raise must_be("a number")
    return {"value": str(number)}


def _read_decimal_text(message: Any) -> Any:
    """Google's decimal may have a plus, leading zeros or a bare point, unlike JSON's number."""
    found = re.fullmatch(r"(?a)\+?(-?)(\d*)(?:\.(\d*))?([eE][-+]?\d{1,9})?", message.value)
    try:
        if found:
            sign, whole, part, exponent = found.groups("")
            return loads(f"{sign}{whole.lstrip('0') or 0}{part and '.'}{part}{exponent}")
    except JsonError:
        pass
    raise UnreadableError("The record has a decimal that is no number, or is out of range.")


_KNOWN: dict[str, tuple[Json, Convert, Convert]] = {
    "google.protobuf.Timestamp": (_INSTANT.schema, _write_timestamp, _read_timestamp),
    "google.protobuf.Duration": ({"type": "string"}, _write_duration, _read_duration),
    "google.type.Date": (times.DATE.schema, _write_date, _read_date),
    "google.type.TimeOfDay": (_CLOCK.schema, _write_time, _read_time),
    "google.type.Decimal": (numbers.ANY_DECIMAL.schema, _write_decimal_text, _read_decimal_text),
}


def _confluent_decimal(parameters: dict[str, str], make: Any) -> Leaf:
    def read(message: Any) -> Any:
        return numbers.scaled(message.value, message.scale)

    if "scale" not in parameters:
        free = numbers.ANY_DECIMAL
        return Leaf(free.schema, lambda value: make(**free.write(value)), read)
    precision, scale = int(parameters.get("precision", 0)), int(parameters["scale"])
    fixed = numbers.decimal(precision or None, scale)
    return Leaf(
        fixed.schema, lambda v: make(value=fixed.write(v), precision=precision, scale=scale), read
    )


def _parameters(field: Any) -> dict[str, str]:
    """What Confluent's converter says of a field, in an option that only the field's pool knows."""
    try:
        meta = field.file.pool.FindExtensionByName("confluent.field_meta")
    except KeyError:
        return {}
    message_factory.GetMessageClass(meta.message_type)
    options = message_factory.GetMessageClass(meta.containing_type)
    return dict(options.FromString(field.GetOptions().SerializeToString()).Extensions[meta].params)


def fill_value(message: Any, value: Any) -> Any:
    """Puts any JSON data into a google.protobuf.Value."""
    if isinstance(value, dict):
        message.struct_value.SetInParent()
        try:
            for key, member in value.items():
                fill_value(message.struct_value.fields[key], member)
        except MisfitError as misfit:
            raise misfit.under("*") from None
    elif isinstance(value, list):
        message.list_value.SetInParent()
        for item in value:
            fill_value(message.list_value.values.add(), item)
    elif value is None:
        message.null_value = 0
    elif isinstance(value, bool):
        message.bool_value = value
    elif isinstance(value, str):
        message.string_value = value
    else:
        message.number_value = numbers.DOUBLE.write(value)
    return message
