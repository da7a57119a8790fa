"""Whether code that reads values of one JSON Schema can read those of another.

It follows the structure that readers rely on: types, fields, items, formats and enums. A field may
be added, and anything may be narrowed. Bounds, patterns, `if` and `not` are left out.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from referencing.exceptions import Unresolvable

from worker.formats.strictjson import brief, identity
from worker.schema.nodes import Node
from worker.schema.plain import JSON_TYPES, json_type

SOURCE = "x-enum-from"  # stands for an enum whose values only a data source knows
_MOST_FORMS = 1024
_MOST_BREAKS = 50
# A part with only these keywords adds no constraint of its own.
_NEUTRAL = {"$ref", "$defs", "definitions", "$schema", "allOf", "anyOf", "oneOf", "description"}
_ALL_VALUES: dict[str, list[Any]] = {"null": [None], "boolean": [True, False]}
_Parts = tuple[Node, ...]


class Break(NamedTuple):
    path: str  # written as a rule's path is, but with a dot before the first key too
    what: str


class _TooComplexError(Exception):
    pass


def breaks(old: Any, new: Any) -> list[str]:
    """A clause for each, such as "lines[*].sku is no longer required"."""
    if identity(old) == identity(new):
        return []
    try:
        found = _Comparison().of([Node(old)], [Node(new)])
    except Unresolvable as error:
        return [f"the reference {error.ref} cannot be followed, so nothing can be said"]
    except (_TooComplexError, RecursionError):
        return ["the schemas differ, and are too complex to compare"]
    return [f"{path.removeprefix('.') or 'the value'} {what}" for path, what in found]


def _type_of(value: Any) -> str:
    name = json_type(value)
    return "integer" if name == "number" and value == int(value) else name


class _Form:
    """One way to fit a schema: parts that all apply, with no choice left among them."""

    def __init__(self, parts: _Parts) -> None:
        self.parts = parts
        self.key = frozenset(id(part.contents) for part in parts if part.keywords.keys() - _NEUTRAL)
        self.types = set(JSON_TYPES)
        for names in (set(part.listed("type")) for part in parts if "type" in part.keywords):
            self.types &= names | {"integer"} if "number" in names else names
        self.required = {name: None for names in self.each("required") for name in names}
        self.fields = {name: None for names in self.each("properties") for name in names}
        self.fields |= self.required
        if not self.each("type") and (self.fields or self.each("items")):
            self.types = {"object" if self.fields else "array"}  # `type` was left implied
        self._values: dict[Hashable, Any] | None = None
        for options in (*self.each("enum"), *([one] for one in self.each("const"))):
            known: dict[Hashable, Any] | None = self._values
            self._values = {
                identity(one): one for one in options if known is None or identity(one) in known
            }
        if self._values is not None:
            self.types &= set(map(_type_of, self._values.values()))

    def each(self, keyword: str) -> list[Any]:
        return [part.keywords[keyword] for part in self.parts if keyword in part.keywords]

    def values(self, kind: str) -> list[Any] | None:
        """The allowed values of one JSON type. None where they are not listed."""
        if self._values is None:
            return _ALL_VALUES.get(kind)
        return [value for value in self._values.values() if _type_of(value) == kind]

    def field(self, name: str, keyword: str = "properties") -> list[Node]:
        named = [
            part.child(part.keywords[keyword][name])
            for part in self.parts
            if name in part.keywords.get(keyword, ())
        ]
        return named or self.other_fields()

    def other_fields(self) -> list[Node]:
        return [node for part in self.parts for node in part.children("additionalProperties")]

    def _arrays(self) -> Iterator[tuple[list[Node], list[Node]]]:
        """For each part, the schemas of the first positions, and that of the rest, if any."""
        for part in self.parts:
            if isinstance(part.keywords.get("items"), list):  # a tuple, in drafts before 2020
                yield part.children("items"), part.children("additionalItems")
            else:
                yield part.children("prefixItems"), part.children("items")

    def positions(self) -> int:
        return max((len(first) for first, _ in self._arrays()), default=0)

    def item(self, index: int) -> list[Node]:
        if any(index >= most for most in self.each("maxItems")):
            return [Node(False)]
        return [node for first, rest in self._arrays() for node in first[index : index + 1] or rest]


def _forms(nodes: list[Node]) -> list[_Form]:
    """The ways in which a value can fit all the nodes at once."""
    return [form for form in map(_Form, _product(map(_expand, nodes))) if form.types]


def _expand(node: Node, inside: tuple[int, ...] = ()) -> list[_Parts]:
    """The parts of each of its forms. `inside` has the id() of the schemas that led here."""
    if not isinstance(node.contents, dict):
        return [()] if node.contents else []
    if id(node.contents) in inside:  # a loop with no field or item in it adds no value
        return []
    inside = (*inside, id(node.contents))
    references = [*node.listed("$ref"), *node.listed("$dynamicRef")]
    also = [*node.children("allOf"), *map(node.lookup, references)]
    choices = [
        [parts for branch in node.children(key) for parts in _expand(branch, inside)]
        for key in ("anyOf", "oneOf")
        if key in node.keywords
    ]
    return _product([[(node,)], _product(_expand(part, inside) for part in also), *choices])


def _product(choices: Iterable[list[_Parts]]) -> list[_Parts]:
    combined: list[_Parts] = [()]
    for choice in choices:
        if len(combined) * len(choice) > _MOST_FORMS:
            raise _TooComplexError
        combined = [so_far + parts for so_far in combined for parts in choice]
    return combined


def _types_in_words(types: set[str]) -> str:
    shown = types - {"integer"} if "number" in types else types
    return "anything" if types == JSON_TYPES else " or ".join(sorted(shown))


class _Comparison:
    def __init__(self) -> None:
        self._known: dict[Hashable, list[Break]] = {}

    def of(self, old_nodes: list[Node], new_nodes: list[Node]) -> list[Break]:
        if all(node.contents in (True, {}) for node in old_nodes):
            return []
        old, new = _forms(old_nodes), _forms(new_nodes)
        return list(dict.fromkeys(self._unions(old, new)))

    def _pair(self, kind: str, old: _Form, new: _Form) -> list[Break]:
        pair = kind, old.key, new.key
        if pair not in self._known:
            self._known[pair] = []  # met again inside itself, a pair has nothing new to say
            self._known[pair] = list(islice(self._inside(kind, old, new), _MOST_BREAKS))
        return self._known[pair]

    def _unions(self, old: list[_Form], new: list[_Form]) -> Iterator[Break]:
        if not old:  # nothing could stand here, so this is an addition
            return
        was, now = ({kind for form in forms for kind in form.types} for forms in (old, new))
        if now - was == {"null"}:
            yield Break("", "may now be null")
        elif now - was:
            yield Break("", f"was {_types_in_words(was)}, and is now {_types_in_words(now)}")
        if now == JSON_TYPES != was:
            return
        for kind in sorted(now & was):
            readers = [form for form in old if kind in form.types]
            writers = [form for form in new if kind in form.types]
            yield from _added_values(kind, readers, writers)
            for writer in writers:
                # Of a union's branches, one that can read it is enough.
                yield from min((self._pair(kind, reader, writer) for reader in readers), key=len)

    def _inside(self, kind: str, old: _Form, new: _Form) -> Iterator[Break]:
        if kind == "object":
            yield from self._fields(old, new)
        elif kind == "array":
            rest = max(old.positions(), new.positions())
            for index in range(rest + 1):
                step = "[*]" if index == rest else f"[{index}]"
                if index < old.positions() and new.positions() <= index and not new.each("items"):
                    yield Break(step, "is removed")
                else:
                    yield from self._under(step, old.item(index), new.item(index))
        elif new.values(kind) is None:
            for name in old.each("format") if kind == "string" else ():
                if name not in new.each("format"):
                    yield Break("", f"no longer has the format {name}")
            for name in set(old.each(SOURCE)) - set(new.each(SOURCE)):
                yield Break("", f"is no longer limited to the items of {name}")

    def _fields(self, old: _Form, new: _Form) -> Iterator[Break]:
        for name in old.fields:
            if not _forms(old.field(name)):
                continue
            if name not in new.fields or not _forms(new.field(name)):
                yield Break(f".{name}", "is removed")
                continue
            if name in old.required and name not in new.required:
                yield Break(f".{name}", "is no longer required")
            yield from self._under(f".{name}", old.field(name), new.field(name))
        # Readers of a map take every key that it has.
        for name in new.fields:
            if name not in old.fields:
                yield from self._under(f".{name}", old.other_fields(), new.field(name))
        yield from self._under(".*", old.other_fields(), new.other_fields())
        for pattern in (p for patterns in old.each("patternProperties") for p in patterns):
            was, now = (form.field(pattern, "patternProperties") for form in (old, new))
            yield from self._under(f"./{pattern}/", was, now)

    def _under(self, step: str, old: list[Node], new: list[Node]) -> Iterator[Break]:
        return (Break(step + path, what) for path, what in self.of(old, new))


def _added_values(kind: str, old: list[_Form], new: list[_Form]) -> Iterator[Break]:
    was, now = ([form.values(kind) for form in forms] for forms in (old, new))
    if None in was:
        return
    known = {identity(value): value for values in was for value in values or ()}
    if None in now:
        yield Break("", f"is no longer limited to {brief(list(known.values()), 200)}")
    elif added := [one for values in now for one in values or () if identity(one) not in known]:
        yield Break("", f"may now also be {brief(added, 200)[1:].removesuffix(']')}")
