"""From lessons to what is learned: each part in the order in which a request meets it."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

import numpy as np
from msgspec import UNSET

from worker.catalog.learning import basis_of, choice_fields
from worker.evaluation.learn import suspects
from worker.evaluation.learn.calibrating import calibrate
from worker.evaluation.learn.course import Course, UnsupportedError
from worker.evaluation.learn.embedding import embed
from worker.evaluation.learn.lessons import Lesson, each_once
from worker.evaluation.learn.specializing import specialize, split
from worker.formats import strictjson
from worker.formats.words import counted
from worker.learning.bounds import fewest_cases
from worker.learning.learned import Facts, Learned
from worker.learning.settings import Learn, as_percentage
from worker.learning.vectors import Packed, packed
from worker.runtime.consulting import EXAMPLE_TOKENS, tokens_of

_NOISE = 0.05  # of the way from chance to full agreement between neighbours
_TO_TELL_NOISE = 100  # cases
_NO_EXAMPLE = (
    f"break a rule, give no whole answer, have attachments or take over {EXAMPLE_TOKENS:,} tokens"
)


async def teach(course: Course, learn: Learn, given: Sequence[Lesson]) -> Learned:
    """Raises UnsupportedError, OutageError and DryRunError."""
    intent, scope = course.intent, course.engine.scope
    with course.audience.step("Looking for repeats", None):
        lessons = each_once(given, course.note)
    course.report.distinct_cases = len(lessons)
    _refuse_too_few(learn, len(lessons))
    has_choices = learn.embeds and choice_fields(intent.shape) is not None
    if has_choices and len({one.outcome for one in lessons if one.value is not UNSET}) < 2:
        cause = "The cases have only one label, so there is nothing to tell apart."
        raise UnsupportedError(f"{cause} Add cases of the other labels.")

    fitted, reaching = split(lessons, learn.specialist) if learn.specialist else ([], lessons)
    course.lessons = [*{one.digest: one for one in (*fitted, *reaching, *lessons)}.values()]
    digests = dict.fromkeys(one.digest for one in (*course.lessons, *given))
    facts = Facts(intent=intent.name, basis=basis_of(intent.describe(), intent.shape, scope))
    learned = Learned(facts, np.array([*digests], np.uint64))
    if learn.nearest:
        learned = replace(learned, cases=_examples(course, learn.nearest))
    if learn.embeds:
        vectors, probe = await embed(course)
        learned = replace(learned, vectors=packed(vectors))
        learned = learned.with_facts(embedder=scope.embeddings.label, probe=probe)
    if has_choices:
        _look_at_labels(course, learned.vectors)
    if learn.specialist:
        specialist, reaching = await specialize(
            course, learn.specialist, vectors, len(fitted), len(reaching)
        )
        learned = replace(learned, specialist=specialist).with_facts(specialist=specialist.facts)
    if learn.confidence:
        thresholds = await calibrate(course, learn.confidence, learned, reaching)
        learned = learned.with_facts(thresholds=thresholds)
    return learned


def _refuse_too_few(learn: Learn, count: int) -> None:
    needs = {"nearest": learn.nearest + 1} if learn.nearest else {}
    # Of a few cases, a specialist is fitted to half.
    for part, spec, times in (
        ("confidence", learn.confidence, 1),
        ("a specialist", learn.specialist, 2),
    ):
        if spec:
            bound = as_percentage(spec.max_error)
            needs[f"{part} at max_error: {bound}"] = times * fewest_cases(spec.max_error)
    part = max(needs, key=needs.__getitem__)
    if count < needs[part]:
        cause = f"Too few cases: {count:,} distinct, and {part} needs at least {needs[part]:,}."
        raise UnsupportedError(f"{cause} Add cases{', or loosen the bound' * (part != 'nearest')}.")


def _examples(course: Course, nearest: int) -> list[bytes]:
    intent, lines, sizes = course.intent, [], []
    for lesson in course.lessons:
        example = lesson.as_example(intent)
        shown = intent.as_shown(example) if example else None
        if shown and (size := tokens_of(shown)) <= EXAMPLE_TOKENS:
            turn, example = shown
            sizes.append(size)
            given = turn if intent.redactor else example.input  # so the file has no hidden value
            lines.append(strictjson.encode([given, example.output]))
        else:
            lines.append(b"")
    if not sizes:
        raise UnsupportedError(f"No case can be an example: they all {_NO_EXAMPLE}.")
    if unfit := len(lines) - len(sizes):
        course.note(f"Never shown as examples, since they {_NO_EXAMPLE}: {counted(unfit, 'case')}.")
    course.report.examples = len(sizes)
    course.example_tokens = min(nearest * mean(sizes), EXAMPLE_TOKENS)
    return lines


def _look_at_labels(course: Course, vectors: Packed) -> None:
    with course.audience.step("Comparing the labels of similar cases", None):
        found, beyond_chance = suspects.by_neighbours(course.lessons, vectors)
    if beyond_chance >= _NOISE or len(vectors) < _TO_TELL_NOISE:
        course.report.suspects = found
    else:
        course.note(
            "The labels look like noise: similar cases share one hardly more often than by "
            "chance. Check that each label is in the row of its input, and that the input "
            "holds what decides it."
        )
