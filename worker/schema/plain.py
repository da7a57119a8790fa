"""Schemas and values as plain JSON, for work that follows no reference."""

from collections.abc import Iterable, Iterator
from typing import Any

Json = dict[str, Any]
JSON_TYPES = frozenset({"object", "array", "string", "number", "integer", "boolean", "null"})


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
