"""What a JSON Schema says about one place in a value."""

from collections.abc import Iterator, Sequence
from typing import Any

from worker.checks.schemas import resolve_reference, root_types


class Place:
    """A place that the schema does not describe takes any value."""

    def __init__(self, document: Any, node: Any = None) -> None:
        self._document = document
        self._node = document if node is None else node

    @property
    def types(self) -> frozenset[str]:
        return root_types(self._node, self._document)

    @property
    def keys(self) -> list[str]:
        return [key for node in self._forms(self._node) for key in node.get("properties", ())]

    def at(self, steps: Sequence[str | int]) -> "Place":
        if not steps:
            return self
        step = steps[0]
        children = (
            node.get("items") if isinstance(step, int) else node.get("properties", {}).get(step)
            for node in self._forms(self._node)
        )
        found = next((child for child in children if isinstance(child, dict)), True)
        return Place(self._document, found).at(steps[1:])

    def always_has(self, key: str) -> bool:
        """Whether an object here holds the key, and not as null."""
        required = any(key in node.get("required", ()) for node in self._forms(self._node))
        return required and "null" not in self.at([key]).types

    def _forms(self, node: Any, hops: int = 6) -> Iterator[dict[str, Any]]:
        if isinstance(node, dict) and hops:
            yield node
            inner = [*node.get("allOf", ()), *node.get("anyOf", ()), *node.get("oneOf", ())]
            if "$ref" in node:
                inner.append(resolve_reference(self._document, node["$ref"]))
            for one in inner:
                yield from self._forms(one, hops - 1)
