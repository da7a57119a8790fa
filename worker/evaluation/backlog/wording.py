"""A projection for a terminal, and the price of its sample."""

import math
from collections.abc import Callable, Iterator, Sequence

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from worker.evaluation.backlog.quoting import Quote
from worker.evaluation.backlog.ranges import Range
from worker.evaluation.backlog.report import Projection, Report
from worker.evaluation.wording import UNKNOWN
from worker.formats.words import counted

_UNITS = ("d", 86400), ("h", 3600), ("min", 60)


def money(amount: float) -> str:
    """To three digits at least."""
    return f"{amount:,.{max(2 - math.floor(math.log10(amount)), 2)}f}" if amount > 0 else "0"


def _whole(number: float) -> str:
    return f"{number:,.0f}"


def _time(seconds: float) -> str:
    unit, length = next((one for one in _UNITS if seconds >= 2 * one[1]), ("s", 1))
    return f"{seconds / length:,.1f} {unit}"


def announcement(label: str, quote: Quote, tools: Sequence[str], is_more: bool) -> str:
    runs = counted(quote.runs, "request")
    said = f"Running a sample of {runs} for {label}: about {quote.input_tokens:,} input tokens"
    if is_more:
        said = f"The specialist answers most, so {runs} are added. If all went to the model"
        said += f": about {quote.input_tokens:,} input tokens"
    calls = counted(quote.most_calls, "model call")
    if quote.input_cost is None or quote.most_cost is None:
        said += f", in at most {calls}. A price is missing, so their cost is unknown."
    else:
        said += (
            f", which cost {money(quote.input_cost)}, and the answers. With every attempt and "
            f"output token used, it would be {calls} and a cost of about {money(quote.most_cost)}."
        )
    return said + f" Its tools will really act: {', '.join(tools)}." * bool(tools)


def headline(report: Report) -> str:
    backlog = f"The backlog of the group {report.group} on {' and '.join(report.topics)}"
    records = counted(round(report.records.estimate), "record")
    if report.offsets_read < report.offsets:
        read = f"{report.offsets_read:,} of its {report.offsets:,} offsets were read"
        return f"{backlog} has about {records}. {read}, so all counts are estimates."
    return f"{backlog} has {records}." if report.records.high else f"{backlog} is empty."


def render(report: Report, plain: Callable[[str, str], Text]) -> Iterator[RenderableType]:
    """`plain` makes a text, in a style, safe to print."""
    yield plain(headline(report), "bold")
    if report.not_run:
        yield plain(f"Records that need no call: {_tally(report.not_run)}.", "")
    shown = filter(None, [*report.projections, report.together])
    for projection in shown if report.records.high else ():
        yield plain(f"\n{projection.label}", "bold")
        if projection.sample.runs:
            yield _table(projection)
        for line in (*_lines(projection), *projection.notes):
            yield plain(line, "")
    if any(one.sample.runs for one in report.projections):
        yield Text("\nLow and high are the ends of a 95% range.", "dim")
    for note in report.notes:
        yield plain(note, "")


def _table(projection: Projection) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column()
    for heading in ("Low", "Estimate", "High"):
        table.add_column(heading, justify="right", overflow="fold")
    rows: list[tuple[str, Range | None, Callable[[float], str]]] = [
        ("Cost", projection.cost, money),
        ("Time", projection.seconds, _time),
        ("Requests", projection.requests, _whole),
        ("Model calls", projection.model_calls, _whole),
        ("Input tokens", projection.input_tokens, _whole),
        ("Output tokens", projection.output_tokens, _whole),
    ]
    for title, one, show in rows:
        table.add_row(
            title, *map(show, (one.low, one.estimate, one.high)) if one else [UNKNOWN] * 3
        )
    return table


def _lines(projection: Projection) -> Iterator[str]:
    if projection.limited_by:
        yield f"The time is set by {projection.limited_by}."
    if (sample := projection.sample).runs:
        spent = f"{counted(sample.runs, 'run')}, {counted(sample.model_calls, 'model call')}"
        spent += "" if sample.cost is None else f", cost {money(sample.cost)}"
        answered = f" Answered by: {_tally(sample.answered_by)}." * bool(sample.answered_by)
        failed = f" Failed: {_tally(sample.failures)}." * bool(sample.failures)
        yield f"The sample: {spent}.{answered}{failed}"
    if projection.not_run:
        yield f"Further requests that need no call: {_tally(projection.not_run)}."


def _tally(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())
