"""JSON with one reading: no repeated key, NaN, overflow or lone surrogate, and no digit lost."""

import hashlib
import json
import math
import re
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import msgspec
from pydantic import BaseModel

MAX_DEPTH = 64
MAX_DIGITS = 4000


class JsonError(ValueError):
    """The text is not JSON."""


class UnsafeJsonError(JsonError):
    """The text has JSON's syntax, but readers would disagree on it or choke on it."""


def read_integer(text: str) -> int:
    if len(text) > MAX_DIGITS and len(text.lstrip("+-")) > MAX_DIGITS:
        raise UnsafeJsonError(f"an integer has more than {MAX_DIGITS:,} digits")
    return int(text)


def read_fraction(text: str) -> float | Decimal:
    """A float where that prints as the same number, else a Decimal."""
    number = float(text)
    if len(text) < 16 and 1e-300 < abs(number) < math.inf:
        return number
    vanished = number == 0 and re.match(r"[-+0.]*[1-9]", text)
    if math.isinf(number) or vanished or len(text) > MAX_DIGITS:
        raise UnsafeJsonError(f"the number {text[:30]} is out of range")
    return number if number == 0 or Decimal(repr(number)) == Decimal(text) else Decimal(text)


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise UnsafeJsonError(f"the key {json.dumps(key[:80])} is repeated")
            seen.add(key)
    return members


def _constant(name: str) -> None:
    raise UnsafeJsonError(f"{name} is not a JSON number")


def _encode_other(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    raise TypeError(f"{type(value).__name__} has no JSON form")


_decode = json.JSONDecoder(
    object_pairs_hook=unique_keys,
    parse_int=read_integer,
    parse_float=read_fraction,
    parse_constant=_constant,
).decode
encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_encode_other).encode
canonical = msgspec.json.Encoder(
    decimal_format="number", enc_hook=_encode_other, order="sorted"
).encode


def _deeper_than(value: Any, limit: int) -> bool:
    level = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def loads(source: str | bytes, max_depth: int = MAX_DEPTH) -> Any:
    """Text that is written back as it stands, but for white space, has lost no key or digit.

    Most short texts are such, and seeing that is quicker than looking at each object and number.
    """
    if len(source) <= MAX_DIGITS:
        try:
            raw = source.encode() if isinstance(source, str) else source
            value = msgspec.json.decode(raw)
            is_shallow = raw.count(b"{") + raw.count(b"[") <= max_depth
            if is_shallow and encode(value) == msgspec.json.format(raw, indent=-1):
                return value
        except (ValueError, RecursionError):
            pass
    return _load_with_care(source, max_depth)


def _load_with_care(source: str | bytes, max_depth: int) -> Any:
    try:
        text = source if isinstance(source, str) else source.decode().removeprefix("\ufeff")
        value = _decode(text)
        encode(value)  # the quickest way to find a lone surrogate
        too_deep = (
            text.count("{") + text.count("[") > max_depth
            and isinstance(value, dict | list)
            and _deeper_than(value, max_depth)
        )
    except UnicodeDecodeError as error:
        raise JsonError(f"byte {error.start} is not UTF-8") from None
    except UnicodeEncodeError:
        raise UnsafeJsonError("a string holds a lone surrogate (half of a character)") from None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise JsonError(f"{cause} at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        too_deep = True
    if too_deep:
        raise UnsafeJsonError(f"nesting is deeper than the limit of {max_depth}")
    return value


def dumps(value: Any) -> str:
    """One line, with a space after `:` and `,`, which is how models have mostly seen JSON."""
    return msgspec.json.format(encode(value), indent=0).decode()


def digest(value: Any, length: int = 64) -> str:
    """In hex. Stored names and marks depend on it."""
    return hashlib.sha256(canonical(value)).hexdigest()[:length]


def _refuse_non_finite(value: Any) -> None:
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        _constant(str(value))
    if isinstance(value, dict | list | tuple):
        for child in value.values() if isinstance(value, dict) else value:
            _refuse_non_finite(child)


def plain(value: Any) -> Any:
    """A Python object as fresh JSON data, held to the same rules as text."""
    try:
        _refuse_non_finite(value)
        return loads(encode(value))
    except JsonError:
        raise
    except UnicodeEncodeError:
        raise UnsafeJsonError("a string holds a lone surrogate (half of a character)") from None
    except RecursionError:
        raise UnsafeJsonError(f"nesting is deeper than the limit of {MAX_DEPTH}") from None
    except (TypeError, ValueError) as error:
        raise JsonError(str(error)) from None


def exact(value: Any) -> Any:
    """JSON data with its floats as the decimals that were written."""
    if isinstance(value, float):
        return Decimal(repr(value))
    if isinstance(value, dict):
        return {key: exact(member) for key, member in value.items()}
    if isinstance(value, list):
        return [exact(item) for item in value]
    return value


def identity(value: Any) -> Hashable:
    """Equal for equal JSON values: 1 and 1.0 are, 1 and true are not."""
    if isinstance(value, dict):
        return frozenset((key, identity(member)) for key, member in value.items())
    if isinstance(value, list):
        return ("array", *map(identity, value))
    return ("boolean", value) if isinstance(value, bool) else exact(value)


def encodable(text: str) -> str:
    """The text with lone surrogates spelled out, so that it can be sent and stored."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def brief(value: Any, most: int = 80) -> str:
    """A value as it is quoted in a message."""
    text = dumps(encodable(value) if isinstance(value, str) else value)
    return text if len(text) <= most else f"{text[:most]}…"
