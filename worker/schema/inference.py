"""The type of an expression's outcome, from the types of its variables and from no value.

A type is a JSON Schema without references, which keeps only the structure. `{}` is unknown.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from jinja2 import nodes

from worker.errors import close_names, hint
from worker.formats.expressions import parse_expression
from worker.formats.jinja.sandbox import spelled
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


def structure(schema: Any, unkept_formats: Collection[str] = ()) -> Json:
    """Any schema as a type, which holds all that it accepts under the keys that it lists."""
    nodes_left = _MOST_NODES

    def of(node: Node, depth: int) -> Json:
        nonlocal nodes_left
        if (nodes_left := nodes_left - 1) < 0 or not depth:
            return {}

        def any_of(nodes: Iterable[Node]) -> Json:
            return either(*(of(one, depth - 1) for one in nodes if one.contents is not False))

        parts = list(node.parts("$ref", "allOf"))
        made = _with_types({}, set(node.types)) if node.types != JSON_TYPES else {}
        branches = [one for part in parts for one in part.children("anyOf", "oneOf")]
        if branches and not any("properties" in part.keywords for part in parts):
            made = any_of(branches) or made
        for part in reversed(parts):
            required = [*made.get("required", ()), *part.listed("required")]
            made |= {key: part.keywords[key] for key in _KEPT if key in part.keywords}
            made |= {"required": list(dict.fromkeys(required))} if required else {}
        if properties := _properties(parts):
            members = {name: any_of(nodes) for name, nodes in properties.items()}
            made = {"type": "object"} | made | {"properties": members}
        for part in parts:
            if "items" in part.keywords:
                made["items"] = any_of(part.children("prefixItems", "items"))
            if others := _others(part):
                is_closed = all(one.contents is False for one in others)
                made["additionalProperties"] = not is_closed and (any_of(others) or True)
        # JSON Schema's time has a zone, and no other format's has.
        return {
            k: v for k, v in made.items() if k != "format" or v not in ("time", *unkept_formats)
        }

    return of(Node(schema), _DEEPEST)


def _properties(parts: list[Node]) -> dict[str, list[Node]]:
    """Beside its own, those that only some of its branches have."""
    own = {name: [one] for part in reversed(parts) for name, one in part.properties.items()}
    added: dict[str, list[Node]] = {}
    for part in parts if own else ():
        for branch in part.children("anyOf", "oneOf", "then", "else"):
            for inner in branch.parts("$ref", "allOf"):
                for name in inner.properties.keys() - own.keys():
                    added.setdefault(name, []).append(inner.properties[name])
    return own | dict(sorted(added.items()))


def _others(node: Node) -> list[Node]:
    """The schemas of the keys that it does not list, if it says anything of all of them."""
    patterned = map(node.child, node.keywords.get("patternProperties", {}).values())
    rest = node.children("additionalProperties")
    return [*rest, *patterned] if rest else []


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
        if all("properties" in kind for kind in others):
            merged = _either_record(others)
    return nullable(merged) if any(map(may_be_null, kinds)) else merged


def _either_record(kinds: list[Json]) -> Json:
    names = dict.fromkeys(name for kind in kinds for name in kind["properties"])
    members = {
        name: either(*(kind["properties"][name] for kind in kinds if name in kind["properties"]))
        for name in names
    }
    required = [name for name in names if all(name in kind.get("required", ()) for kind in kinds)]
    return {"type": "object", "properties": members, "required": required}


def member(kind: Json, step: str | int) -> Json:
    if isinstance(step, int):
        return nullable(kind.get("items") or {})
    found = kind.get("properties", {}).get(step, kind.get("additionalProperties"))
    found = found if isinstance(found, dict) else {}
    is_there = step in kind.get("required", ()) and not may_be_null(kind)
    return found if is_there else nullable(found)


def record_of(members: Mapping[str, Json]) -> Json:
    """Those that may be null are optional, so that one can be added to a registered schema."""
    return closed_object(dict(members), [k for k, kind in members.items() if not may_be_null(kind)])


def misspelt(kind: Json, path: Sequence[str | int]) -> str | None:
    """Says so where a path names a key that the type rules out, or that is close to one it has."""
    for depth, step in enumerate(path):
        known = kind.get("properties")
        if isinstance(step, str) and known is not None and step not in known:
            if kind.get("additionalProperties") is False or close_names(step, known):
                return f"`{spelled(tuple(path[: depth + 1]))}` does not exist.{hint(step, known)}"
            return None
        kind = member(kind, step)
    return None


def never_fits(kind: Json, wanted: Json, at: str) -> str | None:
    """The first place where no value of the one type is of the other, null aside."""
    have, takes = (
        {"number" if name == "integer" else name for name in _types(one)} - {"null"}
        for one in (kind, wanted)
    )
    if have and takes and have.isdisjoint(takes):
        return f"`{at}` is of type {min(have)}, and its schema wants {' or '.join(sorted(takes))}"
    for name in kind.get("required", ()) if "properties" in wanted else ():
        if name not in wanted["properties"] and wanted.get("additionalProperties") is False:
            return f"its schema has no field for `{at}.{name}`"
        if cause := never_fits(member(kind, name), member(wanted, name), f"{at}.{name}"):
            return cause
    return None


def type_of(source: str, variables: Mapping[str, Json]) -> Json:
    """Of a valid expression."""
    return _type_of(parse_expression(source), variables)


def _type_of(node: nodes.Node | None, variables: Mapping[str, Json]) -> Json:
    def of(inner: nodes.Node | None) -> Json:
        return _type_of(inner, variables)

    def made_of(kind: Json, *parts: nodes.Node | None) -> Json:
        """What is made of null alone is null."""
        read = [part for part in parts if not isinstance(part, nodes.Const)]
        return nullable(kind) if read and all(may_be_null(of(one)) for one in read) else kind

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
            return made_of({"type": "string"}, *parts)
        case nodes.CondExpr(expr1=left, expr2=right) | nodes.And(left=left, right=right):
            return either(of(left), of(right))
        case (
            nodes.Or(left=left, right=right)
            | nodes.Filter(name="default" | "d", node=left, args=[right, *_])
        ):
            return either(not_null(of(left)), of(right))
        case nodes.Filter(name="first" | "last" | "min" | "max", node=parent, kwargs=[]):
            return member(of(parent), 0)
        case nodes.Filter(name="int" | "float" as name, args=[_, *_]):  # with a default
            return {"type": _FILTERS[name]}
        case nodes.Filter(name=name, node=parent) if name in _FILTERS:
            return made_of({"type": _FILTERS[name]}, parent)
        case nodes.BinExpr(left=left, right=right):
            may_break_up = isinstance(node, nodes.Div | nodes.Pow)
            return made_of(_arithmetic(may_break_up, of(left), of(right)), left, right)
        case nodes.Neg(node=parent):
            return made_of(_arithmetic(False, of(parent)), parent)
    return {}


def _arithmetic(may_break_up: bool, *operands: Json) -> Json:
    types = _types(either(*map(not_null, operands)))
    if types == {"integer"} and may_break_up:
        return {"type": "number"}
    return _with_types({}, types) if types <= {"integer", "number", "string"} else {}
