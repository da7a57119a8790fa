"""A rule's `path`: dotted keys, `[0]` for one item and `[*]` for each."""

import re
from typing import Any

from worker.formats.datafiles import Location
from worker.schema.places import Place

_STEP = re.compile(r"\[(\*|\d+)\]|(?:^|\.)([^.\[\]]+)")
# A path is checked only down to a schema with one of these keywords.
_OPEN_ENDED = {"if", "patternProperties", "prefixItems"}
_COMBINATIONS = {"$ref", "allOf", "anyOf", "oneOf"}


class WrongParent:
    """Stands for a match whose parent is not the object or array that the path needs."""

    def __init__(self, expected: str) -> None:
        self.expected = expected


class ValuePath:
    """Raises ValueError if malformed."""

    def __init__(self, text: str) -> None:
        self.steps: tuple[str | int | None, ...] = ()  # None is [*]
        position = 0
        while position < len(text):
            step = _STEP.match(text, position)
            if not step or text.startswith(("$.", "/", ".")):
                raise ValueError("write a path like total, buyer.name, items[0] or items[*].sku.")
            self.steps += (step[2] or (None if step[1] == "*" else int(step[1])),)
            position = step.end()

    def matches(self, root: Any) -> list[tuple[Location, Any]]:
        """Each place with its value. An absent one is None, and `[*]` over nothing is no place."""
        found: list[tuple[Location, Any]] = [((), root)]
        for step in self.steps:
            parents, found = found, []
            for at, parent in parents:
                if isinstance(parent, WrongParent):
                    found.append((at, parent))
                elif parent is None:
                    found += [] if step is None else [((*at, step), None)]
                elif isinstance(step, str) and isinstance(parent, dict):
                    found.append(((*at, step), parent.get(step)))
                elif isinstance(step, str):
                    found.append((at, WrongParent("an object")))
                elif not isinstance(parent, list):
                    found.append((at, WrongParent("an array")))
                elif step is None:
                    found += [((*at, index), item) for index, item in enumerate(parent)]
                else:
                    found.append(((*at, step), parent[step] if step < len(parent) else None))
        return found

    def unknown_key(self, root: Place) -> tuple[str, list[str]] | None:
        """A key that the schema does not list, with the keys that it lists there.

        A rule on a misspelt key would silently pass every answer.
        """
        places = [root]
        for step in self.steps:
            schemas = [schema for place in places for schema in place.schemas]
            if any(one.keywords.keys() & (_OPEN_ENDED | _COMBINATIONS) for one in schemas):
                return None
            listed = [key for place in places for key in place.keys]
            if isinstance(step, str) and step not in listed:
                allowed = any(
                    schema.keywords.get("additionalProperties") or step in schema.listed("required")
                    for schema in schemas
                )
                return (step, listed) if listed and not allowed else None
            places = [inner for place in places for inner in place.below(step)]
        return None


def describe(at: Location) -> str:
    text = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
    return text.removeprefix(".") or "The answer"
