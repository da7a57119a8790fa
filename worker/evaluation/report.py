"""The figures of an evaluation. Its JSON form is what `eval --json` prints."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from worker.catalog.intent import Intent
from worker.checks.issues import errors
from worker.evaluation import scoring
from worker.evaluation.cases import Case
from worker.evaluation.confusions import Confusion, confusions
from worker.evaluation.expectations import learned_from
from worker.evaluation.running import Results, unanswered
from worker.evaluation.statistics import Paired, Rate, mcnemar, percentile, rate, wilson
from worker.runtime.result import Failure, Result

N = TypeVar("N", int, float)
_MOST_FIELDS = 100  # an object with free keys has as many fields as there are cases


class Check(msgspec.Struct):
    source: str
    code: str
    cases: int
    message: str  # the first seen


class Part(msgspec.Struct):
    """Of the accepted results, those that one answerer gave."""

    answered: Rate
    right: Rate | None


class Version(msgspec.Struct, kw_only=True):
    name: str
    version: str
    fingerprint: str
    accepted: Rate | None
    right: Rate | None
    accepted_but_wrong: Rate | None
    first_attempt: Rate | None
    answered_by: dict[str, Part]
    fields: dict[str, Rate]
    confusions: list[Confusion]
    learned_from: int  # of these cases, by their input
    failures: dict[str, int]
    failed_checks: list[Check]
    model_calls: int
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    latency_ms: dict[str, int]

    @property
    def label(self) -> str:
        return f"{self.name}@{self.version}"


class Comparison(msgspec.Struct):
    baseline: str
    version: str
    agreement: Rate | None
    accepted: Paired
    right: Paired | None


class Answer(msgspec.Struct):
    accepted: bool
    right: bool | None
    value: Any
    failure: Failure | None
    answered_by: str | None
    confidence: float | None


class Row(msgspec.Struct, kw_only=True):
    id: str
    input: Any
    expected: Any
    fails: bool | str
    differs: bool
    answers: list[Answer]  # in the order of `versions`


class Unanswered(msgspec.Struct):
    id: str
    cause: str


class Report(msgspec.Struct, kw_only=True):
    format: int = 1
    source: str
    versions: list[Version]
    comparisons: list[Comparison]
    differences: list[str]
    unanswered: list[Unanswered]
    cases: list[Row]


def build_report(
    source: str, intents: Sequence[Intent], cases: Sequence[Case], results: Sequence[Results]
) -> Report:
    """A case that one version got no answer for is left out for all, so that they stay paired."""
    kept, left_out = [], []
    for case, found in zip(cases, results, strict=True):
        if cause := next(filter(None, map(unanswered, found)), None):
            left_out.append(Unanswered(case.request.id, cause))
        else:
            kept.append((case, found))
    rows = [_row(case, found, intents) for case, found in kept]
    named = Counter(
        field
        for case, found in kept
        if isinstance(case.expected, dict)
        for value in (case.expected, *(result.value for result in found))
        for field in scoring.fields(value)
    )
    common = dict(named.most_common(_MOST_FIELDS))
    fields = [field for field in named if field in common]
    versions = []
    for n, intent in enumerate(intents):
        runs = [(case, found[n]) for case, found in kept]
        versions.append(_version(intent, runs, [row.answers[n] for row in rows], fields))
    return Report(
        source=source,
        versions=versions,
        comparisons=[_compare(versions, rows, n) for n in range(1, len(versions))],
        differences=[row.id for row in rows if row.differs],
        unanswered=left_out,
        cases=rows,
    )


def _agree(one: Answer, other: Answer) -> bool:
    same_value = scoring.meaning(one.value) == scoring.meaning(other.value)
    return same_value and (one.accepted, one.right) == (other.accepted, other.right)


def _row(case: Case, results: Results, intents: Sequence[Intent]) -> Row:
    answers = []
    for result, intent in zip(results, intents, strict=True):
        right = scoring.is_right(case, result, intent.shape.root)
        answers.append(
            Answer(
                result.success,
                right,
                result.value,
                result.failure,
                result.answered_by,
                result.confidence,
            )
        )
    return Row(
        id=case.request.id,
        input=case.request.input,
        expected=case.expected,
        fails=case.fails,
        differs=not all(_agree(answers[0], other) for other in answers[1:]),
        answers=answers,
    )


def _version(
    intent: Intent,
    runs: list[tuple[Case, Result[Any]]],
    answers: list[Answer],
    fields: list[scoring.Field],
) -> Version:
    place = intent.shape.root
    results = [result for _, result in runs]
    scored = [answer for answer in answers if answer.right is not None]
    by_field = {}
    for field in fields:
        verdicts = (scoring.field_is_right(field, case, result, place) for case, result in runs)
        if found := rate(verdict for verdict in verdicts if verdict is not None):
            by_field[".".join(field)] = found
    failures = Counter(result.outcome for result in results if result.failure)
    durations = [result.duration_ms for result in results]
    spent = [result.usage for result in results if result.usage.model_calls]
    return Version(
        name=intent.name,
        version=intent.version,
        fingerprint=intent.fingerprint,
        accepted=rate(answer.accepted for answer in answers),
        right=rate(bool(answer.right) for answer in scored),
        accepted_but_wrong=rate(answer.accepted and not answer.right for answer in scored),
        first_attempt=rate(r.success and all(one.passed for one in r.attempts) for r in results),
        answered_by=_parts(answers),
        fields=by_field,
        confusions=confusions(intent.shape, ((c.expected, r.value) for c, r in runs if r.success)),
        learned_from=learned_from(intent, [case for case, _ in runs]),
        failures=dict(failures.most_common()),
        failed_checks=_failed_checks(results),
        model_calls=sum(usage.model_calls for usage in spent),
        input_tokens=_total([usage.input_tokens for usage in spent]),
        output_tokens=_total([usage.output_tokens for usage in spent]),
        cost=_total([usage.cost for usage in spent]) if spent else None,
        latency_ms={f"p{p}": percentile(durations, p) for p in (50, 95)} | {"max": max(durations)},
    )


def _parts(answers: list[Answer]) -> dict[str, Part]:
    counts = Counter(answer.answered_by for answer in answers if answer.answered_by)
    return {
        who: Part(
            wilson(count, len(answers)),
            rate(a.right for a in answers if a.answered_by == who and a.right is not None),
        )
        for who, count in counts.most_common()
    }


def _total(parts: list[N | None]) -> N | None:
    return None if None in parts else round(sum(filter(None, parts)), 10)


def _failed_checks(results: Results) -> list[Check]:
    """A check counts once for a case, in however many of its attempts it failed."""
    checks: dict[tuple[str, str], Check] = {}
    for result in results:
        found = errors(issue for attempt in result.attempts for issue in attempt.issues)
        for key, issue in {(one.source, one.code): one for one in reversed(found)}.items():
            checks.setdefault(key, Check(*key, 0, issue.message)).cases += 1
    return sorted(checks.values(), key=lambda check: (-check.cases, check.source, check.code))


def _compare(versions: list[Version], rows: list[Row], index: int) -> Comparison:
    pairs = [(row.answers[0], row.answers[index]) for row in rows]
    scored = [(bool(a.right), bool(b.right)) for a, b in pairs if a.right is not None]
    return Comparison(
        versions[0].label,
        versions[index].label,
        rate(_agree(a, b) for a, b in pairs),
        mcnemar((a.accepted, b.accepted) for a, b in pairs),
        mcnemar(scored) if scored else None,
    )
