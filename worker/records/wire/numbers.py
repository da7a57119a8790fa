"""Numbers to the person's form and back. A number is written only if it reads back the same."""

import math
import struct
from decimal import Decimal
from typing import Any

from worker.formats.strictjson import MAX_DIGITS, JsonError, read_fraction
from worker.records.wire.errors import UnreadableError, UnusableSchemaError, must_be
from worker.records.wire.kinds import Leaf
from worker.schema.plain import Json

Number = int | float | Decimal
_MOST_BYTES = 1600  # they make fewer than MAX_DIGITS digits
_MOST_ZEROS = 40  # that are spelled out after an integer's digits
_LARGEST = 10**MAX_DIGITS
_FLOAT32 = struct.Struct("<f")


def as_decimal(value: Any) -> Decimal | None:
    """None for what is no finite number, or has so many digits that arithmetic would stall."""
    if isinstance(value, float):
        value = Decimal(repr(value))
    elif isinstance(value, int) and not isinstance(value, bool) and abs(value) < _LARGEST:
        return Decimal(value)
    if isinstance(value, Decimal) and value.is_finite() and abs(value.adjusted()) < MAX_DIGITS:
        return value
    return None


def integer(low: int, high: int, schema: Json, wanted: str = "") -> Leaf:
    wanted = wanted or f"a whole number from {low:,} to {high:,}"

    def write(value: Any) -> int:
        if type(value) is not int:
            number = as_decimal(value)
            if number is None or (value := int(number)) != number:
                raise must_be(wanted)
        if low <= value <= high:
            return value  # type: ignore[no-any-return]
        raise must_be(wanted)

    return Leaf({"type": "integer", **schema}, write)


def _signed(bits: int, schema: Json) -> Leaf:
    return integer(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, schema)


INT8 = _signed(8, {"format": "int32", "connect.type": "int8"})
INT16 = _signed(16, {"format": "int32", "connect.type": "int16"})
INT32 = _signed(32, {"format": "int32"})
INT64 = _signed(64, {"format": "int64"})
UINT32 = integer(0, 2**32 - 1, {"format": "int64"})
UINT64 = integer(0, 2**64 - 1, {"format": "decimal", "precision": 20, "scale": 0})
INTEGER = integer(-_LARGEST, _LARGEST, {}, "a whole number")
SIGNED = {"int8": INT8, "int16": INT16, "int32": INT32, "int64": INT64}


def _read_double(number: float) -> float | None:
    """JSON has no NaN or infinity. Unlike a refusal, null lets the rest of the row be used."""
    return number if math.isfinite(number) else None


def _write_double(value: Any) -> float:
    if type(value) is float and math.isfinite(value):
        return value
    if (number := as_decimal(value)) is not None:
        near = float(number)
        if Decimal(repr(near)) == number or Decimal(near) == number:
            return near
    raise must_be("a number that a double holds without rounding (15 digits always fit)")


def _read_float(number: float) -> float | None:
    """The shortest decimal that is this float32."""
    if not math.isfinite(number):
        return None
    for digits in range(6 if abs(number) > 1e-37 else 1, 9):
        near = float(f"{number:.{digits}g}")
        if _as_float32(near) == number:
            return near
    return float(f"{number:.9g}")


def _as_float32(number: float) -> float:
    try:
        return _FLOAT32.unpack(_FLOAT32.pack(number))[0]  # type: ignore[no-any-return]
    except OverflowError:
        return math.inf


def _write_float(value: Any) -> float:
    if (number := as_decimal(value)) is not None:
        stored = _as_float32(near := float(number))
        shown = _read_float(stored)
        if shown is not None and number in (Decimal(repr(shown)), Decimal(repr(stored))):
            return near
        if Decimal(stored) == number:
            return near
    raise must_be("a number that a float holds without rounding (6 digits always fit)")


DOUBLE = Leaf({"type": "number", "format": "double"}, _write_double, _read_double)
FLOAT = Leaf({"type": "number", "format": "float"}, _write_float, _read_float)


def scaled(data: bytes, scale: int) -> Number:
    """The number whose digits are `data`, in two's complement, with `scale` after the point."""
    if len(data) <= _MOST_BYTES:
        digits = int.from_bytes(data, signed=True)
        if -_MOST_ZEROS <= scale <= 0:
            return digits * 10**-scale  # type: ignore[no-any-return]
        try:
            return read_fraction(f"{digits}e{-scale}")
        except (JsonError, ArithmeticError):
            pass
    raise UnreadableError("The record has a decimal that is out of range.")


def _digits(number: Decimal, scale: int) -> int | None:
    """Exact, where Decimal's own arithmetic would round to its context."""
    above, below = number.as_integer_ratio()
    digits, rest = divmod(above * 10 ** max(scale, 0), below * 10 ** max(-scale, 0))
    return None if rest else digits


def _to_bytes(digits: int, size: int | None = None) -> bytes:
    return digits.to_bytes(size or max(digits, ~digits).bit_length() // 8 + 1, signed=True)


def decimal(precision: int | None, scale: int, size: int | None = None) -> Leaf:
    """As bytes; `size` of them, if that is given."""
    if abs(scale) > MAX_DIGITS or not 0 < (precision or 1) <= MAX_DIGITS:
        raise UnusableSchemaError("a decimal's precision or scale is out of range")
    wanted = f"a number with at most {scale} digits after the point"
    schema = {"type": "number", "format": "decimal", "scale": scale}
    limit = 256 ** min(size or _MOST_BYTES, _MOST_BYTES) // 2
    if precision:
        wanted += f" and {precision - scale} before it"
        schema["precision"] = precision
        limit = min(limit, 10**precision)

    def write(value: Any) -> bytes:
        number = as_decimal(value)
        if number is None or (digits := _digits(number, scale)) is None or abs(digits) >= limit:
            raise must_be(wanted)
        return _to_bytes(digits, size)

    return Leaf(schema, write, lambda data: scaled(data, scale))


def _write_with_scale(value: Any) -> Json:
    if (number := as_decimal(value)) is not None:
        scale = max(-int(number.as_tuple().exponent), 0)
        if (
            scale <= MAX_DIGITS
            and len(data := _to_bytes(_digits(number, scale) or 0)) <= _MOST_BYTES
        ):
            return {"scale": scale, "value": data}
    raise must_be("a number")


# Each value brings its own scale.
ANY_DECIMAL = Leaf(
    {"type": "number", "format": "decimal"},
    _write_with_scale,
    lambda parts: scaled(parts["value"], parts["scale"]),
)
