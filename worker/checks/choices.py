"""`enum_from` inside a schema: places where a value is the id of an item in a data source."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any

from worker.formats.datafiles import Location
from worker.schema.nodes import Node
from worker.schema.plain import JSON_TYPES, Json, subschemas
from worker.sources.registry import Items

KEYWORD = "enum_from"
MOST_LISTED = 500  # items of a source in a prompt; the model looks a longer list up
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_TO_A_VALUE = ("$ref", "allOf", "anyOf", "oneOf", "items", "prefixItems", "additionalProperties")


def uses(document: Any) -> Iterator[tuple[Location, Json]]:
    return (((*at, KEYWORD), schema) for at, schema in subschemas(document) if KEYWORD in schema)


def mistake(schema: Json) -> str | None:
    if not isinstance(schema[KEYWORD], str):
        return "expected the name of a data source."
    if "array" in _types(schema):
        return "put enum_from under `items`."
    if _types(schema) - {"null"} not in ({"string"}, {"integer"}) or schema.keys() & {
        "enum",
        "const",
        "$ref",
    }:
        return "enum_from goes with type: string or integer, and with no enum, const or $ref."
    return None


def _types(schema: Json) -> frozenset[str]:
    types = Node(schema).types
    return frozenset({"string"}) if types == JSON_TYPES else types


def ids(schema: Json, items: Items) -> list[Any] | None:
    """Those that fit the schema's type. None where the list is too long to show."""
    if len(items.visible) > MOST_LISTED:
        return None
    if "integer" in _types(schema):
        return [int(id) for id in items.visible if _INTEGER.fullmatch(id)]
    return list(items.visible)


def with_enums(document: Any, items: Mapping[str, Items]) -> Any:
    """A standard schema. `items` is by a source's name in lower case; a long list is left out."""
    document = copy.deepcopy(document)
    for _, schema in list(uses(document)):
        known = items.get(schema.pop(KEYWORD).casefold())
        if Node(schema).types == JSON_TYPES:
            schema["type"] = "string"
        if known and (listed := ids(schema, known)) is not None:
            schema["enum"] = listed + [None] * ("null" in _types(schema))
    return document


def fields(document: Any, source: str) -> list[str]:
    """The names of the properties that hold this source's ids."""
    found, seen, waiting = list[str](), set[int](), [Node(document)]
    while waiting:
        for node in waiting.pop().parts(*_TO_A_VALUE):
            if id(node.contents) in seen:
                continue
            seen.add(id(node.contents))
            for name, field in node.properties.items():
                named = (one.keywords.get(KEYWORD, "") for one in field.parts(*_TO_A_VALUE))
                found += [name] * (source.casefold() in map(str.casefold, named))
                waiting.append(field)
    return list(dict.fromkeys(found))


def keyword(items: Mapping[str, Items]) -> dict[str, type]:
    """For the validator, which so checks a list of any length, in whichever branch applies."""

    class EnumFrom:
        def __init__(self, schema: Json, source: str, _: object) -> None:
            self._source, self._items = source, items.get(source.casefold())
            self._types = _types(schema)

        def validate(self, value: Any) -> None:
            if self._items is None or (value is None and "null" in self._types):
                return
            if not self._items.has(value) or isinstance(value, str) != ("string" in self._types):
                # Without the value: it may be the id of an item that the filter hides.
                raise ValueError(f"must be the id of an item in {self._source}")

    return {KEYWORD: EnumFrom}
