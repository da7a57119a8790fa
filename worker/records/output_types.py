"""The type of an output's value, derived from the intent's shape and the event's schema."""

import copy
from functools import cache
from typing import Any

import msgspec

from worker.catalog.intent import Intent
from worker.formats import strictjson
from worker.formats.expressions import Expression
from worker.records.output_settings import Layout
from worker.records.reading import Types
from worker.records.routes import RouteSettings
from worker.runtime.result import Result
from worker.schema.inference import (
    member,
    misspelt,
    not_null,
    nullable,
    record_of,
    structure,
    type_of,
)
from worker.schema.plain import Json, subschemas


@cache
def _document() -> Json:
    """Every key is always written, and a success has an intent and an origin."""
    kind = structure(strictjson.loads(strictjson.encode(msgspec.json.schema(Result[Any]))))
    members = kind["properties"]
    members |= {key: not_null(members[key]) for key in ("intent", "origin", "answered_by")}
    del members["request"]  # of failures
    del members["tenant"]  # only on some routes, and never required
    for holder in (kind, members["usage"]):
        holder["required"] = list(holder["properties"])
    for key in ("citations", "steps"):  # only where they are used
        members[key] = nullable(members[key])
        kind["required"].remove(key)
    return kind


def result_type(intent: Intent | None) -> Json:
    """A Python `datetime` may or may not have a zone, so only text is sure to hold one."""
    if intent is None:
        return {}
    return structure(intent.shape.schema.document, ["date-time"] * (intent.shape.kind == "python"))


def variable_types(route: RouteSettings, result: Json, types: Types | None) -> dict[str, Json]:
    """Of what an output's expressions see."""
    event = types.event.json_schema if types and types.event else {}
    key = types.key.json_schema if types and types.key else {}
    if route.format == "json_schema":  # its times are text, of as many digits as they like
        event = copy.deepcopy(event)
        for _, schema in subschemas(event):
            if str(schema.get("format")).endswith("time"):
                schema.setdefault("precision", 6)
    event = {"type": "string"} if route.format == "text" else event
    key = nullable({"type": "string"}) if route.key_format == "text" else key
    of_event = {"event": event, "key": key, "row": not_null(member(event, "after"))}
    known = {
        "result": result,
        "context": type_of(route.context, of_event) if route.context else {},
    }
    own = _document()["properties"] | {"value": known["result"], "context": known["context"]}
    if route.tenant or route.format == "request":
        own["tenant"] = nullable({"type": "string"})
    return known | {"key": key, "document": _document() | {"properties": own}}


def misspellings(route: RouteSettings, variables: dict[str, Json]) -> list[str]:
    """The names that the route's outputs read, and that are sure or likely to be null."""
    all_of_them, found = record_of(variables) | {"required": list(variables)}, []
    for output in route.outputs:
        for path in (path for one in output.expressions() for path in one.paths):
            cause = misspelt(all_of_them, path)
            if path[0] == "context" and route.format != "request" and not route.context:
                cause = "`context` is null, since the route sets none."
            found += [f"In the output {output.topic}, {cause}"] if cause else []
    return list(dict.fromkeys(found))


def derive(layout: Layout, variables: dict[str, Json]) -> Json:
    if isinstance(layout, Expression):
        return type_of(layout.source, variables)
    return record_of({name: derive(inner, variables) for name, inner in layout.items()})


def unknown_in(kind: Json, at: str = "value") -> str | None:
    """The first place whose type is not known."""
    if not kind.get("type"):
        return at
    inner = {f"{at}.{name}": one for name, one in kind.get("properties", {}).items()}
    inner |= {f"{at}[]": kind.get("items", {})} if "array" in kind["type"] else {}
    return next(filter(None, (unknown_in(one, place) for place, one in inner.items())), None)
