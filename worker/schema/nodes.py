"""The one way to walk a JSON Schema and to follow its references. Nothing is ever fetched."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import Any, Self

from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing import Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT4, DRAFT202012, specification_with

from worker.schema.plain import JSON_TYPES, Json, json_type

Draft = Specification[Any]
_MOST_HOPS = 6  # through references and combinations, which may loop, or double at each step
_UNKNOWN = {"additionalProperties": True}  # for a schema out of reach: any value, with any key


class Node:
    """A schema, or one inside it, that knows what its references are relative to.

    `Node(document)` is the root. Nodes remember what they find, so the document must not change.
    """

    def __init__(self, contents: Any, resolver: Any = None, draft: Draft = DRAFT202012) -> None:
        self.contents = contents
        self.keywords: Json = contents if isinstance(contents, dict) else {}  # none for a boolean
        named = self.keywords.get("$schema")
        self.draft = specification_with(named, default=draft) if isinstance(named, str) else draft
        self._resource = _lenient(self.draft).create_resource(contents)
        self._resolver = resolver or REGISTRY.resolver_with_root(self._resource)
        self._children: dict[int, Self] = {}

    def listed(self, keyword: str) -> list[Any]:
        """A keyword's value as a list, whether it holds several, one or is absent."""
        value = self.keywords.get(keyword, [])
        return value if isinstance(value, list) else [value]

    def child(self, contents: Any) -> Self:
        """The node for a schema that is written inside this one."""
        if id(contents) not in self._children:
            child = self._children[id(contents)] = type(self)(contents, self._resolver, self.draft)
            child._resolver = self._resolver.in_subresource(child._resource)  # its `$id`, if any
        return self._children[id(contents)]

    def children(self, *keywords: str) -> list[Self]:
        return [self.child(one) for keyword in keywords for one in self.listed(keyword)]

    @cached_property
    def properties(self) -> dict[str, Self]:
        return {name: self.child(one) for name, one in self.keywords.get("properties", {}).items()}

    def lookup(self, reference: str) -> Self:
        """Within the document and the drafts' own meta-schemas. Raises Unresolvable."""
        _need_stack(frames=20)
        try:
            found = self._resolver.lookup(reference)
        except (AttributeError, TypeError, ValueError):  # `referencing` met a malformed schema
            raise Unresolvable(reference) from None
        return type(self)(found.contents, found.resolver, self.draft)

    @cached_property
    def target(self) -> Self:
        """What `$ref` points to; without one, this node. Never raises."""
        try:
            return self.lookup(self.keywords["$ref"]) if "$ref" in self.keywords else self
        except Unresolvable:
            return self.child(_UNKNOWN)

    def parts(self, *combinations: str, hops: int = _MOST_HOPS) -> Iterator[Self]:
        """This node, then those that it reaches by these keywords, such as `$ref` and `allOf`."""
        yield self if hops else self.child(_UNKNOWN)
        for keyword in combinations:
            if hops and keyword in self.keywords:
                for node in [self.target] if keyword == "$ref" else self.children(keyword):
                    yield from node.parts(*combinations, hops=hops - 1)

    @property
    def values(self) -> list[Any] | None:
        """The values that its own `enum` or `const` allows. None where it has neither."""
        only = [self.keywords["const"]] if "const" in self.keywords else None
        return self.listed("enum") if "enum" in self.keywords else only

    @cached_property
    def types(self) -> frozenset[str]:
        """The JSON types that it may accept; all of them where it does not say."""
        return self._types(_MOST_HOPS)

    def _types(self, hops: int) -> frozenset[str]:
        if hops == 0:
            return JSON_TYPES
        if "type" in self.keywords:
            return frozenset(self.listed("type"))
        if self.values is not None:
            return frozenset(map(json_type, self.values))
        if "$ref" in self.keywords:
            return self.target._types(hops - 1)
        if branches := self.children("anyOf") or self.children("oneOf"):
            return frozenset().union(*(branch._types(hops - 1) for branch in branches))
        return JSON_TYPES.intersection(*(part._types(hops - 1) for part in self.children("allOf")))


def _need_stack(frames: int) -> None:
    """Raises RecursionError early: at the limit itself, the Rust maps in `referencing` panic."""
    if frames:
        _need_stack(frames - 1)


@cache
def _lenient(draft: Draft) -> Draft:
    """Unchanged, `referencing` can take a property named `id` or `$id` for an identifier."""
    keyword = "id" if draft is DRAFT4 else "$id"

    def id_of(schema: Any) -> str | None:
        has_id = isinstance(schema, dict) and isinstance(schema.get(keyword), str)
        return draft.id_of(schema) if has_id else None

    return Specification(  # type: ignore[call-arg]
        name=draft.name,
        id_of=id_of,
        subresources_of=draft.subresources_of,
        maybe_in_subresource=draft.maybe_in_subresource,
        anchors_in=lambda _, schema: draft.anchors_in(schema),
    )
