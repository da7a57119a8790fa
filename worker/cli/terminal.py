"""What a person sees. Users' and models' text is shown as text: never as markup or escapes."""

import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import msgspec
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.status import Status
from rich.text import Text

from worker.formats import strictjson
from worker.formats.words import counted
from worker.runtime.result import Attempt, Result, StepSummary

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LONGEST_REPLY = 600
_WIDE = 400
_OUTCOMES = {"success": "green", "skipped": "dim"}
_ANSWERERS = {"memory": "from memory", "specialist": "by the specialist", "person": "by a person"}


def plain(text: str, style: str = "") -> Text:
    """Safe to print: control characters are spelled out."""
    return Text(_CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text), style)


def print_json(value: Any, indent: int | None = None) -> None:
    encoded = strictjson.encode(value)
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(encoded, indent=indent) if indent else encoded)
    sys.stdout.buffer.write(b"\n")
    sys.stdout.buffer.flush()


def show(text: str, style: str = "") -> None:
    out.print(plain(text, style), soft_wrap=True)


def tell(text: str, style: str = "") -> None:
    """On standard error."""
    err.print(plain(text, style), soft_wrap=True)


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Yields the function that advances it by one."""
    columns = TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=err, transient=True, redirect_stdout=False, disable=not err.is_terminal
    ) as bar:
        yield partial(bar.advance, bar.add_task(title, total=total))


def working(step: str) -> Status:
    """A spinner at a terminal, and one line in a log."""
    if not err.is_terminal:
        tell(f"{step}...")
    return err.status(plain(step))


def show_indented(text: str, style: str = "") -> None:
    """Wrapped only at a terminal: in a log, a sentence stays on one line for searching."""
    if out.is_terminal:
        out.print(Padding.indent(plain(text, style), 2))
    else:
        out.print(plain(textwrap.indent(text, "  "), style), soft_wrap=True)


def print_report(parts: Iterable[RenderableType], file: IO[str] | None = None) -> None:
    """To `file`, else to standard output. Only at a terminal is a cell folded."""
    console = out
    if file or not out.is_terminal:
        console = Console(file=file or sys.stdout, width=_WIDE, color_system=None)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, Text))


def print_result(result: Result[Any], as_json: bool) -> None:
    if as_json or not sys.stdout.isatty():
        print_json(result)
    else:
        show_result(result)


def show_result(result: Result[Any]) -> None:
    """Each attempt with its findings, then the value or the summary."""
    for attempt in result.attempts:
        if not (attempt.step and attempt.passed) or attempt.issues or attempt.tools:
            _show_attempt(attempt)
    for step in result.steps or ():
        heading = plain(f"Step {step.id}: ") + Text(
            step.outcome, _OUTCOMES.get(step.outcome, "red")
        )
        out.print(heading + plain(f"  {', '.join(_spent(step))}", "dim"), soft_wrap=True)
    spent = _spent(result, [f"tenant {result.tenant}"] if result.tenant else [])
    spent += [_ANSWERERS[result.answered_by]] if result.answered_by in _ANSWERERS else []
    spent += [] if result.confidence is None else [f"confidence {result.confidence:.3f}"]
    footer = plain(f"  {', '.join(spent)}, {result.duration_ms / 1000:.1f}s", "dim")
    body: Any
    if result.failure:
        heading, body = Text(f"Failed: {result.failure.reason}", "bold red"), result.failure.summary
    else:
        heading, body = Text("Accepted", "bold green"), result.value
        if not isinstance(body, str):
            body = msgspec.json.format(strictjson.encode(body), indent=2).decode()
    out.print(heading + footer, soft_wrap=True)
    show_indented(body)
    for issue in result.issues:
        if issue.severity == "warn" and issue.attempt is None:
            show_indented(f"warning {issue.code}: {issue.message}", "yellow")
    if result.citations:
        out.print(Text("Citations", "bold"))
    for cited in result.citations or ():
        place = f"{cited.source}{cited.field or ''}" + f", page {cited.page}" * bool(cited.page)
        quoted = "" if cited.text is None else f"{strictjson.brief(cited.text, 200)} "
        show_indented(f"{cited.path or 'value'}: {quoted}in {place}, {cited.start} to {cited.end}")


def _spent(run: Result[Any] | StepSummary, whose: Iterable[str] = ()) -> list[str]:
    usage = run.usage
    spent = [f"{run.intent.name}@{run.intent.version}"] if run.intent else []
    spent += [counted(usage.model_calls, "model call"), *whose]
    spent += [f"{usage.input_tokens} + {usage.output_tokens} tokens"] if usage.input_tokens else []
    return spent + ([f"cost {usage.cost:g}"] if usage.cost else [])


def _show_attempt(attempt: Attempt) -> None:
    verdict = Text("passed", "green") if attempt.passed else Text("not accepted", "yellow")
    details = f"  {attempt.model}, {attempt.duration_ms / 1000:.1f}s"
    details += f", repaired: {', '.join(attempt.repairs)}" if attempt.repairs else ""
    title = f"Attempt {attempt.number}" + f" of step {attempt.step}" * bool(attempt.step)
    out.print(plain(f"{title}: ") + verdict + plain(details, "dim"), soft_wrap=True)
    for use in attempt.tools:
        outcome = use.summary or ("done" if use.ok else "failed")
        line = f"tool {use.name} {strictjson.brief(use.arguments, 200)}: {outcome}"
        show_indented(line, "cyan" if use.ok else "yellow")
    if attempt.reply and not attempt.passed:
        reply = attempt.reply[:_LONGEST_REPLY] + "…" * (len(attempt.reply) > _LONGEST_REPLY)
        show_indented(reply, "dim")
    for issue in attempt.issues:
        mark = "warning" if issue.severity == "warn" else issue.source
        show_indented(f"{mark} {issue.code}: {issue.message}", "yellow")
