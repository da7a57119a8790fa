"""A rule's `path`: dotted keys, `[0]` for one item and `[*]` for each."""

import re
from typing import Any

from worker.formats.datafiles import Location
from worker.schema.places import Place

_STEP = re.compile(r"\[(\*|\d+)\]|(?:^|\.)([^.\[\]]+)")
# A path is checked only down to a schema with one of these keywords.
_OPEN_ENDED = ("if", "patternProperties", "dependentSchemas", "dependencies", "$dynamicRef")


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
                if isinstance(step, str) and isinstance(parent, dict):
                    found.append(((*at, step), parent.get(step)))
                elif isinstance(parent, WrongParent):
                    found.append((at, parent))
                elif parent is None:
                    found += [] if step is None else [((*at, step), None)]
                elif isinstance(step, str):
                    found.append((at, WrongParent("an object")))
                elif not isinstance(parent, list):
                    found.append((at, WrongParent("an array")))
                elif step is None:
                    found += [((*at, index), item) for index, item in enumerate(parent)]
                else:
                    found.append(((*at, step), parent[step] if step < len(parent) else None))
        return found

    def unknown_key(self, place: Place) -> tuple[str, list[str]] | None:
        """A key that the schema does not list, with the keys that it lists there.

        A rule on a misspelt key would silently pass every answer.
        """
        for step in self.steps:
            if place.each(*_OPEN_ENDED):
                return None
            if isinstance(step, str) and step not in place.keys:
                is_map = any(place.each("additionalProperties", "unevaluatedProperties"))
                is_required = any(step in schema.listed("required") for schema in place.schemas)
                if place.keys and not (is_map or is_required or place.takes_any_object):
                    return step, list(place.keys)
            if step is None and place.is_tuple:
                return None
            place = place.below(0 if step is None else step)
        return None

    def skipped_array(self, place: Place) -> str | None:
        """The path to an array of which a key is asked, as in `lines.sku`: no answer could pass."""
        for depth, step in enumerate(self.steps):
            if isinstance(step, str) and place.types - {"null"} == {"array"}:
                steps = ("[*]" if one is None else one for one in self.steps[:depth])
                return describe(tuple(steps)).replace(".[", "[") if depth else ""
            place = place.below(0 if step is None else step)
        return None


def describe(at: Location) -> str:
    text = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in at)
    return text.removeprefix(".") or "The answer"
