"""Following a value down its schema. What is learnt of a place is kept, so a walk costs little."""

from collections.abc import Iterator, Sequence
from typing import Any

from worker.formats.datafiles import Location
from worker.schema.nodes import Node

_MOST_HOPS = 6


class Spot:
    """Every schema that may apply at one place in a value, in any branch of a union."""

    def __init__(self, nodes: Sequence[Node], known: dict[Any, "Spot"] | None = None) -> None:
        self.schemas = [
            one for node in nodes for one in node.parts("allOf", "anyOf", "oneOf", "$ref")
        ]
        self.keys = dict.fromkeys(
            key for schema in self.schemas for key in schema.properties
        ).keys()
        # Whether one way to fit here is an object of which no key is listed.
        self.takes_any_object = any(_lists_no_key(node, _MOST_HOPS) for node in nodes)
        self._positions = max((len(_first_items(one)) for one in self.schemas), default=0)
        self.is_tuple = self._positions > 0
        self._known = {} if known is None else known  # shared, so that a recursive schema ends
        self._below: dict[str | int | None, Spot] = {}

    def each(self, *keywords: str) -> list[Any]:
        return [
            one.keywords[key] for one in self.schemas for key in keywords if key in one.keywords
        ]

    def below(self, step: str | int) -> "Spot":
        kind: str | int | None = step if step in self.keys else None
        if isinstance(step, int):
            kind = min(step, self._positions)
        if kind not in self._below:
            nodes = [node for schema in self.schemas for node in _below(schema, kind)]
            identity = tuple(id(node.contents) for node in nodes)
            if identity not in self._known:
                self._known[identity] = Spot(nodes, self._known)
            self._below[kind] = self._known[identity]
        return self._below[kind]

    def containers(self, value: Any, at: Location = ()) -> Iterator[tuple[Location, "Spot", Any]]:
        """Each object and array that the schema describes, outermost first. Each may be edited."""
        if self.schemas and isinstance(value, dict | list):
            yield at, self, value
            for step, member in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(member, dict | list):
                    yield from self.below(step).containers(member, (*at, step))


def _first_items(schema: Node) -> list[Node]:
    is_old_tuple = isinstance(schema.keywords.get("items"), list)
    return schema.children("items" if is_old_tuple else "prefixItems")


def _below(schema: Node, step: str | int | None) -> list[Node]:
    """None stands for any key that is not listed."""
    if isinstance(step, int):
        is_old_tuple = isinstance(schema.keywords.get("items"), list)
        rest = schema.children("additionalItems" if is_old_tuple else "items")
        return _first_items(schema)[step : step + 1] or rest
    if step is not None and step in schema.properties:
        return [schema.properties[step]]
    return [node for node in schema.children("additionalProperties") if node.contents is not False]


def _lists_no_key(node: Node, hops: int) -> bool:
    if hops == 0:
        return True
    if node.properties or node.contents is False or "object" not in node.types:
        return False
    parts = node.children("allOf") + ([node.target] if "$ref" in node.keywords else [])
    unions = [node.children(key) for key in ("anyOf", "oneOf") if key in node.keywords]
    return all(
        any(_lists_no_key(one, hops - 1) for one in choice)
        for choice in (*([part] for part in parts), *unions)
    )
