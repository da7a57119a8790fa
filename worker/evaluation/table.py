"""A report for a terminal."""

from collections.abc import Callable, Iterator
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from worker.evaluation import wording
from worker.evaluation.report import Report, Row
from worker.evaluation.statistics import Rate
from worker.formats.words import percent

_MOST_ROWS = 20
_LONGEST = 300
_STYLES = {"right": "green", "wrong": "red", "failed": "yellow", "accepted": ""}
_Plain = Callable[[str, str], Text]


def render(report: Report, plain: _Plain) -> Iterator[RenderableType]:
    """`plain` makes a text, in a style, safe to print."""
    yield plain(wording.headline(report), "")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column(overflow="fold")
    for version in report.versions:
        table.add_column(plain(version.label, ""), justify="right", overflow="fold")
    for heading, lines in wording.sections(report).items():
        table.add_row(Text(heading, "bold"))
        for title, cells in lines:
            table.add_row(plain(f"  {title}", ""), *map(_cell, cells))
    yield table
    yield Text("In brackets: the 95% confidence interval.", "dim")
    for comparison in report.comparisons:
        yield plain(wording.verdict(comparison), "bold")
    for heading, rows in wording.listings(report).items():
        yield Text(f"\n{heading}: {len(rows):,}", "bold")
        for row in rows[:_MOST_ROWS]:
            yield from _case(report, row, plain)
        if len(rows) > _MOST_ROWS:
            yield Text(f"\n{len(rows) - _MOST_ROWS:,} more are in --json and --html.", "dim")


def _cell(cell: Any) -> Text:
    if not isinstance(cell, Rate):
        return Text(cell or wording.UNKNOWN)
    share = f"{cell.count}/{cell.of} {percent(cell.rate):>6} "
    return Text.assemble(share, (f"[{wording.interval(cell)}]".rjust(9), "dim"))


def _case(report: Report, row: Row, plain: _Plain) -> Iterator[Text]:
    def one_line(text: str) -> Text:
        return plain(text.replace("\n", "\\n"), "")

    yield Text("\n") + one_line(f"{row.id}: {wording.shown(row.input, _LONGEST)}")
    width = max(len("expected"), *(len(version.label) for version in report.versions))
    if expected := wording.expectation(row, _LONGEST):
        yield one_line(f"  {'expected':{width + 10}} {expected}")
    for version, answer in zip(report.versions, row.answers, strict=True):
        mark = wording.mark(answer)
        yield Text.assemble(
            one_line(f"  {version.label:{width}}  "),
            (f"{mark:9}", _STYLES[mark]),
            one_line(wording.said(answer, _LONGEST)),
        )
