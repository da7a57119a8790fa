"""Stands between one run of an intent with `redact` and every provider.

`ModelCalls` passes each call through `cover`, so whatever is added to a run is searched too. Some
text is hidden before that, where more is known about it: the input, findings and a judged value.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.checks.issues import Issue
from worker.concurrency.threads import SIDE_BY_SIDE, unless_quick
from worker.formats import strictjson
from worker.providers.calls import ToolOutput, Turn
from worker.providers.upstream import Target
from worker.runtime import prompt
from worker.runtime.attached import Attached
from worker.runtime.plan import CallFormat, Plan, Shown
from worker.runtime.result import Stop, refusal
from worker.schema.places import Place

if TYPE_CHECKING:
    from worker.redaction.vault import Vault

_searching = partial(unless_quick, threads=SIDE_BY_SIDE)
_MOST_FAULTS = 10
NO_ATTACHMENTS = (
    "This attachment cannot be redacted. An intent with `redact` takes only plain text, "
    "and PDFs under `pdf: text`."
)


def _attachment_refusal() -> Stop:
    return refusal("invalid_request", NO_ATTACHMENTS)


class Veil:
    """Its methods raise DetectorError."""

    def __init__(self, vault: "Vault") -> None:
        self._vault = vault
        self._covered: dict[str | tuple[str, bool], str] = {}  # each call repeats earlier turns
        self.hide = vault.hide
        self.cut = vault.cut
        self.text = ""  # the input as it is embedded

    def call_format(self, plan: Plan, escalated: bool, target: Target) -> CallFormat:
        return plan.answer_format(target, escalated, self._vault.placeholders.holds_number)

    async def question(self, intent: Intent, given: Any, attached: Attached) -> str:
        """The user's turn. Raises Stop, and whatever the template raises."""
        if attached.files:
            raise _attachment_refusal()

        def hidden() -> str:
            vault, texts = self._vault, attached.shown
            for page in (page for text in texts for page in text.pages):
                vault.pass_over(page)
            turn, self.text = intent.hidden_input(vault, given, bool(texts))
            pages = vault.hide([list(text.pages) for text in texts]) if texts else []
            pairs = zip(texts, pages, strict=True)
            return prompt.with_texts(turn, [text._replace(pages=own) for text, own in pairs])

        turn: str = await _searching(len(strictjson.encode(given)) + attached.characters, hidden)
        self._covered[turn] = turn
        return turn

    def findings(self, issues: Sequence[Issue]) -> list[Issue]:
        """Those about a reply as such quote the model's own words, and the others real values."""
        hide = self._vault.hide_message
        return [
            issue
            if issue.source == "reply"
            else replace(issue, message=hide(issue.message), path=issue.path and _path(issue, hide))
            for issue in issues
        ]

    def restore(self, value: Any, place: Place | None = None) -> tuple[Any, list[Issue]]:
        faults: list[str] = []
        value = self._vault.placeholders.restore(value, faults, place)
        return value, [
            Issue(source="reply", code="placeholder", message=fault)
            for fault in list(dict.fromkeys(faults))[:_MOST_FAULTS]
        ]

    def restore_arguments(self, arguments: str) -> str:
        return _as_json(arguments, lambda value: self.restore(value)[0])

    async def cover(
        self, turns: tuple[Turn, ...], shown: Sequence[Shown]
    ) -> tuple[tuple[Turn, ...], list[Shown]]:
        """All of a call but its prefix. Raises Stop."""
        if any(turn.attachments for turn in turns):
            raise _attachment_refusal()
        size = sum(len(turn.text) + sum(len(o.text) for o in turn.tool_outputs) for turn in turns)
        return await _searching(size, lambda: (self._turns(turns), [*map(self._example, shown)]))

    def _turns(self, turns: tuple[Turn, ...]) -> tuple[Turn, ...]:
        vault = self._vault
        searched = [_changed(turn, self._text, self._output, vault.cover) for turn in turns]

        def output(one: ToolOutput) -> str:
            return str(vault.cover_known(one.text))

        # A later turn may have shown a value that stands undetected in an earlier one.
        return tuple(_changed(t, vault.cover_known, output, vault.cover_known) for t in searched)

    def _text(self, text: str) -> str:
        if text not in self._covered:
            self._covered[text] = self._vault.cover(text)
        return self._covered[text]

    def _output(self, output: ToolOutput) -> str:
        text, vault = output.text, self._vault
        if (key := (text, output.is_error)) not in self._covered:
            hidden = vault.hide_message(text) if output.is_error else _as_json(text, vault.hide)
            self._covered[key] = vault.cover(hidden)
        return self._covered[key]

    def _example(self, shown: Shown) -> Shown:
        """It has placeholders of its own, but may hold one of this request's values undetected."""
        question, example = shown
        question, output = self._vault.cover_known([question, example.output], numbers_anew=False)
        return question, example.model_copy(update={"output": output})


def _changed(
    turn: Turn,
    text: Callable[[str], str],
    output: Callable[[ToolOutput], str],
    arguments: Callable[[Any], Any],
) -> Turn:
    """`signed` stays: it goes only to the provider that wrote it, which checks it."""
    return replace(
        turn,
        text=text(turn.text),
        tool_calls=tuple(
            replace(call, arguments=_as_json(call.arguments, arguments)) for call in turn.tool_calls
        ),
        tool_outputs=tuple(replace(one, text=output(one)) for one in turn.tool_outputs),
    )


def _as_json(text: str, change: Callable[[Any], Any]) -> str:
    """Changes the value that the text holds, or the text itself where it is no JSON."""
    value: Any = text
    with suppress(strictjson.JsonError):
        value = strictjson.loads(text)
    if (changed := change(value)) == value:
        return text
    return str(changed) if value is text else strictjson.encode(changed).decode()


def _path(issue: Issue, hide: Callable[[str], str]) -> str:
    steps = (issue.path or "").split("/")
    return "/".join(hide(step.replace("~1", "/").replace("~0", "~")) for step in steps)
