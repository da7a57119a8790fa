"""Misspelt keywords. JSON Schema ignores a keyword that it does not know, and so checks nothing."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from worker.formats.datafiles import Location
from worker.schema.plain import HOLD_NAMED_SCHEMAS, HOLD_SCHEMAS, subschemas

_WATCHED = sorted(
    {
        *HOLD_SCHEMAS,
        *HOLD_NAMED_SCHEMAS,
        *("type", "enum", "enum_from", "const", "format", "pattern", "required", "multipleOf"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
        *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties"),
        *("maxProperties", "dependentRequired", "title", "description", "default", "examples"),
        *("definitions", "$defs", "$ref", "$schema"),
    }
)
# Words in their own right, or other tools' keywords, that lie near one of those.
_HONEST = {
    *("example", "definition", "descriptions", "titles", "defaults", "formats", "cost", "when"),
    *("them", "than", "tile", "num", "schema", "defs", "refs", "def", "terms", "teams"),
    *("container", "content", "dependents", "dtype", "ctype", "etype", "typed", "allow", "oneoff"),
}
_FORMATS = ("date", "date-time", "time", "duration", "email", "hostname", "ipv4", "uri", "uuid")
_BOUNDS = {"min": "minimum", "max": "maximum"}  # as rules call them
_EXTENSION = re.compile(r"[xX][-_A-Z]|[_@#/]|\w+:\w")


def slips(document: Any) -> Iterator[tuple[Location, str]]:
    for at, schema in subschemas(document):
        for key, value in schema.items():
            if key == "format" and isinstance(value, str) and value not in _FORMATS:
                for name in (name for name in _FORMATS if _folded(name) == _folded(value)):
                    yield (*at, key), f"unknown format. Did you mean '{name}'?"
            meant = _meant(key)
            if key in _BOUNDS and isinstance(value, int | float | Decimal):
                meant = _BOUNDS[key] if _BOUNDS[key] not in schema else None
            if meant == "$ref" and key[0] != "$" and not str(value).startswith("#"):
                continue
            if meant:
                yield (*at, key), f"unknown keyword. Did you mean '{meant}'?"


@lru_cache(maxsize=1024)
def _meant(key: str) -> str | None:
    if key in _WATCHED or key.lower() in _HONEST or _EXTENSION.match(key):
        return None
    written, near = _folded(key), []
    for keyword in _WATCHED:
        if key.startswith("$") and not keyword.startswith("$"):
            continue
        name = _folded(keyword)
        is_short = len(name) < 4 and not key.startswith("$")
        most = 0 if is_short else 1 if len(name) < 8 else 2
        for edits in range(most + 1):
            if _within(written, name, edits):
                near.append((edits, keyword))
                break
    if key.lower() in ("property", "dependency"):
        return f"{key.lower()[:-1]}ies"
    return min(near)[1] if near else None


def _folded(key: str) -> str:
    return re.sub(r"[-_$: ]", "", key).lower()


def _within(one: str, other: str, edits: int) -> bool:
    """An edit adds, drops or changes a letter, or swaps two."""
    if edits == 0 or abs(len(one) - len(other)) > edits:
        return one == other
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[1::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(*rest, edits - 1) for rest in rests)
