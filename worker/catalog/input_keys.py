"""The keys that a prompt or an expression reads, held against their schema."""

from collections.abc import Collection, Iterator
from typing import Any

from worker.checks.schemas import Schema, SchemaError
from worker.errors import hint
from worker.formats.jinja.sandbox import Path, spelled
from worker.formats.spelling import meant
from worker.schema.nodes import Node
from worker.schema.places import Place
from worker.schema.plain import nested_objects

_MOST_UNIONS = 4  # inside each other; a reference may lead back to its own union


def listed_keys(schema: Any) -> frozenset[str]:
    """At any depth. The schema may be malformed."""
    return frozenset(
        key
        for one in nested_objects(schema)
        for keyword in ("properties", "required")
        if isinstance(one.get(keyword), dict | list)
        for key in one[keyword]
        if isinstance(key, str)
    )


def path_mistakes(paths: Collection[Path], schema: Any) -> Iterator[str]:
    if not isinstance(schema, dict) or all(len(path) == 1 for path in paths):
        return
    try:
        Schema(schema)
    except SchemaError:
        return  # reported at its own place
    root, listed = Place.of(schema), listed_keys(schema)
    read = {step for path in paths for step in path}
    for path in paths:
        place = root
        for depth, step in enumerate(path[1:], 1):
            if isinstance(step, str) and step not in place.keys:
                parent = spelled(path[:depth])
                if "object" not in place.types:
                    kinds = " or ".join(sorted(place.types))
                    cure = f" To call the method, write {step}()." * hasattr("", step)
                    yield f"by its schema, {parent} is of type {kinds}, with no key '{step}'.{cure}"
                elif all(map(_is_closed, place.nodes)) or (
                    step not in listed and _is_slip(step, place, read)
                ):
                    yield f"the schema of {parent} has no '{step}'.{hint(step, place.keys)}"
            if (
                len(below := place.below(step).nodes) != 1
                or place.is_tuple
                or below[0].contents is True
            ):
                break
            place = place.below(step)


def _is_closed(node: Node, unions: int = _MOST_UNIONS) -> bool:
    """Whether it allows no key but those that it lists."""
    if not unions or any(Place([node]).each("patternProperties")):
        return False
    for part in node.parts("$ref", "allOf"):
        branches = [one for one in part.children("anyOf", "oneOf") if "object" in one.types]
        if part.keywords.get("additionalProperties") is False or (
            branches and all(_is_closed(branch, unions - 1) for branch in branches)
        ):
            return True
    return False


def _is_slip(key: str, place: Place, read: Collection[object]) -> bool:
    """A prompt that reads `line1` does not mean that by `line2`."""
    unread = [one for one in place.keys if one not in read]
    invites_others = any(place.each("additionalProperties", "patternProperties"))
    return not invites_others and meant(key, unread) is not None
