"""Cases as they can be learned from: checked, with one answer each, and each once."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from worker.catalog.definition import Example
from worker.catalog.intent import Intent
from worker.catalog.learning import choice_fields
from worker.checks.issues import summarize
from worker.documents.document import PDF, TEXT
from worker.errors import WorkerError
from worker.evaluation.cases import Case
from worker.evaluation.expectations import completed, misfit_of
from worker.evaluation.scoring import meaning
from worker.formats import strictjson
from worker.formats.words import counted
from worker.learning import duplicates, texts
from worker.runtime.veil import NO_ATTACHMENTS

_MOST_LISTED = 10


class Lesson(msgspec.Struct, frozen=True):
    case: Case
    text: str
    digest: int
    value: Any  # to learn. UNSET unless it is whole and undisputed, and there is no attachment
    hidden: Any = UNSET  # under `redact`, what it expects with the placeholders of its input

    @property
    def outcome(self) -> Any:
        """Equal for cases that expect the same."""
        expected = self.case.expected if self.hidden is UNSET else self.hidden
        return self.case.fails or ("value", meaning(expected))

    @property
    def expectation(self) -> str:
        case = self.case
        return f"fails: {case.fails}" if case.fails else strictjson.dumps(case.expected)

    def as_example(self, intent: Intent) -> Example | None:
        example = Example.model_construct(input=self.case.request.input, output=self.value)
        return example if self.value is not UNSET and intent.can_show(example) else None


def mistake_in(case: Case, intent: Intent) -> str | None:
    """Why no run of the intent could have given what the case expects."""
    if issues := intent.check_input(case.request.input):
        return summarize(issues)
    as_text = {TEXT, PDF} if intent.pdf == "text" else {TEXT}
    if intent.redactor and any(one.media_type not in as_text for one in case.request.attachments):
        return NO_ATTACHMENTS
    try:
        intent.user_turn(case.request.input, bool(case.request.attachments))
        if intent.redactor:
            intent.text_of(case.request.input)
    except Exception as error:
        return f"The prompt fails on this input: {str(error).rstrip('.')}."
    return None if case.fails else misfit_of(case.expected, intent.shape.current())


def read_lessons(
    intent: Intent, cases: Sequence[Case], note: Callable[[str], None]
) -> list[Lesson]:
    """Raises WorkerError for cases that do not fit the intent."""
    scored = [case for case in cases if case.is_scored]
    if unscored := len(cases) - len(scored):
        note(f"Left out, since they expect nothing: {counted(unscored, 'case')}.")
    if wrong := [f"{c.where}: {mistake}" for c in scored if (mistake := mistake_in(c, intent))]:
        cure = f"{counted(len(wrong), 'case')} cannot be right for {intent.name}. "
        cure += "Correct or remove them, or change the intent."
        raise WorkerError("\n".join([*wrong[:_MOST_LISTED], cure]))
    return [_lesson(case, intent) for case in scored]


def _lesson(case: Case, intent: Intent) -> Lesson:
    request, shape = case.request, intent.shape.current()
    text, value = intent.text_of(request.input), completed(case.expected, shape.root)
    if request.attachments:
        files = strictjson.canonical(request.attachments).decode()
        return Lesson(case, text, texts.digest(text + files), UNSET)
    hidden = UNSET
    if intent.redactor and not case.fails and choice_fields(shape) is None:
        # Two cases that differ only in hidden values are one case, and no dispute.
        example = Example.model_construct(input=request.input, output=case.expected)
        hidden = intent.as_shown(example)[1].output
    value = UNSET if case.fails or shape.check(value) else value
    return Lesson(case, text, texts.digest(text), value, hidden)


def each_once(lessons: Sequence[Lesson], note: Callable[[str], None]) -> list[Lesson]:
    """In an order that has nothing to do with the files', so any part of it is a fair sample."""
    by_input: dict[int, list[Lesson]] = {}
    for lesson in lessons:
        by_input.setdefault(lesson.digest, []).append(lesson)
    disputes = {key: found for key, same in by_input.items() if (found := [*_disputing(same)])}
    if disputes:
        places = "; ".join(
            f"{by_input[key][0].case.where} and {found[0].case.where}"
            for key, found in [*disputes.items()][:_MOST_LISTED]
        )
        note(
            f"Not learned from, since each has two different labels: "
            f"{counted(len(disputes), 'input')} ({places}). "
            "Keep the right label, and remove the other."
        )
    # The traffic has ambiguous inputs too, so each still tests thresholds, with one of its labels.
    unique = [
        replace(same[key % len(same)], value=UNSET) if key in disputes else same[0]
        for key, same in sorted(by_input.items())
    ]
    kinds = [(one.outcome, one.case.request.attachments) for one in unique]
    kept = (
        [unique[n] for n in duplicates.distinct([one.text for one in unique], kinds)]
        if unique
        else []
    )
    if repeats := len(lessons) - len(kept) - sum(len(by_input[key]) - 1 for key in disputes):
        note(
            f"Counted once with another that is the same or nearly so: {counted(repeats, 'case')}."
        )
    return kept


def _disputing(same_input: list[Lesson]) -> Iterator[Lesson]:
    return (one for one in same_input[1:] if one.outcome != same_input[0].outcome)
