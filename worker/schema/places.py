"""What a JSON Schema says about one place in a value."""

from collections.abc import Sequence
from functools import cached_property

from worker.schema.nodes import Node


class Place(Node):
    """Sees into every branch of a union. A place that no branch describes takes any value."""

    @cached_property
    def schemas(self) -> list["Place"]:
        """The schemas that apply here, and the branches of unions, which may."""
        return list(self.parts("allOf", "anyOf", "oneOf", "$ref"))

    @property
    def keys(self) -> list[str]:
        return [key for schema in self.schemas for key in schema.properties]

    def below(self, step: str | int | None) -> list["Place"]:
        """What each of its schemas says of a key. Any other step stands for an array's items."""
        found = (
            schema.properties.get(step)
            if isinstance(step, str)
            else schema.child(schema.keywords.get("items"))
            for schema in self.schemas
        )
        return [place for place in found if place and isinstance(place.contents, dict)]

    def at(self, steps: Sequence[str | int]) -> "Place":
        """Where several schemas describe a step, the first is taken."""
        if not steps:
            return self
        return (self.below(steps[0]) or [self.child(True)])[0].at(steps[1:])

    def always_has(self, key: str) -> bool:
        """Whether an object here holds the key, and not as null."""
        required = any(key in schema.listed("required") for schema in self.schemas)
        return required and "null" not in self.at([key]).types
