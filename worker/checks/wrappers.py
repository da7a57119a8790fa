"""An answer put inside a key of the model's own, or the schema sent back in its place.

Either fits an object that requires no field, and then every rule finds its path absent.
"""

import copy
from functools import cached_property
from typing import Any

from worker.checks.issues import Issue, pointer
from worker.checks.schemas import Schema
from worker.formats import strictjson
from worker.schema.nodes import Node
from worker.schema.plain import Json, nested_objects, subschemas
from worker.schema.spots import Spot

_IN_A_SCHEMA = {"type", "title", "description", "required"}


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
    def _root(self) -> Spot:
        return Spot([Node(self._document)])

    def issues(self, value: Any) -> list[Issue]:
        return (
            _search(self._root, value) if self.is_needed and not self._closed.accepts(value) else []
        )


def _search(root: Spot, value: Any) -> list[Issue]:
    for at, spot, held in root.containers(value):
        if (
            isinstance(held, dict)
            and not held.keys() <= spot.keys
            and (key := _wrapper(spot, held))
        ):
            path, fields = pointer(at), strictjson.brief(list(spot.keys), 300)
            message = (
                f"{path.removeprefix('/') or 'The answer'}: give the values of {fields} directly, "
                f"not inside {key}, and not the schema."
            )
            return [Issue(source="shape", code="wrapped", path=path, message=message)]
    return []


def _wrapper(spot: Spot, held: dict[str, Any]) -> str | None:
    """The unlisted key that holds listed ones, in quotes."""
    present = held.keys() & spot.keys
    # A field may be called `title` or `type`, as a schema's own keywords are.
    is_echo = "properties" in held and held.get("type") == "object" and present <= _IN_A_SCHEMA
    if (present and not is_echo) or spot.takes_any_object or _is_map(spot):
        return None
    for key, member in held.items():
        inner = () if key in present else nested_objects(_decoded(member))
        if any(not spot.keys.isdisjoint(one) for one in inner):
            return strictjson.brief(key)
    return None


def _is_map(spot: Spot) -> bool:
    others = spot.each("additionalProperties", "unevaluatedProperties", "patternProperties")
    return any(isinstance(schema, dict) and schema for schema in others)


def _decoded(member: Any) -> Any:
    try:
        return strictjson.loads(member) if isinstance(member, str) else member
    except strictjson.JsonError:
        return member
