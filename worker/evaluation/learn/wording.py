"""The report of `learn` in words and rows, the same at a terminal and on the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from worker.evaluation.learn.report import Bound, Report, Spend, Stage
from worker.evaluation.wording import mix_up, shown
from worker.formats.words import counted, percent
from worker.learning.bounds import fewest_cases
from worker.learning.settings import as_percentage

_WHO = {"specialist": "The specialist", "model": "The model", "escalated": "The escalation"}
_CAUSES = {"neighbours": "similar cases", "escalated": "the escalation"}


class Block(NamedTuple):
    title: str
    text: str = ""
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    curve_of: Stage | None = None


def spend(amount: Spend) -> str:
    parts = [counted(amount.calls, "call")]
    parts += [counted(amount.tokens, "token")] if amount.tokens else []
    parts += [] if amount.cost is None else [f"a cost of {amount.cost:,.4f}"]
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def no_threshold(stage: Stage) -> str:
    who, bound = _WHO[stage.name], as_percentage(stage.max_error)
    own = next(one for one in stage.bounds if one.max_error == stage.max_error)
    cause = f"No threshold keeps {who.lower()} within max_error: {bound}"
    if stage.cases < (fewest := fewest_cases(stage.max_error)):
        return f"{cause}: {counted(stage.cases, 'case')} reached it, of the {fewest:,} needed."
    if not stage.curve:
        return f"{cause}: none of its answers passed the checks. `eval` shows why."
    more = "raise --sample" if stage.is_sample else f"add about {own.more_cases or 0:,} cases"
    cures = [more if own.more_cases else "check the labels"]
    if looser := next(
        (one for one in stage.bounds if one.now and one.max_error > own.max_error), None
    ):
        cures.append(f"set max_error: {as_percentage(looser.max_error)}")
    surest = next((one for one in stage.curve if one.answered >= 0.25), stage.curve[-1])
    return (
        f"{cause}. On {counted(stage.cases, 'case')}, {percent(stage.curve[-1].wrong)} of its "
        f"answers were wrong, and {percent(surest.wrong)} of the surest quarter. "
        f"{', or '.join(cures).capitalize()}."
    )


def headline(report: Report) -> str:
    text = f"{report.intent}: {counted(report.cases, 'case')} from {' and '.join(report.sources)}"
    text += f", {report.distinct_cases:,} of them distinct."
    if report.is_from_topic:
        text += " The topic's labels are the model's own answers, so "
        text += '"wrong" here means "not what the model would say".'
    return text


def blocks(report: Report) -> Iterator[Block]:
    if report.examples:
        yield Block(
            "Examples",
            f"Each request is shown the nearest of {counted(report.examples, 'case')}. "
            "So the text of a case reaches the provider in other people's requests.",
        )
    for stage in report.stages:
        header = ("At max_error", "It answers", "Of those, wrong", "With more cases")
        rows = [_row(bound) for bound in stage.bounds]
        yield Block(_WHO[stage.name], _verdict(stage, report), header, rows, stage)
        if confused := [(mix_up(one), f"{one.cases:,}") for one in stage.confusions]:
            title = f"What {_WHO[stage.name].lower()} confuses, sure or not"
            yield Block(title, "", ("Expected → answered", "Cases"), confused)
    if report.suspects:
        rows = [
            (
                one.where,
                *(shown(v, 300) for v in (one.input, one.expected, one.likely)),
                _CAUSES.get(one.cause, f"the {one.cause}"),
            )
            for one in report.suspects
        ]
        columns = ("Case", "Input", "Label", "Likely", "Going by")
        yield Block(f"Cases that look mislabelled: {len(rows):,}", "", columns, rows)
    if report.spent:
        yield Block("Spent", f"Calibration took {spend(report.spent)}.")


def _verdict(stage: Stage, report: Report) -> str:
    if stage.threshold is None:
        return f"It was tried on {counted(stage.cases, 'case')}."
    text = (
        f"It answers {percent(stage.answered / stage.cases)} of the {counted(stage.cases, 'case')} "
        f"that it was tried on, and {percent(stage.wrong / stage.answered)} of those answers are "
        f"wrong. With 95% confidence, at most {as_percentage(stage.max_error)} are, on traffic "
        "like them."
    )
    if stage.name != "specialist":
        text += f" Its threshold is a confidence of {stage.threshold:g}."
    if stage.name == "specialist" and report.saved_per_thousand:
        text += f" In 1,000 requests that saves about {spend(report.saved_per_thousand)}."
    return text


def _row(bound: Bound) -> Sequence[str]:
    now = (percent(bound.now.answered), percent(bound.now.wrong)) if bound.now else ("-", "-")
    later = "" if bound.now else "not in sight"
    if bound.later:
        later = f"about {bound.more_cases:,} more would answer {bound.later.answered:.0%}"
    return as_percentage(bound.max_error), *now, later
