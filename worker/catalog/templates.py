"""A definition's `prompt`: the template that turns a request's input into the user's turn."""

from collections.abc import Iterator
from typing import Any

from worker.catalog.definition import IntentDefinition
from worker.formats import strictjson
from worker.formats.datafiles import Location
from worker.formats.expressions import Template


class Prompt:
    """`mistakes` has what is wrong with the definition's templates, each with its place."""

    def __init__(self, definition: IntentDefinition) -> None:
        self._template: Template | None = None
        self.mistakes = list(self._compile(definition))

    def _compile(self, definition: IntentDefinition) -> Iterator[tuple[Location, str]]:
        try:
            if definition.prompt is not None:
                self._template = Template(definition.prompt, ["input"])
        except ValueError as error:
            yield ("prompt",), str(error)

    def render(self, given: Any) -> str:
        """Raises whatever the template raises on this input."""
        if self._template:
            return self._template.render(input=given)
        return given if isinstance(given, str) else strictjson.dumps(given)
