"""Fits the specialist to some of the cases, and sets its threshold on the others."""

from msgspec import UNSET
from msgspec.structs import replace

from worker.evaluation import scoring
from worker.evaluation.learn.course import Course, UnsupportedError, threshold_of
from worker.evaluation.learn.lessons import Lesson
from worker.evaluation.learn.report import Tried
from worker.learning import fitting
from worker.learning.bounds import fewest_cases
from worker.learning.settings import SpecialistSpec
from worker.learning.specialist import Guess, Specialist
from worker.learning.vectors import Floats, packed
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience

# As a person's answer, a guess meets the shape, the rules and the validators, and no model.
_CHECKS_ALONE = Policy(Patience.NOTHING, takes_answer=lambda _: True, reports_finished=False)


def split(lessons: list[Lesson], spec: SpecialistSpec) -> tuple[list[Lesson], list[Lesson]]:
    """Those to fit to, and those held out: a fifth, or up to half where a fifth is too few.

    A case that cannot be fitted to is not held out for that, which would skew the sample.
    """
    held = min(max(len(lessons) // 5, 6 * fewest_cases(spec.max_error)), len(lessons) // 2)
    fitted = [one for one in lessons[held:] if one.value is not UNSET]
    if len({one.outcome for one in fitted}) < 2:
        raise UnsupportedError(
            "The cases that are not held out have only one label, or give no whole answer. "
            "Add cases of the rare labels, and fill in every field."
        )
    return fitted, lessons[:held]


async def specialize(
    course: Course, spec: SpecialistSpec, vectors: Floats, fitted: int, held: int
) -> tuple[Specialist, list[Lesson]]:
    """On the first `fitted` lessons. Also returns those that it declines of the next `held`."""
    own, held_out = course.lessons[:fitted], course.lessons[fitted : fitted + held]
    with course.audience.step("Fitting the specialist", None):
        specialist = fitting.fit(
            [one.text for one in own], vectors[:fitted], [one.value for one in own]
        )
    tried, known = [], packed(vectors[:fitted])
    with course.audience.step("Trying it on other cases", len(held_out)) as advance:
        for lesson, vector in zip(held_out, vectors[fitted : fitted + held], strict=True):
            if specialist.knows(lesson.text, vector, known) and not lesson.case.request.attachments:
                tried.append(await _checked(course, lesson, specialist.guess(lesson.text, vector)))
            else:
                tried.append(Tried(lesson, None, None, False))
            advance()
    stage = course.certify("specialist", tried, spec.max_error)
    threshold = threshold_of(stage)
    course.report.saved_per_thousand = course.estimate(
        held_out, round(1000 * stage.answered / stage.cases)
    )
    slope, intercept = fitting.odds_by_margin(
        [(t.score, t.right) for t in tried if t.score is not None]
    )
    specialist.facts = replace(
        specialist.facts, threshold=threshold, slope=slope, intercept=intercept
    )
    return specialist, [one.lesson for one in tried if one.score is None or one.score < threshold]


async def _checked(course: Course, lesson: Lesson, guess: Guess) -> Tried:
    request = replace(lesson.case.request, definition=course.intent, answer=guess.value)
    result, _ = await course.engine.submit(request, _CHECKS_ALONE)
    right = bool(scoring.is_right(lesson.case, result, course.intent.shape.root))
    return Tried(lesson, guess.margin if result.success else None, guess.value, right)
