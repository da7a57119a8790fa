"""A definition's `prompt`: the template that turns a request's input into the user's turn."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from worker.catalog.definition import IntentDefinition
from worker.catalog.input_keys import listed_keys, path_mistakes
from worker.formats import strictjson
from worker.formats.datafiles import Location
from worker.formats.expressions import Template
from worker.formats.jinja.blanks import Reading
from worker.formats.jinja.sandbox import Path

_Mistakes = Iterator[tuple[Location, str]]
_QUOTED = re.compile(r"(?<!`)`[^`\n]+`(?!`)")
_JINJA_ON_INPUT = re.compile(
    r"\{\{-?\s*input\s*(?:[.\[|~][^{}]*|or\s[^{}]*|-)?\}\}"
    r"|\{%-?\s*(?:if|if not|for [\w, ]+ in)\s+input\b[^{}]*%\}"
)
_OTHER_PLACEHOLDER = re.compile(r"(?:\$?\{\s*input\b[\w.]*\s*\}|\$input\b)")


class Prompt:
    """`mistakes` has what is wrong with the definition's templates, each with its place."""

    def __init__(self, definition: IntentDefinition) -> None:
        self._template: Template | None = None
        self._optional: frozenset[str] = frozenset()
        self.mistakes = [*_misplaced_templates(definition), *self._compile(definition)]

    def _compile(self, definition: IntentDefinition) -> _Mistakes:
        if definition.prompt is None:
            return
        try:
            self._template = Template(definition.prompt, ["input"])
        except ValueError as error:
            yield ("prompt",), str(error)
            return
        # An input has passed its schema, so a listed key that it lacks is an optional one.
        self._optional = listed_keys(definition.input)
        for mistake in path_mistakes(self._template.paths, definition.input):
            yield ("prompt",), mistake
        if not self._template.paths and (found := _OTHER_PLACEHOLDER.search(definition.prompt)):
            yield ("prompt",), f"{found[0]} is not filled in; write {{{{ input }}}}."

    def render(self, given: Any, has_attachments: bool = False) -> str:
        """Raises whatever the template raises on this input, and ValueError if it loses it."""
        if not self._template:
            return given if isinstance(given, str) else strictjson.dumps(given)
        with Reading() as reading:
            turn = self._template.render(input=given)
        if has_attachments and _is_empty(given):
            return turn
        for gap in reading.gaps:
            if (
                gap.absent
                and gap.key not in self._optional
                and _has_unread(given, self._template.paths)
            ):
                raise ValueError(f"it shows the key '{gap.key}', which is missing{_offer(given)}")
        is_lost = reading.is_hollow(turn) or not (reading.found or _is_empty(given))
        if has_attachments or not is_lost:
            return turn
        if paths := ", ".join(dict.fromkeys(reading.nulls)):
            raise ValueError(f"it finds nothing at {paths}{_offer(given)}")
        raise ValueError("it never uses `input`, so the model would not see it")


def _is_empty(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_empty, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str) and not value.strip())


def _has_unread(value: Any, paths: Sequence[Path]) -> bool:
    """Whether it holds something that no path leads to, which a missing key may have meant."""
    if _is_empty(value):
        return False
    if not (paths and isinstance(value, dict)):  # a loop or a dot on text may read none of it
        return isinstance(value, list) or all(len(path) > 1 for path in paths)
    return any(
        _has_unread(member, [path[1:] for path in paths if path[1:2] == (key,)])
        for key, member in value.items()
    )


def _offer(given: Any) -> str:
    if isinstance(given, str):
        return "; the input is plain text"
    filled = [key for key in given if not _is_empty(given[key])] if isinstance(given, dict) else []
    return f"; the input has {', '.join(filled)[:100]}" if filled else ""


def _misplaced_templates(definition: IntentDefinition) -> _Mistakes:
    texts: dict[Location, str] = {
        ("system",): definition.system,
        ("instruction",): definition.instruction,
    }
    texts |= {("requirements", index): one for index, one in enumerate(definition.requirements)}
    for index, one in enumerate(definition.judge.criteria if definition.judge else ()):
        texts["judge", "criteria", index] = one
    for at, text in texts.items():
        if found := "{" in text and _JINJA_ON_INPUT.search(_QUOTED.sub("", text)):
            cure = "Move it to `prompt`, or put it in `backticks` if it is meant as written."
            yield at, f"only `prompt` is a template, so {found[0]} is not filled in. {cure}"
