"""A definition's `steps`, compiled. The intents that they name are found in `linking`."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from worker.catalog.definition import IntentDefinition, Step
from worker.catalog.input_keys import path_mistakes
from worker.errors import hint, missing_extra
from worker.formats.datafiles import Location
from worker.formats.expressions import Expression
from worker.formats.jinja.chunks import LIBRARY
from worker.schema.plain import closed_object

_Mistakes = Iterator[tuple[Location, str]]
_NAMES = ("input", "attachments", "steps")
_ATTACHMENTS = {
    "type": "array",
    "items": closed_object({"media_type": {}, "text": {}, "pages": {}}),
}
_OF_A_MODEL = (
    *("system", "instruction", "requirements", "prompt", "examples", "show_schema", "repair"),
    *("provider", "model", "params", "escalate", "judge", "abstain", "tools", "data_sources"),
    "learn",
)


class CompiledStep:
    when: Expression | None = None
    each: Expression | None = None
    input: Expression | None = None

    def __init__(self, step: Step) -> None:
        self.id = step.id
        self.name, _, version = step.intent.partition("@")
        self.version = version or None
        self.has_own_input = step.input is not None or step.each is not None
        given = step.attachments
        self.takes_attachments = not self.has_own_input if given is None else given

    @property
    def expressions(self) -> dict[str, Expression]:
        found = {"when": self.when, "each": self.each, "input": self.input}
        return {key: one for key, one in found.items() if one}


class Steps:
    """`mistakes` has what is wrong with them, each with its place."""

    def __init__(self, definition: IntentDefinition) -> None:
        self.all = [CompiledStep(step) for step in definition.steps]
        self.result: Expression | None = None
        self.expressions: dict[Location, Expression] = {}
        self.mistakes = list(self._compile(definition))

    def __bool__(self) -> bool:
        return bool(self.all)

    @property
    def read_attachments(self) -> bool:
        return any(one.reads(("attachments",)) for one in self.expressions.values())

    @property
    def use_attachments(self) -> bool:
        return self.read_attachments or any(step.takes_attachments for step in self.all)

    @property
    def lacks(self) -> str | None:
        """A library that they need, in words that go on from the intent's name."""
        splits = any(re.search(r"\|\s*chunks\b", one.source) for one in self.expressions.values())
        return missing_extra(LIBRARY, "documents") if splits else None

    @property
    def giving_result(self) -> CompiledStep | None:
        """The step whose value is the result as it stands, and is always that of one run."""
        keys = self.result.keys if self.result else ("steps", self.all[-1].id)
        found = next((step for step in self.all if keys == ("steps", step.id)), None)
        return found if found and not (found.when or found.each) else None

    def _compile(self, definition: IntentDefinition) -> _Mistakes:
        if not definition.steps:
            if definition.result is not None:
                yield ("result",), "only an intent with `steps` has a result to choose."
            return
        for key in definition.as_written().keys() & _OF_A_MODEL:
            yield (
                (key,),
                "an intent with `steps` calls no model itself; put this in a step's intent.",
            )
        for index, (written, step) in enumerate(zip(definition.steps, self.all, strict=True)):
            if step.id in (one.id for one in self.all[:index]):
                yield ("steps", index, "id"), f"an earlier step is called '{step.id}' too."
            for key in ("when", "each", "input"):
                if (source := getattr(written, key)) is not None:
                    names = (*_NAMES, "item") if key == "input" and written.each else _NAMES
                    yield from self._add(at := ("steps", index, key), source, names, index)
                    setattr(step, key, self.expressions.get(at))
        if definition.result is not None:
            yield from self._add(("result",), definition.result, _NAMES, len(self.all))
            self.result = self.expressions.get(("result",))
        yield from self.key_mistakes(("input",), definition.input)
        yield from self.key_mistakes(("attachments",), _ATTACHMENTS)

    def _add(self, at: Location, source: str, names: Sequence[str], place: int) -> _Mistakes:
        try:
            expression = self.expressions[at] = Expression(source, names)
        except ValueError as error:
            yield at, str(error)
            return
        ids = [step.id for step in self.all]
        for name, key, *_ in (path for path in expression.paths if len(path) > 1):
            if name == "steps" and key not in ids:
                yield at, f"there is no step '{key}'.{hint(str(key), ids)}"
            elif name == "steps" and key not in ids[:place]:
                cause = "steps run in the order written, and cannot form a cycle"
                yield at, f"the step '{key}' has no value yet: {cause}."

    def key_mistakes(self, root: tuple[str, ...], schema: Any) -> _Mistakes:
        """Of the keys that are read below that place, by its schema."""
        for at, expression in self.expressions.items():
            below = [path[len(root) :] for path in expression.paths if path[: len(root)] == root]
            for mistake in path_mistakes([(".".join(root), *keys) for keys in below], schema):
                yield at, mistake
