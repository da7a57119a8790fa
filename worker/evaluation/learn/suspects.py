"""Cases whose label looks wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import UNSET

from worker.evaluation.learn.lessons import Lesson
from worker.evaluation.learn.report import Stage, Suspect, Tried
from worker.learning.vectors import Packed, largest, similarities

_NEIGHBOURS, _AGREEING = 8, 7
_MOST_COMPARISONS = 400_000_000  # so with over 20,000 cases, only some are looked at


def _suspect(lesson: Lesson, likely: object, cause: str) -> Suspect:
    case = lesson.case
    expected = "a failure" if case.fails else case.expected
    return Suspect(case.where, case.request.input, expected, likely, cause)  # type: ignore[arg-type]


def by_neighbours(lessons: Sequence[Lesson], vectors: Packed) -> tuple[list[Suspect], float]:
    """For choices: those whose most similar cases nearly all agree on another label.

    Also how much more often a case has its neighbours' label than it would by chance, from 0 to 1.
    """
    outcomes = [one.outcome for one in lessons]
    looked_at = min(len(lessons), _MOST_COMPARISONS // len(lessons))
    found, alike, pairs = [], 0, 0
    for n, lesson in enumerate(lessons[:looked_at]):
        cosines = similarities(vectors[n], vectors)
        near = [other for other in largest(cosines, _NEIGHBOURS + 1) if other != n][:_NEIGHBOURS]
        votes = Counter(outcomes[other] for other in near)
        alike, pairs = alike + votes[outcomes[n]], pairs + len(near)
        for outcome, count in votes.most_common(1):
            witness = lessons[next(other for other in near if outcomes[other] == outcome)]
            if count >= _AGREEING and not votes[outcomes[n]] and witness.value is not UNSET:
                found.append((cosines[near].mean(), _suspect(lesson, witness.value, "neighbours")))
    chance = sum((count / len(lessons)) ** 2 for count in Counter(outcomes).values())
    beyond_chance = (alike / max(pairs, 1) - chance) / max(1 - chance, 1e-9)
    return [suspect for _, suspect in sorted(found, key=lambda one: -one[0])], beyond_chance


def by_answers(stage: Stage, tried: Sequence[Tried]) -> Iterator[Suspect]:
    """Those on which a stage was among its surest, and wrong."""
    answers = sorted(
        (one for one in tried if one.score is not None), key=lambda one: -(one.score or 0)
    )
    for one in answers[: stage.answered // 2]:
        if not one.right:
            yield _suspect(one.lesson, one.value, stage.name)
