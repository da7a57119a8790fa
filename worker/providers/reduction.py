"""A copy of a schema cut down to what a provider accepts.

Keywords that a provider lacks are dropped, since answers are judged against the original anyway.
A schema is irreducible where the copy would forbid answers that the original needs.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any

from worker.schema.nodes import Node
from worker.schema.plain import closed_object, json_type, nested_objects

_BOUNDS = frozenset({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"})
_ITEM_COUNTS = frozenset({"minItems", "maxItems"})
_FORMATS = frozenset(
    {"date-time", "date", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
)
_UNSUPPORTED_PATTERN = re.compile(r"\(\?[=!<]|\\[bBkpP1-9]|\{\d*,?\d{3,}")
_UNSUPPORTED = ("$dynamicRef", "$recursiveRef", "patternProperties", "prefixItems")
_DEFS = "#/$defs/"
_CONDITIONAL = ("then", "else", "dependentSchemas", "dependencies")
_Reference = tuple[str, int]  # with its target's id(): under another `$id` it points elsewhere


@dataclass(frozen=True)
class Dialect:
    keywords: frozenset[str]
    formats: frozenset[str] = _FORMATS
    object_root: bool = True
    all_required: bool = True  # an optional property is then sent as a nullable one
    recursion: bool = True
    limits: dict[str, int] = field(default_factory=dict)  # the most of each that a schema may have
    typed_mixed_enums: bool = True  # whether a list of types may stand beside `enum`
    refused_in_literals: str = "(?!)"  # a pattern, for values of enums and names of properties
    long_enum: tuple[float, float] = (inf, inf)  # over so many values, at most so many characters
    most_items: float = inf  # a higher `minItems` or `maxItems` is dropped


DIALECTS = {
    "openai": Dialect(
        _BOUNDS | _ITEM_COUNTS | {"multipleOf", "pattern"},
        limits={"properties": 5000, "enum": 1000, "characters": 120_000, "depth": 10},
        refused_in_literals=r'["\x00-\x1f]',
        long_enum=(250, 15_000),
    ),
    "anthropic": Dialect(
        frozenset({"pattern"}),
        _FORMATS | {"uri"},
        object_root=False,
        all_required=False,
        recursion=False,
        limits={"optional": 24, "unions": 16},
        typed_mixed_enums=False,
    ),
    "gemini": Dialect(
        _ITEM_COUNTS | {"minimum", "maximum"}, frozenset({"date-time", "date", "time"})
    ),
    "vllm": Dialect(_BOUNDS | _ITEM_COUNTS | {"pattern"}),
    # A pattern can crash the server, void the whole schema, or let the model out of a string.
    "llamacpp": Dialect(_BOUNDS | _ITEM_COUNTS, most_items=500),
    "local": Dialect(_BOUNDS | _ITEM_COUNTS),
}


_LIMITED = {
    "properties": "properties",
    "enum": "values in enums",
    "characters": "characters in names and values",
    "depth": "levels of objects",
    "optional": "optional properties",
    "unions": "unions and nullable fields",
}


class _IrreducibleError(Exception):
    """Its text is what the schema has, and no copy can have."""

    path = ""  # of the property, where it is about one


class _TooLargeError(_IrreducibleError):
    def __init__(self, what: str, most: int) -> None:
        super().__init__(f"more than {most:,} {_LIMITED[what]}")


@dataclass(frozen=True)
class Reduced:
    schema: dict[str, Any]
    stand_ins: dict[int, set[str]]  # by id() of an object's schema: keys made nullable
    omits_choices: bool = False  # an enum's values were left out, so the prompt must list them

    def without_stand_ins(self, value: Any, node: dict[str, Any] | None = None) -> Any:
        """The value without the nulls that only said "this optional field is absent"."""
        if not self.stand_ins or not isinstance(value, dict | list):
            return value
        branches = self._branches(self.schema if node is None else node, set())
        if isinstance(value, list):
            items = {"anyOf": [branch["items"] for branch in branches if "items" in branch]}
            return [self.without_stand_ins(item, items) for item in value]
        objects = [branch for branch in branches if "properties" in branch]
        best = max(objects, key=lambda branch: _match_score(branch, value), default=None)
        if best is None:
            return value
        return {
            key: self.without_stand_ins(member, best["properties"].get(key, {}))
            for key, member in value.items()
            if member is not None or key not in self.stand_ins.get(id(best), ())
        }

    def _branches(self, node: dict[str, Any], seen: set[str]) -> list[dict[str, Any]]:
        if reference := node.get("$ref"):
            if reference in seen:
                return []
            seen.add(reference)
            return self._branches(self.schema["$defs"][reference.removeprefix(_DEFS)], seen)
        if "anyOf" in node:
            return [leaf for branch in node["anyOf"] for leaf in self._branches(branch, seen)]
        return [node]


def _match_score(branch: dict[str, Any], value: dict[str, Any]) -> int:
    """Higher for the branch of a union whose keys and tags match the value better."""
    listed = branch["properties"]
    tags = [key for key in value if "enum" in listed.get(key, ())]
    wrong_tags = sum(value[key] not in listed[key]["enum"] for key in tags)
    return -len(listed.keys() ^ value.keys()) - 1000 * wrong_tags


def reduce_schema(
    document: Any, dialect: Dialect, *, wrapped: bool = False, abstain: bool = False
) -> Reduced | None:
    """None where it cannot be reduced. `wrapped` puts it under `value` in an object."""
    try:
        return _reduce(document, dialect, wrapped, abstain)
    except _IrreducibleError:
        return None


def why_irreducible(
    document: Any, dialect: Dialect, *, wrapped: bool = False, abstain: bool = False
) -> str | None:
    """What the schema has that makes `reduce_schema` give None."""
    try:
        _reduce(document, dialect, wrapped, abstain)
    except _IrreducibleError as error:
        return f"{error} at {error.path}" if error.path else str(error)
    return None


def _reduce(document: Any, dialect: Dialect, wrapped: bool, abstain: bool) -> Reduced:
    reducer, top = _Reducer(dialect), Node(document)
    try:
        reducer.use("unions", 2 * abstain)
        root = reducer.reduce(top if wrapped else _inlined(top), 1 + wrapped)
    except RecursionError:
        raise _IrreducibleError("references that never end") from None
    if wrapped:
        members = {"value": root}
        if abstain:
            members = {"value": _nullable(root), "abstain": {"type": ["string", "null"]}}
        root = closed_object(members, required=members)
    if dialect.object_root and root.get("type") != "object":
        raise _IrreducibleError("a root that is not one object")
    if reducer.definitions:
        root["$defs"] = reducer.definitions
    return Reduced(root, reducer.stand_ins, reducer.omits_choices)


def _inlined(node: Node) -> Node:
    """No provider takes a reference at the root."""
    is_reference = "$ref" in node.keywords and "properties" not in node.keywords
    return _inlined(node.target) if is_reference else node


def _nullable(node: dict[str, Any]) -> dict[str, Any]:
    if "anyOf" in node:
        null = [] if {"type": "null"} in node["anyOf"] else [{"type": "null"}]
        return node | {"anyOf": node["anyOf"] + null}
    if isinstance(node.get("type"), list) and "null" in node["type"] and "enum" not in node:
        return node
    return {"anyOf": [node, {"type": "null"}]}


def _brings_fields(node: Node, keywords: Iterable[str]) -> bool:
    """Whether these keywords of a schema may need fields that its own `properties` lack."""
    held = {key: node.keywords[key] for key in keywords if key in node.keywords}
    for part in nested_objects(held, skip="properties"):
        listed = part.get("properties")
        if "$ref" in part or (isinstance(listed, dict) and listed.keys() - node.properties.keys()):
            return True
    return False


def _takes_null(node: Node) -> bool:
    return "null" in node.types and None in node.keywords.get("enum", [None])


class _Reducer:
    def __init__(self, dialect: Dialect) -> None:
        self.definitions: dict[str, Any] = {}
        self.stand_ins: dict[int, set[str]] = {}
        self.omits_choices = False
        self._dialect = dialect
        self._names: dict[_Reference, str] = {}
        self._used: dict[str, int] = {}
        self._heights: dict[_Reference, int] = {}  # how many objects deep each goes
        self._deepest = 0

    def use(self, what: str, amount: int) -> None:
        self._used[what] = self._used.get(what, 0) + amount
        if self._used[what] > self._dialect.limits.get(what, self._used[what]):
            raise _TooLargeError(what, self._dialect.limits[what])

    def _reach(self, depth: int) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > self._dialect.limits.get("depth", depth):
            raise _TooLargeError("depth", self._dialect.limits["depth"])

    def reduce(self, node: Node, depth: int) -> dict[str, Any]:
        keywords = node.keywords
        if unsupported := [keyword for keyword in _UNSUPPORTED if keyword in keywords]:
            raise _IrreducibleError(f"`{unsupported[0]}`")
        combined = [key for key in ("$ref", "allOf", "anyOf", "oneOf") if key in keywords]
        own_structure = "properties" in keywords or "items" in keywords
        if combined and (own_structure or "type" in keywords or "enum" in keywords):
            # Beside a type of its own, a combination only narrows, unless it brings fields.
            if not _brings_fields(node, combined):
                combined = []
            elif own_structure:
                raise _IrreducibleError(f"fields both in and beside `{combined[0]}`")
        reduced = self._combination(node, combined, depth) if combined else self._typed(node, depth)
        if "description" in keywords and "$ref" not in reduced:
            reduced["description"] = keywords["description"]
        return reduced

    def _combination(self, node: Node, keys: Sequence[str], depth: int) -> dict[str, Any]:
        if len(keys) > 1 or len(node.listed("allOf")) > 1:
            raise _IrreducibleError("a combination of several schemas")
        if "$ref" in keys:
            return self._reference(node.keywords["$ref"], node.target, depth)
        if "allOf" in keys:
            return self.reduce(node.children("allOf")[0], depth)
        self.use("unions", 1)
        return {"anyOf": [self.reduce(branch, depth) for branch in node.children(*keys)]}

    def _reference(self, written: str, target: Node, depth: int) -> dict[str, Any]:
        reference = written, id(target.contents)
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_]", "_", written.rpartition("/")[2].strip("#")) or "root"
            while name in self._names.values():
                name += "_"
            self._names[reference] = name
            elsewhere, self._deepest = self._deepest, depth - 1
            self.definitions[name] = self.reduce(target, depth)
            self._heights[reference] = self._deepest - (depth - 1)
            self._reach(elsewhere)
        elif reference in self._heights:
            self._reach(depth - 1 + self._heights[reference])
        elif not self._dialect.recursion:
            raise _IrreducibleError("recursion")
        return {"$ref": _DEFS + self._names[reference]}

    def _typed(self, node: Node, depth: int, only: str | None = None) -> dict[str, Any]:
        if node.values is not None:
            return self._enum(node.values, node)
        if "type" not in node.keywords and "properties" not in node.keywords:
            raise _IrreducibleError("a value of any type")
        types = [only] if only else node.listed("type") or ["object"]
        self.use("unions", len(types) > 1)
        if len(types) > 1 and {"object", "array"} & set(types):
            return {"anyOf": [self._typed(node, depth, only=one) for one in types]}
        if types == ["null"]:
            return {"type": "null"}
        if types == ["object"]:
            return self._object(node, depth)
        reduced = {"type": types[0] if len(types) == 1 else list(types)}
        reduced |= {k: v for k, v in node.keywords.items() if self._keeps(k, v)}
        if types == ["array"]:
            reduced["items"] = self.reduce(node.child(node.keywords.get("items")), depth)
        return reduced

    def _keeps(self, keyword: str, value: Any) -> bool:
        if keyword == "format":
            return value in self._dialect.formats
        if keyword == "pattern" and _UNSUPPORTED_PATTERN.search(value):
            return False
        if keyword in _ITEM_COUNTS and value > self._dialect.most_items:
            return False
        return keyword in self._dialect.keywords and not isinstance(value, bool)  # draft 4's flags

    def _enum(self, values: list[Any], node: Node) -> dict[str, Any]:
        if "null" not in node.types:
            values = [value for value in values if value is not None]
        types = sorted(set(map(json_type, values)))
        if not types or {"object", "array"} & set(types):
            raise _IrreducibleError("an enum that is empty, or holds objects or lists")
        self.use("unions", len(types) > 1)
        typed = {"type": types[0] if len(types) == 1 else types}
        characters = sum(len(str(value)) for value in values)
        many, most_characters = self._dialect.long_enum
        is_too_long = len(values) > many and characters > most_characters
        if is_too_long or any(map(self._is_refused, values)):
            self.omits_choices = True
            return typed
        self.use("enum", len(values))
        self.use("characters", characters)
        keeps_type = len(types) == 1 or self._dialect.typed_mixed_enums
        return (typed if keeps_type else {}) | {"enum": list(values)}

    def _is_refused(self, literal: Any) -> bool:
        return isinstance(literal, str) and bool(
            re.search(self._dialect.refused_in_literals, literal)
        )

    def _member(self, key: str, member: Node, depth: int) -> dict[str, Any]:
        try:
            if self._is_refused(key):
                raise _IrreducibleError("a quote or control character in a name")
            return self.reduce(member, depth)
        except _IrreducibleError as error:
            if not isinstance(error, _TooLargeError):
                error.path = f"/{key}{error.path}"
            raise

    def _object(self, node: Node, depth: int) -> dict[str, Any]:
        listed, required = node.properties, node.listed("required")
        others = node.keywords.get("additionalProperties")
        if others or node.keywords.get("unevaluatedProperties"):
            raise _IrreducibleError("a map (an object with keys that are not listed)")
        if not listed and others is not False:
            raise _IrreducibleError("a map (an object with no listed properties)")
        if set(required) - listed.keys() or _brings_fields(node, _CONDITIONAL):
            raise _IrreducibleError("fields that `properties` does not list")
        self._reach(depth)
        optional = [key for key in listed if key not in required]
        self.use("properties", len(listed))
        self.use("characters", sum(map(len, listed)))
        self.use("optional", len(optional))
        members = {key: self._member(key, member, depth + 1) for key, member in listed.items()}
        if not self._dialect.all_required:
            return closed_object(members, required)
        absent = {key for key in optional if not _takes_null(listed[key])}
        members |= {key: _nullable(members[key]) for key in absent}
        reduced = closed_object(members, required=members)
        if absent:
            self.stand_ins[id(reduced)] = absent
        return reduced
