"""A user's schema, rewritten to mean the same inside another document.

References are relative to their own root, and older drafts read some keywords differently. So
each target of a reference moves to the host's table of definitions, and no identifier remains.
"""

import re
from collections.abc import Callable
from typing import Any

from referencing.jsonschema import DRAFT4, DRAFT6, DRAFT7

from worker.schema.nodes import Node
from worker.schema.plain import HOLD_NAMED_SCHEMAS, HOLD_SCHEMAS, Json

DIALECT = "https://json-schema.org/draft/2020-12/schema"
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_IGNORE_SIBLINGS_OF_REF = (DRAFT4, DRAFT6, DRAFT7)
_DROPPED = {
    *("$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"),
    *("$defs", "definitions", *_REFERENCES),
    "discriminator",  # its mapping points to where the definitions were before they moved
}


class Definitions:
    """The table of one host document. `adapt` rewrites each finished node for that host."""

    def __init__(self, at: str = "#/$defs/", adapt: Callable[[Json], Json] = dict) -> None:
        self.table: Json = {}
        self._at = at
        self._adapt = adapt

    def reserve(self, name: str) -> str:
        """A key that is free, and safe in a pointer and with readers that refuse dots."""
        key = stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        number = 1
        while key in self.table:
            key = f"{stem}-{(number := number + 1)}"
        self.table[key] = {}
        return key

    def add(self, name: str, schema: Json) -> Json:
        """Returns a reference to it."""
        self.table[key := self.reserve(name)] = schema
        return {"$ref": self._at + key}

    def around(self, root: Json) -> Json:
        return root | {"$defs": self.table} if self.table else root

    def embed(self, schema: Any, name: str) -> Json:
        """The rewritten schema. What it refers to is added to the table, under `name`."""
        moved: dict[int, str] = {}  # by id() of a target: its key in the table

        def move(reference: str, target: Node) -> str:
            if id(target.contents) not in moved:
                last = re.split("[/#]", reference)[-1]
                key = moved[id(target.contents)] = self.reserve(f"{name}.{last or 'root'}")
                self.table[key] = _as_object(rewrite(target))
            return self._at + moved[id(target.contents)]

        def rewrite(node: Node) -> Any:
            if isinstance(node.contents, list):
                return [rewrite(node.child(one)) for one in node.contents]
            if not isinstance(node.contents, dict):
                return node.contents
            references = [one for key in _REFERENCES for one in node.listed(key)]
            targets = [move(reference, node.lookup(reference)) for reference in references]
            if "$ref" in node.keywords and node.draft in _IGNORE_SIBLINGS_OF_REF:
                return {"$ref": targets[0]}
            made: Json = {"$ref": targets[0]} if targets else {}
            for key, value in node.keywords.items():
                if key in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                    made[key] = {k: _as_object(rewrite(node.child(v))) for k, v in value.items()}
                elif key not in _DROPPED:
                    made[key] = rewrite(node.child(value)) if key in HOLD_SCHEMAS else value
            for target in targets[1:]:
                made.setdefault("allOf", []).append({"$ref": target})
            return self._adapt(_as_draft_2020(made))

        embedded: Json = _as_object(rewrite(Node(schema)))
        return embedded


def _as_object(schema: Any) -> Any:
    """Many readers take no `true` or `false` for a schema."""
    return {} if schema is True else {"not": {}} if schema is False else schema


def _as_draft_2020(node: Json) -> Json:
    additional = node.pop("additionalItems", None)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        node |= {} if additional is None else {"items": additional}
    for field, needs in node.pop("dependencies", {}).items():
        key = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
        node[key] = node.get(key, {}) | {field: needs}
    for bound, key in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(node.get(key), bool) and node.pop(key) and bound in node:
            node[key] = node.pop(bound)
    return node


def as_draft_7(node: Json) -> Json:
    """AsyncAPI's dialect. Keywords that it lacks stay as annotations."""
    if "prefixItems" in node:
        node |= {"additionalItems": node["items"]} if "items" in node else {}
        node["items"] = node.pop("prefixItems")
    for key in ("dependentRequired", "dependentSchemas"):
        if key in node:
            node["allOf"] = [*node.get("allOf", ()), {"dependencies": node.pop(key)}]
    if "$ref" in node and len(node) > 1:
        node["allOf"] = [*node.get("allOf", ()), {"$ref": node.pop("$ref")}]
    return node


def without_disputed_checks(node: Json) -> Json:
    """For results, which are checked already, and which a client's validator must not refuse.

    Python's finds that 19.99 is no multiple of 0.01, and fails on some ECMA patterns.
    """
    if not isinstance(node.get("multipleOf", 1), int):
        del node["multipleOf"]
    try:
        re.compile(node.get("pattern", ""))
    except re.error:
        del node["pattern"]
    return node
