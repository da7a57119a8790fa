"""The type of an expression's outcome, from the types of its variables and from no value.

A type is a JSON Schema without references, which keeps only the structure. `{}` is unknown.
"""

from collections.abc import Mapping
from typing import Any

from jinja2 import nodes

from worker.formats.expressions import parse_expression
from worker.schema.nodes import Node
from worker.schema.plain import JSON_TYPES, Json, closed_object, json_type

_KEPT = ("format", "precision", "scale", "contentEncoding", "enum", "required")
_DEEPEST = 12  # a schema may refer to itself
_MOST_NODES = 20_000
_NULL = {"type": "null"}
_FILTERS = {
    **dict.fromkeys(("capitalize", "format", "join", "lower", "replace", "string"), "string"),
    **dict.fromkeys(("title", "tojson", "trim", "truncate", "upper", "urlencode"), "string"),
    **dict.fromkeys(("count", "int", "length", "wordcount"), "integer"),
    **dict.fromkeys(("float", "round", "sum"), "number"),
}
_NEVER_NULL = {"count", "float", "int", "length", "sum", "tojson", "wordcount"}


def structure(schema: Any) -> Json:
    """Any schema as a type."""
    nodes_left = _MOST_NODES

    def of(node: Node, depth: int) -> Json:
        nonlocal nodes_left
        if (nodes_left := nodes_left - 1) < 0 or not depth:
            return {}
        parts = list(node.parts("$ref", "allOf"))
        made: Json = {}
        for part in parts:
            if branches := part.children("anyOf") or part.children("oneOf"):
                made = made or either(*(of(branch, depth - 1) for branch in branches))
        if not made and node.types != JSON_TYPES:
            made = _with_types({}, set(node.types))
        for part in reversed(parts):
            required = [*made.get("required", ()), *part.listed("required")]
            made |= {key: part.keywords[key] for key in _KEPT if key in part.keywords}
            made |= {"required": list(dict.fromkeys(required))} if required else {}
            if part.properties:
                own = {name: of(child, depth - 1) for name, child in part.properties.items()}
                made["properties"] = made.get("properties", {}) | own
            for key in ("items", "additionalProperties"):
                if isinstance(inner := part.keywords.get(key), dict):
                    made[key] = of(part.child(inner), depth - 1)
                elif inner is False:
                    made[key] = False
        if made.get("format") == "time":  # JSON Schema's has a zone, and no other format's has
            del made["format"]
        return {"type": "object"} | made if "properties" in made else made

    return of(Node(schema), _DEEPEST)


def _types(kind: Json) -> set[str]:
    named = kind.get("type", ())
    return {named} if isinstance(named, str) else set(named)


def _with_types(kind: Json, types: set[str]) -> Json:
    names = sorted(
        types - {"integer"} if "number" in types else types, key=lambda t: (t == "null", t)
    )
    made = kind | {"type": names[0] if len(names) == 1 else names}
    if "enum" in made:
        made["enum"] = [one for one in made["enum"] if one is not None] + [None] * ("null" in types)
    return made if names else {}


def may_be_null(kind: Json) -> bool:
    return "null" in _types(kind) or not _types(kind)


def nullable(kind: Json) -> Json:
    return _with_types(kind, _types(kind) | {"null"}) if _types(kind) else kind


def not_null(kind: Json) -> Json:
    return _with_types(kind, _types(kind) - {"null"}) if _types(kind) else kind


def either(*kinds: Json) -> Json:
    """What holds a value of any of them. Unknown unless they are of one JSON type."""
    others = [not_null(kind) for kind in kinds if kind != _NULL]
    if not others:
        return _NULL
    merged = others[0]
    if any(kind != merged for kind in others):
        types = {name for kind in others for name in _types(kind) or {"unknown"}}
        is_scalar = types <= {"integer", "number"} or types in ({"string"}, {"boolean"})
        merged = _with_types({}, types) if is_scalar else {}
    return nullable(merged) if any(map(may_be_null, kinds)) else merged


def member(kind: Json, step: str | int) -> Json:
    if isinstance(step, int):
        return nullable(kind.get("items") or {})
    found = kind.get("properties", {}).get(step) or kind.get("additionalProperties") or {}
    is_there = step in kind.get("required", ()) and not may_be_null(kind)
    return found if is_there else nullable(found)


def record_of(members: Mapping[str, Json]) -> Json:
    """Those that may be null are optional, so that one can be added to a registered schema."""
    return closed_object(dict(members), [k for k, kind in members.items() if not may_be_null(kind)])


def type_of(source: str, variables: Mapping[str, Json]) -> Json:
    """Of a valid expression."""
    return _type_of(parse_expression(source), variables)


def _type_of(node: nodes.Node | None, variables: Mapping[str, Json]) -> Json:
    def of(inner: nodes.Node | None) -> Json:
        return _type_of(inner, variables)

    match node:
        case None:
            return _NULL
        case nodes.Name(name=name):
            return variables.get(name, {})
        case nodes.Const(value=value):
            return {"type": json_type(value)}
        case (
            nodes.Getattr(node=parent, attr=step)
            | nodes.Getitem(node=parent, arg=nodes.Const(value=str(step) | int(step)))
        ):
            return member(of(parent), step)
        case nodes.Getitem(node=parent, arg=nodes.Slice()):
            return {key: one for key, one in of(parent).items() if key in ("type", "items")}
        case nodes.Dict(items=pairs) if all(isinstance(pair.key, nodes.Const) for pair in pairs):
            return record_of({str(pair.key.as_const()): of(pair.value) for pair in pairs})
        case nodes.List(items=items) if items:
            return {"type": "array", "items": either(*map(of, items))}
        case nodes.Compare() | nodes.Test() | nodes.Not():
            return {"type": "boolean"}
        case nodes.Concat(nodes=parts):
            text = {"type": "string"}
            return nullable(text) if all(may_be_null(of(part)) for part in parts) else text
        case nodes.CondExpr(expr1=left, expr2=right) | nodes.And(left=left, right=right):
            return either(of(left), of(right))
        case (
            nodes.Or(left=left, right=right)
            | nodes.Filter(name="default" | "d", node=left, args=[right, *_])
        ):
            return either(not_null(of(left)), of(right))
        case nodes.Filter(name="first" | "last" | "min" | "max", node=parent, kwargs=[]):
            return member(of(parent), 0)
        case nodes.Filter(name=name, node=parent) if name in _FILTERS:
            kind = {"type": _FILTERS[name]}
            return nullable(kind) if name not in _NEVER_NULL and may_be_null(of(parent)) else kind
        case nodes.BinExpr(left=left, right=right):
            return _arithmetic(isinstance(node, nodes.Div | nodes.Pow), of(left), of(right))
        case nodes.Neg(node=parent):
            return _arithmetic(False, of(parent))
    return {}


def _arithmetic(may_break_up: bool, *operands: Json) -> Json:
    types = _types(either(*map(not_null, operands)))
    if types == {"integer"} and may_break_up:
        return {"type": "number"}
    return _with_types({}, types) if types <= {"integer", "number", "string"} else {}
