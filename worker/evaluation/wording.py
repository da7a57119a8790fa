"""A report in words and rows, the same at a terminal and on the page."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import msgspec

from worker.evaluation.confusions import Confusion
from worker.evaluation.report import Answer, Comparison, Report, Row, Version
from worker.evaluation.statistics import SIGNIFICANT, Rate
from worker.formats import strictjson
from worker.formats.words import counted, percent

_MOST_CHECKS = 10
_MOST_CONFUSIONS = 20
UNKNOWN = "-"


class Line(NamedTuple):
    title: str
    cells: list[Any]  # a Rate, a text or None for each version


def interval(rate: Rate) -> str:
    return f"{rate.low * 100:.0f}-{rate.high:.0%}"


def headline(report: Report) -> str:
    scored = sum(row.answers[0].right is not None for row in report.cases)
    cases = counted(len(report.cases), "case")
    seen = "".join(
        f" {one.label} has learned from {one.learned_from:,} of them, which flatters it."
        for one in report.versions
        if one.learned_from
    )
    return f"{cases} from {report.source}, {scored:,} with an expected outcome.{seen}"


def sections(report: Report) -> dict[str, list[Line]]:
    """By heading. A line or section that has nothing to show is left out."""

    def line(title: str, cell: Callable[[Version], Any]) -> Line:
        return Line(title, [cell(version) for version in report.versions])

    def tally(counts: list[dict[str, int]]) -> list[Line]:
        keys = dict.fromkeys(key for count in counts for key in count)
        ranked = sorted(keys, key=lambda key: -sum(count.get(key, 0) for count in counts))
        return [Line(key, [f"{count.get(key, 0):,}" for count in counts]) for key in ranked]

    versions = report.versions
    fields = dict.fromkeys(name for version in versions for name in version.fields)
    checks = [{f"{c.source} {c.code}": c.cases for c in v.failed_checks} for v in versions]
    confused = [{mix_up(one): one.cases for one in v.confusions} for v in versions]
    answerers = dict.fromkeys(who for version in versions for who in version.answered_by)
    by_answerer = []
    for who in answerers if answerers.keys() != {"model"} else ():
        parts = [version.answered_by.get(who) for version in versions]
        by_answerer.append(Line(f"The {who}", [part and part.answered for part in parts]))
        by_answerer.append(Line(f"The {who}, right", [part and part.right for part in parts]))
    found = {
        "Outcomes": [
            line("Accepted", lambda v: v.accepted),
            line("Right", lambda v: v.right),
            line("Accepted but wrong", lambda v: v.accepted_but_wrong),
            line("Passed first attempt", lambda v: v.first_attempt),
        ],
        "Answered by": by_answerer,
        "Right by field": [Line(name, [v.fields.get(name) for v in versions]) for name in fields],
        "Confused most (expected → answered)": tally(confused)[:_MOST_CONFUSIONS],
        "Checks that fail most": tally(checks)[:_MOST_CHECKS],
        "Failures": tally([version.failures for version in versions]),
        "Spent": [
            line("Model calls", lambda v: _number(v.model_calls)),
            line("Input tokens", lambda v: _number(v.input_tokens)),
            line("Output tokens", lambda v: _number(v.output_tokens)),
            line("Tokens per right answer", _tokens_per_right),
            line("Cost", lambda v: None if v.cost is None else f"{v.cost:,.6f}"),
            line("Latency, median", lambda v: f"{v.latency_ms['p50']:,} ms"),
            line("Latency, 95th percentile", lambda v: f"{v.latency_ms['p95']:,} ms"),
        ],
    }
    filled = {title: [one for one in lines if any(one.cells)] for title, lines in found.items()}
    return {title: lines for title, lines in filled.items() if lines}


def mix_up(one: Confusion) -> str:
    return (
        f"{one.field}: " * (one.field is not None)
        + f"{shown(one.expected, 80)} → {shown(one.answered, 80)}"
    )


def _number(count: int | None) -> str | None:
    return None if count is None else f"{count:,}"


def _tokens_per_right(version: Version) -> str | None:
    if version.input_tokens is None or version.output_tokens is None:
        return None
    if not (version.right and version.right.count and version.accepted):
        return None
    per_case = (version.input_tokens + version.output_tokens) / version.accepted.of
    return _number(round(per_case / version.right.rate))


def verdict(comparison: Comparison) -> str:
    test = comparison.right or comparison.accepted
    if test.p_value >= SIGNIFICANT:
        finding = "no more than chance explains"
    elif comparison.right:
        finding = "better" if test.gained > test.lost else "worse"
    else:
        finding = f"accepted {'more' if test.gained > test.lost else 'less'} often"
    p = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
    sentence = (
        f"{comparison.version} against {comparison.baseline}: {test.gained:,} newly "
        f"{'right' if comparison.right else 'accepted'}, {test.lost:,} no longer: {finding} ({p})."
    )
    if same := comparison.agreement:
        sentence += f" They agree on {same.count:,} of {same.of:,} ({interval(same)})."
    return sentence


def shortfalls(report: Report, least: float, scored: int) -> Iterator[str]:
    """`scored` includes the cases that were left out: a version passes only on what was seen."""
    for version in report.versions:
        right = version.right.count if version.right else 0
        if right / scored < least:
            share = f"{right:,} of {counted(scored, 'case')} ({percent(right / scored)})"
            yield f"{version.label} got {share} right; --min-accuracy is {least:.1%}."


def listings(report: Report) -> dict[str, list[Row]]:
    """The cases worth a look, by heading. Regressions come first."""
    same = [row for row in report.cases if not row.differs]
    several = len(report.versions) > 1
    found = {
        "Cases on which versions differ": sorted(
            (row for row in report.cases if row.differs), key=_gain
        ),
        "Cases that no version gets right" if several else "Cases that are not right": [
            row for row in same if row.answers[0].right is False
        ],
        "Other cases that fail": [
            row for row in same if row.answers[0].right is None and not row.answers[0].accepted
        ],
    }
    return {title: rows for title, rows in found.items() if rows}


def _gain(row: Row) -> int:
    """Of the version that fares worst against the first: -1 for a regression, 1 for a gain."""
    first, *others = (one.accepted if one.right is None else one.right for one in row.answers)
    changes = [other - first for other in others]
    return -1 if -1 in changes else max(changes)


def shown(value: Any, most: int) -> str:
    text = value if isinstance(value, str) else strictjson.dumps(value)
    return text if len(text) <= most else f"{text[:most]}…"


def expectation(row: Row, most: int) -> str:
    if row.fails:
        return "a failure" if row.fails is True else f"a failure: {row.fails}"
    return "" if row.expected is msgspec.UNSET else shown(row.expected, most)


def mark(answer: Answer) -> str:
    if answer.right:
        return "right"
    return "failed" if not answer.accepted else "accepted" if answer.right is None else "wrong"


def said(answer: Answer, most: int) -> str:
    failure = answer.failure
    return shown(f"{failure.reason}: {failure.summary}" if failure else answer.value, most)
