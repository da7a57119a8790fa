"""Text, booleans, bytes, UUIDs and enums, to the person's form and back."""

import base64
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from uuid import UUID

from worker.records.wire.errors import UnreadableError, must_be
from worker.records.wire.kinds import Convert, Leaf

_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_MOST_SYMBOLS_NAMED = 20


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    raise must_be("text")


def _boolean(value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise must_be("true or false")


def _uuid(value: Any) -> str:
    if isinstance(value, str) and _UUID.fullmatch(value):
        return value
    raise must_be("a UUID")


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def from_base64(value: Any) -> bytes:
    """Only the one spelling that reads back the same: most words of four letters are base64."""
    try:
        if to_base64(data := base64.b64decode(value, validate=True)) == value:
            return data
    except (TypeError, ValueError):
        pass
    raise must_be("bytes in base64")


TEXT = Leaf({"type": "string"}, _text)
BOOLEAN = Leaf({"type": "boolean"}, _boolean)
BYTES = Leaf({"type": "string", "contentEncoding": "base64"}, from_base64, to_base64)
UUID_TEXT = Leaf({"type": "string", "format": "uuid"}, _uuid)
UUID_BYTES = Leaf(
    UUID_TEXT.schema, lambda value: UUID(_uuid(value)).bytes, lambda data: str(UUID(bytes=data))
)


def checked(check: Convert) -> Convert:
    """A `write` that keeps the person's form."""

    def write(value: Any) -> Any:
        check(value)
        return value

    return write


def fixed(size: int) -> Leaf:
    def write(value: Any) -> bytes:
        if len(data := from_base64(value)) != size:
            raise must_be(f"{size} bytes in base64")
        return data

    return replace(BYTES, write=write)


def read_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise UnreadableError("The record has a decimal that is not base64.") from None


def enum(symbols: Mapping[str, Any], read: Convert) -> Leaf:
    """`symbols` has the codec's form of each."""
    few = len(symbols) <= _MOST_SYMBOLS_NAMED
    wanted = f"one of {', '.join(symbols)}" if few else f"one of its {len(symbols)} symbols"

    def write(value: Any) -> Any:
        if isinstance(value, str) and value in symbols:
            return symbols[value]
        raise must_be(wanted)

    return Leaf({"type": "string", "enum": list(symbols)}, write, read)
