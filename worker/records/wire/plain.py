"""JSON and text without a schema."""

import math
import re
from typing import Any

from worker.formats import strictjson
from worker.records.wire.errors import must_be
from worker.records.wire.guessing import not_in_format

_JSON_DATA = "JSON data, with no NaN, infinity or half of a character"
_QUOTING = re.compile(r"(?s)the (?:(key) .* (is repeated)|(number) .* (is out of range))")


def read_json(payload: bytes) -> Any:
    try:
        return strictjson.loads(payload)
    except strictjson.JsonError as error:
        cause = str(error)
        if found := _QUOTING.fullmatch(cause):
            cause = " ".join(["a", *filter(None, found.groups())])
        statement = f"The record is not valid JSON: {cause}"
        raise not_in_format(statement, payload, "json", "connect_json") from None


def read_text(payload: bytes) -> str:
    # A wire format or a container file can be valid UTF-8. One stray NUL further on is not either.
    if 0 in payload[:8] or payload.startswith(b"Obj\x01"):
        raise not_in_format("The record is binary data, not text", payload)
    try:
        return payload.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        statement = f"The record is not UTF-8 text (see byte {error.start})"
        raise not_in_format(statement, payload) from None


def write_json(value: Any) -> bytes:
    try:
        written = strictjson.encode(value)
    except (TypeError, ValueError):
        raise must_be(_JSON_DATA) from None
    if b"null" in written and not _is_finite(value):  # the encoder writes such a float as null
        raise must_be(_JSON_DATA)
    return written


def _is_finite(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)
