"""What `learn` found. Its JSON form is what `learn --json` prints."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from worker.checks.shapes import Shape
from worker.evaluation.confusions import Confusion, confusions
from worker.evaluation.learn.lessons import Lesson
from worker.learning.bounds import Cut, Ranking, fewest_cases

StageName = Literal["specialist", "model", "escalated"]
_USUAL_BOUNDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3)
_MOST_CONFUSIONS = 100


class Tried(NamedTuple):
    """A stage's answer to a case that it was not fitted to."""

    lesson: Lesson
    score: float | None  # None where it gives no answer, whatever the threshold
    value: Any
    right: bool


class Point(msgspec.Struct):
    answered: float  # of the cases that reach the stage
    wrong: float  # of those answers


class Bound(msgspec.Struct):
    max_error: float
    now: Point | None
    # What about this many more cases should allow, where that is clearly more.
    later: Point | None = None
    more_cases: int | None = None


class Stage(msgspec.Struct, kw_only=True):
    name: StageName
    max_error: float
    cases: int
    is_sample: bool = False  # of the cases that reach it
    threshold: float | None  # None where none keeps the bound
    answered: int
    wrong: int
    curve: list[Point]
    bounds: list[Bound]
    confusions: list[Confusion]


class Suspect(msgspec.Struct):
    where: str
    input: Any
    expected: Any
    likely: Any
    cause: Literal["neighbours", "specialist", "model", "escalated"]


class Spend(msgspec.Struct):
    calls: int
    tokens: int | None
    cost: float | None


class Report(msgspec.Struct, kw_only=True):
    format: int = 1
    intent: str
    sources: list[str] = []
    is_from_topic: bool = False
    cases: int = 0
    distinct_cases: int = 0
    examples: int | None = None
    stages: list[Stage] = []
    saved_per_thousand: Spend | None = None  # an estimate
    spent: Spend | None = None
    suspects: list[Suspect] = []
    notes: list[str] = []
    refusal: str | None = None  # why nothing was written
    file: str | None = None


def certify(
    name: StageName, tried: Sequence[Tried], max_error: float, shape: Shape, all_cases: int
) -> Stage:
    """Sets a stage's threshold, and says what other bounds would give."""
    answers = [one for one in tried if one.score is not None]
    ranking = Ranking((one.score or 0, one.right) for one in answers)

    def point(cut: Cut) -> Point:
        return Point(round(cut.passed / len(tried), 4), round(cut.wrong / cut.passed, 4))

    def bound(share: float) -> Bound:
        now, reach = ranking.certify(share), ranking.within_reach(share)
        found = Bound(share, point(now) if now else None)
        if reach and reach[0].passed > (now.passed + 0.05 * len(tried) if now else 0):
            # A few right answers do not show that none will be wrong.
            times = max(reach[1], 3 * fewest_cases(share) / reach[0].passed)
            more = all_cases * (times - 1)
            found.later = point(reach[0])
            found.more_cases = int(round(more, 1 - int(math.log10(max(more, 1)))))
        return found

    cut = ranking.certify(max_error)
    pairs = ((one.lesson.case.expected, one.value) for one in answers)
    return Stage(
        name=name,
        max_error=max_error,
        cases=len(tried),
        threshold=cut.threshold if cut else None,
        answered=cut.passed if cut else 0,
        wrong=cut.wrong if cut else 0,
        curve=[point(one) for one in ranking.curve()],
        bounds=[bound(share) for share in sorted({*_USUAL_BOUNDS, max_error})],
        confusions=confusions(shape, pairs)[:_MOST_CONFUSIONS],
    )
