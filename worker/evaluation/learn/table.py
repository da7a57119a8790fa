"""The report of `learn` for a terminal."""

from collections.abc import Callable, Iterator

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from worker.evaluation.learn import wording
from worker.evaluation.learn.report import Report, Stage
from worker.formats.words import percent

_MOST_ROWS = 10
_BAR = 30


def render(report: Report, plain: Callable[[str, str], Text]) -> Iterator[RenderableType]:
    """`plain` makes a text, in a style, safe to print."""
    yield plain(wording.headline(report), "")
    for note in report.notes:
        yield plain(note, "yellow")
    for block in wording.blocks(report):
        yield plain(f"\n{block.title}", "bold")
        if block.text:
            yield plain(block.text, "")
        if block.curve_of and block.curve_of.curve:
            yield _curve(block.curve_of)
        if block.rows:
            table = _table(*block.header)
            for row in block.rows[:_MOST_ROWS]:
                table.add_row(*(plain(cell.replace("\n", "\\n"), "") for cell in row))
            yield table
        if len(block.rows) > _MOST_ROWS:
            yield Text(f"{len(block.rows) - _MOST_ROWS:,} more are in --json and --html.", "dim")


def _table(*header: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    return table


def _curve(stage: Stage) -> Table:
    table, curve = _table("If it answers its surest", "Of those, wrong", ""), stage.curve
    points = [next((p for p in curve if p.answered >= n / 10), curve[-1]) for n in range(1, 11)]
    scale = _BAR / max(stage.max_error, *(point.wrong for point in points))
    for answered, wrong in {point.answered: point.wrong for point in points}.items():
        bar = Text("█" * round(wrong * scale), "green" if wrong <= stage.max_error else "red")
        table.add_row(f"{answered:.0%}", percent(wrong), bar)
    return table
