"""A copy of a schema that lets a placeholder stand wherever a hidden value could."""

import copy
from collections.abc import Callable
from typing import Any

from worker.formats import strictjson
from worker.schema.nodes import Node
from worker.schema.plain import Json, json_type, subschemas

OF_TEXT = ("format", "pattern", "minLength", "maxLength")
# Without these a model would not know how to write the value.
_TIMES = {
    "date": "An ISO 8601 date",
    "time": "An ISO 8601 time with its zone",
    "date-time": "An ISO 8601 date and time with its zone",
    "duration": "An ISO 8601 duration",
}


def loosened(document: Any, is_hidden: Callable[[Any], bool], *, times: bool, numbers: bool) -> Any:
    """`times` and `numbers` say whether a date or time, and a bare number, can be hidden."""
    loose = copy.deepcopy(document)
    schemas = [schema for _, schema in subschemas(loose)]
    # To loosen a condition or a negation would forbid more.
    tests = [schema[key] for schema in schemas for key in ("if", "not") if key in schema]
    spared = {id(schema) for _, schema in subschemas(tests)}
    for schema in (schema for schema in schemas if id(schema) not in spared):
        _loosen_text(schema, times)
        _loosen_choice(schema, is_hidden)
        _loosen_keys(schema)
        if numbers and Node(schema).values is None:
            types = Node(schema).listed("type")
            if "string" not in types and {"integer", "number"}.intersection(types):
                schema["type"] = [*types, "string"]
    if not any("/oneOf" in str(schema.get("$ref")) for schema in schemas):
        for (_, before), schema in zip(subschemas(document), schemas, strict=True):
            # What told the branches apart may be gone.
            if schema.get("oneOf") != before.get("oneOf") and "anyOf" not in schema:
                schema["anyOf"] = schema.pop("oneOf")
    return loose


def _loosen_text(schema: Json, times: bool) -> None:
    time = _TIMES.get(str(schema.get("format")))
    if time and not times:
        return
    for keyword in OF_TEXT:
        schema.pop(keyword, None)
    if time:
        _describe(schema, f"{time}, or a placeholder.")


def _loosen_choice(schema: Json, is_hidden: Callable[[Any], bool]) -> None:
    if (values := Node(schema).values) and is_hidden(values):
        schema.pop("enum", None)
        schema.pop("const", None)
        types = sorted({"string", *map(json_type, values)})
        schema["type"] = types if types[1:] else "string"
        _describe(schema, f"One of {strictjson.dumps(values)}, or a placeholder for one.")


def _loosen_keys(schema: Json) -> None:
    if (named := schema.get("patternProperties")) and schema.get("additionalProperties") is False:
        schema["additionalProperties"] = {"anyOf": list(named.values())}


def _describe(schema: Json, sentence: str) -> None:
    schema["description"] = f"{schema.get('description', '')} {sentence}".strip()
