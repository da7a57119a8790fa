"""A JSON Schema as a tree of kinds. What has no place in that tree, such as `not`, is left out."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from worker.records.wire import logical, numbers, scalars
from worker.records.wire.errors import UnusableSchemaError
from worker.records.wire.kinds import (
    ANY,
    NULL,
    OMITTED,
    REQUIRED,
    Array,
    Field,
    Kind,
    Leaf,
    Map,
    Record,
    Union,
)
from worker.schema.nodes import Node
from worker.schema.plain import Json, json_type

_TEMPORAL = ("time", "date-time", "local-date-time")
_MOST_PARTS = 200  # of an `allOf` that multiplies through its references
_Keywords = Mapping[str, Any]


def kind_of(root: Node) -> Kind:
    reading = _Reading()
    kind = reading.kind(root)
    # Fields come last, so that a cycle through a record meets nothing that is half made.
    for record, parts in reading.unfilled:
        reading.fill(record, parts)
    return kind


class _Reading:
    def __init__(self) -> None:
        self.unfilled: list[tuple[Record, list[Node]]] = []
        self._kinds: dict[int, Kind] = {}
        self._records: dict[tuple[int, ...], Record] = {}

    def kind(self, node: Node) -> Kind:
        if (key := id(node.contents)) not in self._kinds:
            self._kinds[key] = ANY  # for a cycle that passes no record
            self._kinds[key] = self._new(list(islice(node.parts("$ref", "allOf"), _MOST_PARTS)))
        return self._kinds[key]

    def _new(self, parts: list[Node]) -> Kind:
        keywords = ChainMap(*(part.keywords for part in parts))
        values = next((part.values for part in parts if part.values is not None), None)
        types = next((part.listed("type") for part in parts if "type" in part.keywords), [])
        if values is not None:
            types = types or sorted({json_type(value) for value in values})
        if not types and keywords.keys() & {"properties", "items"}:
            types = ["object" if "properties" in keywords else "array"]
        branches = [one for part in parts for one in part.children("anyOf", "oneOf")]
        if branches and "properties" not in keywords and types in ([], ["object"]):
            return _union([self.kind(one) for one in branches])
        return _union([self._of_type(one, parts, keywords, values) for one in types] or [ANY])

    def _of_type(self, name: str, parts: list[Node], keywords: _Keywords, values: Any) -> Kind:
        if name == "array":
            items = [one for part in parts for one in part.children("prefixItems", "items")]
            return Array(_union([self.kind(o) for o in items if o.contents is not False] or [ANY]))
        if name != "object":
            return _leaf(name, keywords, values)
        if keywords.get("title") == logical.ANY_DECIMAL:
            return logical.ANY_DECIMAL_IN_JSON
        others = self._others(parts)
        if others and not keywords.get("properties") and not keywords.get("required"):
            return Map(others)
        telling = {"properties", "required", "additionalProperties"}
        key = tuple(id(part.contents) for part in parts if part.keywords.keys() & telling)
        if key not in self._records:
            self._records[key] = Record(others=others, is_whole=False)
            self.unfilled.append((self._records[key], parts))
        return self._records[key]

    def _others(self, parts: list[Node]) -> Kind | None:
        found = [one for part in parts for one in part.children("additionalProperties")]
        patterned = [
            part.child(one)
            for part in parts
            for one in part.keywords.get("patternProperties", {}).values()
        ]
        allowed = [one for one in found if one.contents is not False] + patterned
        if not allowed:
            return None if found else ANY
        return _union([self.kind(one) for one in allowed])

    def fill(self, record: Record, parts: list[Node]) -> None:
        required = [name for part in parts for name in part.listed("required")]
        for part in parts:
            for name, node in part.properties.items():
                known = record.fields.get(name)
                if node.contents is not False and (known is None or known.kind is ANY):
                    default = REQUIRED if name in required else OMITTED
                    record.fields[name] = Field(self.kind(node), default)
        for name in required:
            if isinstance(name, str):  # draft 3 has `required: true`
                record.fields.setdefault(name, Field(record.others or ANY))


def _union(kinds: list[Kind]) -> Kind:
    flat = [one for kind in kinds for one in (kind.branches if isinstance(kind, Union) else [kind])]
    if ANY in flat:
        return ANY
    distinct = {repr(one.schema) if isinstance(one, Leaf) else one: one for one in flat}
    branches = list(distinct.values())
    plain = [one.schema for one in branches if isinstance(one, Leaf)]
    if {"type": "number"} in plain:  # which holds the integers too
        branches = [
            o for o in branches if not (isinstance(o, Leaf) and o.schema["type"] == "integer")
        ]
    return branches[0] if len(branches) == 1 else Union(branches)


def _leaf(name: str, keywords: _Keywords, values: list[Any] | None) -> Leaf:
    if name == "null":
        return NULL
    if name not in ("string", "integer", "number", "boolean"):
        raise UnusableSchemaError("it names a type that JSON does not have")
    format, narrow = keywords.get("format"), keywords.get("connect.type")
    sizes = {key: keywords[key] for key in ("precision", "scale") if type(keywords.get(key)) is int}
    if leaf := _from_connect(name, keywords):
        return leaf
    schema: Json = {"type": name}
    if name == "string":
        if format in (*_TEMPORAL, "date", "uuid"):
            schema |= {"format": format, **(sizes if format in _TEMPORAL else {})}
        elif keywords.get("contentEncoding") == "base64" or narrow == "bytes":
            return Leaf(scalars.BYTES.schema, scalars.checked(scalars.from_base64))
        elif values is not None:
            schema["enum"] = [value for value in values if isinstance(value, str)]
    elif name != "boolean" and format == "decimal":
        scale = sizes.get("scale", 0 if name == "integer" or sizes else None)
        exact = (
            numbers.ANY_DECIMAL if scale is None else numbers.decimal(sizes.get("precision"), scale)
        )
        whole = numbers.INTEGER.write if name == "integer" else None
        check = scalars.checked(exact.write)
        return Leaf(exact.schema | schema, (lambda v: whole(check(v))) if whole else check)
    elif name == "integer":
        return numbers.SIGNED.get(str(narrow or format), numbers.INTEGER)
    elif name == "number":
        widths = {"float": "float", "float32": "float", "double": "double", "float64": "double"}
        schema |= {"format": width} if (width := widths.get(str(narrow or format))) else {}
    return Leaf(schema)


def _from_connect(name: str, keywords: _Keywords) -> Leaf | None:
    """Confluent's converter puts a logical type's name in `title`."""
    title = keywords.get("connect.name") or keywords.get("title")
    given = keywords.get("connect.type")
    bases = [given] if given else ["int32", "int64"] if name == "integer" else [name]
    for base in bases:
        if leaf := logical.named(title, base, keywords.get("connect.parameters")):
            in_json = logical.in_json(leaf)
            is_number = title == logical.DECIMAL and name != "string"
            return replace(in_json, write=scalars.checked(leaf.write)) if is_number else in_json
    return None
