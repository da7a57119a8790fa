"""What an answer's values may come from: the input, attachments, and what tools returned."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from worker.checks.citations import AttachedText
from worker.checks.grounding.characters import CleanText, fold
from worker.checks.grounding.glancing import glance, look_closer
from worker.checks.grounding.index import Field, Index, Match
from worker.checks.grounding.pages import Pages
from worker.checks.issues import pointer
from worker.formats import strictjson
from worker.formats.datafiles import Location

# Each may read the whole input, so beyond these the index is cheaper.
_GLANCES, _CLOSER_LOOKS = 128, 16
_PARTS = re.compile(r"[^\W\d_]+|\d+")
_JSON_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*+)("\s*:|")?|-?\d[\d.eE+-]*+(?=[,\]}])')


class Place(NamedTuple):
    source: str  # `input`, `attachments/0`, or `tools/0` for the first tool that returned something
    path: str  # a JSON Pointer to the field within the source
    start: int  # in characters of that field as it was given
    end: int
    text: str
    page: int | None = None  # in place of a path


def _fields(value: Any, at: Location = (), keys: bool = False) -> Iterator[tuple[Location, Field]]:
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            # A key with a digit is data, as in a map by id; other keys only name a field.
            if keys and isinstance(step, str) and any(map(str.isdigit, step)):
                yield (*at, step), step
            yield from _fields(child, (*at, step), keys)
    elif value is not None and not isinstance(value, bool):
        yield at, value


def _parsed(text: str) -> Any:
    """A long output was cut off, so it is no JSON any more: its values, less a cut word."""
    with suppress(strictjson.JsonError):
        value = strictjson.loads(text)
        if isinstance(value, str) and value.startswith(("{", "[")):  # an API's body, as text
            with suppress(strictjson.JsonError):
                return strictjson.loads(value)
        return value
    values = []
    for token in _JSON_TOKEN.finditer(text):
        whole = token[0]
        if token[1] is not None and not token[2]:
            kept = token[1].rpartition("…")[0] or token[1]
            whole = '"' + kept.rpartition(" ")[0].rstrip("0123456789 ") + '"'
        try:
            values.append(json.loads(whole, parse_float=Decimal))
        except ValueError:
            continue  # a key
    return values or ([] if text.startswith(("{", "[", '"')) else text)


class _Source:
    def __init__(self, name: str, value: Any, keys: bool = False) -> None:
        self.name = name
        self.fields = list(_fields(value, keys=keys))

    @cached_property
    def index(self) -> Index:
        return Index([field for _, field in self.fields])

    def find(self, value: str | Decimal) -> Place | None:
        if not (match := self.index.find(value)):
            return None
        at, field = self.fields[match.field]
        return _place(self.name, pointer(at), str(field), match)


class _File:
    def __init__(self, text: AttachedText, answer: Any) -> None:
        self._text = text
        self._pages = Pages(text.pages, (_sought(field) for _, field in _fields(answer)))

    def find(self, value: str | Decimal) -> Place | None:
        if not (match := self._pages.find(value)):
            return None
        number, pages, has_pages = self._text
        place = _place(f"attachments/{number}", "", pages[match.field], match)
        return place._replace(page=match.field + 1) if has_pages else place


def _place(source: str, path: str, text: str, match: Match) -> Place:
    return Place(source, path, match.start, match.end, text[match.start : match.end])


def _sought(value: Field) -> str | Decimal:
    return value if isinstance(value, str) else Decimal(str(value))


def _parts(field: Field) -> list[str]:
    return [
        part for word in CleanText(str(field)).text.split() for part in _PARTS.findall(fold(word))
    ]


class _Arguments:
    """What the model passed to a tool, which the tool may hand back tidied, joined or retyped."""

    def __init__(self, text: str) -> None:
        self._source = _Source("arguments", _parsed(text), keys=True)
        fields = [_parts(field) for _, field in self._source.fields]
        self._parts = {part for parts in fields for part in (*parts, "".join(parts))}
        self._numbers = {number.copy_abs() for number in self._source.index.numbers} | {
            Decimal(part) for part in self._parts if len(part) > 2 and part.isdecimal()
        }

    def hold(self, value: str | Decimal) -> bool:
        if not isinstance(value, str):
            return value.copy_abs() in self._numbers
        parts = _parts(value)
        joined = "".join(parts)
        if self._source.find(value) or joined in self._parts:
            return True
        if joined.isdecimal() and any(map(self.hold, Index([value]).numbers)):
            return True
        return bool(parts) and self._parts.issuperset(parts)


class Evidence:
    """What one run was given, prepared for searching only as far as its rules need."""

    def __init__(
        self,
        given: Any,
        tool_uses: Sequence[tuple[str, str]] = (),
        attached: Sequence[AttachedText] = (),
        answer: Any = None,
    ) -> None:
        """`answer` has the values that may be sought in `attached`."""
        own = _Source("input", given)
        self._given: list[_Source | _File] = [own, *(_File(text, answer) for text in attached)]
        self._tool_uses = tool_uses
        self._texts = [field for _, field in own.fields if isinstance(field, str)]
        self._glances, self._closer_looks = _GLANCES, _CLOSER_LOOKS

    @cached_property
    def _tools(self) -> list[tuple[_Arguments, _Source]]:
        return [
            (_Arguments(arguments), _Source(f"tools/{n}", _parsed(output), keys=True))
            for n, (arguments, output) in enumerate(self._tool_uses)
        ]

    def has_text(self, text: str) -> bool:
        return self._seen_at_a_glance(text) or self.find(text) is not None

    def has_number(self, number: int | float | Decimal) -> bool:
        is_plain = isinstance(number, int) and self._seen_at_a_glance(number)
        return is_plain or self.find(number) is not None

    def find(self, value: Field) -> Place | None:
        """The first place where the value stands whole."""
        self._glances = 0  # the index is paid for now
        wanted = _sought(value)
        for source in self._given:
            if place := source.find(wanted):
                return place
        for arguments, output in self._tools:
            # Later tools do not count either: one may read back what this one has stored.
            if arguments.hold(wanted):
                return None
            if place := output.find(wanted):
                return place
        return None

    def _seen_at_a_glance(self, value: str | int) -> bool:
        if self._glances <= 0:
            return False
        self._glances -= 1
        if any(glance(text, value) for text in self._texts):
            return True
        self._closer_looks -= 1
        if isinstance(value, str) and self._closer_looks >= 0:
            return any(look_closer(text, value) for text in self._texts)
        return False
