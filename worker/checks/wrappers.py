"""An answer put inside a key of the model's own, or the schema sent back in its place.

Either fits an object that requires no field, and then every rule finds its path absent.
"""

import copy
from functools import cached_property
from typing import Any

from worker.checks.issues import Issue, pointer
from worker.checks.reply import unfenced
from worker.checks.schemas import Schema
from worker.formats import strictjson
from worker.formats.spelling import folded
from worker.schema.places import Place
from worker.schema.plain import Json, nested_objects, subschemas

_IN_A_SCHEMA = {"type", "title", "description", "required"}
_TOOL_CALLS = ({"name", "arguments"}, {"name", "parameters"})


def _loose_objects(document: Any) -> list[Json]:
    return [
        schema
        for _, schema in subschemas(document)
        if schema.get("properties")
        and schema.get("additionalProperties") is not False
        and not (isinstance(needed := schema.get("required"), list) and set(needed) - _IN_A_SCHEMA)
    ]


class WrapperCheck:
    def __init__(self, document: Any) -> None:
        self._document = document
        self.is_needed = bool(_loose_objects(document))

    @cached_property
    def _closed(self) -> Schema:
        """A value with no unlisted key has no wrapper, and the validator sees that fastest."""
        document = copy.deepcopy(self._document)
        for schema in _loose_objects(document):
            schema["propertyNames"] = {"enum": list(schema["properties"])}
        return Schema(document)

    @cached_property
    def _root(self) -> Place:
        return Place.of(self._document)

    def issues(self, value: Any) -> list[Issue]:
        return (
            _search(self._root, value) if self.is_needed and not self._closed.accepts(value) else []
        )


def _search(root: Place, value: Any) -> list[Issue]:
    for at, place, held in root.containers(value):
        if (
            isinstance(held, dict)
            and not held.keys() <= place.keys
            and (fault := _fault(place, held))
        ):
            path, fields = pointer(at), strictjson.brief(list(place.keys), 300)
            subject = path.removeprefix("/") or "The answer"
            message = f"{subject}: give the values of {fields} directly, {fault}."
            return [Issue(source="shape", code="wrapped", path=path, message=message)]
    return []


def _fault(place: Place, held: dict[str, Any]) -> str | None:
    """Names the unlisted key that holds listed ones, or that is one in another spelling."""
    present = held.keys() & place.keys
    # A field may be called `title` or `type`, as a schema's own keywords are.
    is_echo = "properties" in held and held.get("type") == "object" and present <= _IN_A_SCHEMA
    is_call = present == {"name"} and held.keys() - {"type"} in _TOOL_CALLS
    if (present and not (is_echo or is_call)) or place.takes_any_object or _is_map(place):
        return None
    listed = {folded(key) or key for key in place.keys}
    for key in (key for key in held if key not in present):
        inner = (name for one in nested_objects(_decoded(held[key])) for name in one)
        if any((folded(name) or name) in listed for name in inner):
            return f"not inside {strictjson.brief(key)}, and not the schema"
        if key[:1].isalnum() and folded(key) in listed:  # `_id` and `@type` are keys of their own
            return f"under exactly those keys, not {strictjson.brief(key)}"
    return None


def _is_map(place: Place) -> bool:
    others = place.each("additionalProperties", "unevaluatedProperties", "patternProperties")
    return any(isinstance(schema, dict) and schema for schema in others)


def _decoded(member: Any) -> Any:
    try:
        return strictjson.loads(unfenced(member)) if isinstance(member, str) else member
    except strictjson.JsonError:
        return member
