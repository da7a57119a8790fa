"""Schemas and values as plain JSON, for work that needs no resolver."""

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from worker.formats.datafiles import Location

Json = dict[str, Any]
JSON_TYPES = frozenset({"object", "array", "string", "number", "integer", "boolean", "null"})
HOLD_SCHEMAS = {
    *("additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema"),
    *("else", "if", "items", "not", "oneOf", "prefixItems", "propertyNames", "then"),
    *("unevaluatedItems", "unevaluatedProperties"),
}
HOLD_NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}
_HOLD_NAMED = HOLD_NAMED_SCHEMAS | {"$defs", "definitions"}


def json_type(value: Any) -> str:
    names = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}
    return "null" if value is None else names.get(type(value), "number")


def closed_object(properties: Json, required: Iterable[str] | None = None) -> Json:
    needed = {} if required is None else {"required": list(required)}
    return {"type": "object", "properties": properties, **needed, "additionalProperties": False}


def nested_objects(value: Any, skip: str | None = None) -> Iterator[Json]:
    """Every object at any depth, schema or not, except under a key named `skip`."""
    if isinstance(value, dict):
        yield value
        value = [member for key, member in value.items() if key != skip]
    if isinstance(value, list):
        for item in value:
            yield from nested_objects(item, skip)


def subschemas(document: Any) -> Iterator[tuple[Location, Json]]:
    """Each schema in a document once, with its place. Data, as under `const`, is passed over."""
    waiting: list[tuple[Location, Any]] = [((), document)]
    seen = set()
    for at, schema in waiting:
        if isinstance(schema, list):
            waiting += [((*at, index), one) for index, one in enumerate(schema)]
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        yield at, schema
        for key, value in schema.items():
            if key in HOLD_SCHEMAS:
                waiting.append(((*at, key), value))
            elif key in _HOLD_NAMED and isinstance(value, dict):
                waiting += [((*at, key, name), one) for name, one in value.items()]
            elif key == "$ref" and str(value).startswith("#/"):  # as to OpenAPI's `components`
                waiting.append(_pointed_at(document, value))


def _pointed_at(document: Any, reference: str) -> tuple[Location, Any]:
    steps = [s.replace("~1", "/").replace("~0", "~") for s in unquote(reference).split("/")[1:]]
    for step in steps:
        document = document.get(step) if isinstance(document, dict) else None
    return tuple(steps), document
