"""`redrive`: a route's failures, sent again or written out as cases."""

import contextlib
import math
import sqlite3
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, get_args

from rich.table import Table
from typer import Exit, Option

from worker.app.project import Project
from worker.catalog.files import all_definitions
from worker.cli.arguments import load, moment, run_async
from worker.cli.options import WHEN, AsJson, ConfigPath
from worker.cli.terminal import err, out, plain, print_json, show
from worker.errors import WorkerError, file_errors, hint
from worker.evaluation.answers import AnswerFile
from worker.kafka.redrive.report import Report
from worker.records.choosing import choose_route
from worker.records.corrections import Row, as_json_lines, as_table
from worker.runtime.result import Reason

_Write = Callable[[Iterator[Row]], None]


@contextlib.contextmanager
def _new_file(path: Path) -> Iterator[_Write]:
    """It is removed again if the run fails, so that half a file is not taken for all of it."""

    def write(rows: Iterator[Row]) -> None:
        delimiter = {".csv": ",", ".tsv": "\t"}.get(path.suffix.lower())
        with file_errors("written", path):
            file.writelines(as_table(rows, delimiter) if delimiter else as_json_lines(rows))
            file.flush()

    if path.exists():
        raise WorkerError(f"{path} exists, and --to-cases overwrites nothing.")
    with file_errors("written", path):
        file = path.open("xb")
    try:
        yield write
    except BaseException:
        with contextlib.suppress(OSError):
            file.close()
        path.unlink()
        raise
    file.close()


def _show(report: Report) -> None:
    heading = f"Route {report.route}, to {report.target}{' (dry run)' * report.dry_run}"
    show(heading, "bold")
    if totals := report.totals:
        table = Table("Reason", box=None, pad_edge=False)
        for outcome in totals:
            table.add_column(outcome, justify="right")
        for reason, counts in sorted(report.reasons.items()):
            table.add_row(reason, *(f"{counts[outcome]:,}" for outcome in totals))
        table.add_row("all", *(f"{count:,}" for count in totals.values()), style="bold")
        out.print(table)
    else:
        out.print("No failures were chosen.")
    if report.passed_over:
        passed = ", ".join(f"{count:,} {why}" for why, count in report.passed_over.items())
        show(f"Passed over: {passed}", "dim")
    for remark in report.remarks:
        show(remark, "yellow")


def command(
    config: ConfigPath = None,
    route: Annotated[str | None, Option(help="Default: the only one, else `default`.")] = None,
    intent: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only these intents. Repeatable.")
    ] = None,
    reason: Annotated[list[str] | None, Option(help="Only these reasons. Repeatable.")] = None,
    ids: Annotated[
        list[str] | None, Option("--id", metavar="ID", help="Only these requests. Repeatable.")
    ] = None,
    since: Annotated[str | None, Option(help=f"Failed then or later. {WHEN}")] = None,
    until: Annotated[str | None, Option(help=f"Failed before then. {WHEN}")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count.")] = False,
    to_cases: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write new cases, as .jsonl or .csv; send nothing."),
    ] = None,
    answers: Annotated[
        Path | None,
        Option(metavar="FILE", help="Send each `expected` of such a file as a person's answer."),
    ] = None,
    drop_deadlines: Annotated[
        bool, Option("--drop-deadlines", help="Remove passed deadlines. Default: leave those out.")
    ] = False,
    unpin: Annotated[
        bool, Option("--unpin", help="Remove pinned versions. Default: keep them.")
    ] = False,
    send_unsure: Annotated[
        bool, Option("--send-unsure", help="Also send those that may have been redriven before.")
    ] = False,
    skip_superseded: Annotated[
        bool | None,
        Option(
            help="Leave out those whose key has a later record. Default: under `cdc`.",
            show_default=False,
        ),
    ] = None,
    no_transactions: Annotated[
        bool, Option("--no-transactions", help="For brokers with none. Run one redrive at a time.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Send a route's failed requests again, each once."""
    from worker.kafka.redrive.choosing import Choice, RedrivenRoute
    from worker.kafka.redrive.run import Redrive

    for given in reason or ():
        if given not in get_args(Reason):
            raise WorkerError(f"There is no reason '{given}'.{hint(given, get_args(Reason))}")
    first, last = moment("--since", since, -math.inf), moment("--until", until, math.inf)
    if first >= last:
        raise WorkerError("--since must be earlier than --until.")
    if to_cases and answers:
        raise WorkerError("Give --to-cases or --answers, not both.")
    project = load(Project, config)
    settings = project.settings
    name = choose_route(settings.routes, route)
    redriven = RedrivenRoute(name, settings.routes, settings.max_request_bytes)
    if skip_superseded is None:  # an outdated row is as good a case as any
        skip_superseded = bool(redriven.route.cdc and not to_cases)
    choice = Choice(
        *(intent or (), reason or (), first, last, drop_deadlines, unpin, send_unsure),
        ids=frozenset(ids or ()),
        skip_superseded=skip_superseded,
    )
    intake = project.intake(redriven.route)
    if (target := to_cases or redriven.target) is None:
        raise WorkerError(
            f"The route '{redriven.name}' reads events, and other applications may read "
            f"{redriven.route.requests} too. Give the route a `retry` topic for redriven requests."
        )
    if answers and not redriven.takes_answers:
        raise WorkerError(
            f"The route '{redriven.name}' would refuse these answers. Give it a `retry` topic, or "
            f"`accept_answers: true` if all who write to {target} may be trusted to answer."
        )
    report = Report(redriven.name, str(target), dry_run)
    answered = (
        AnswerFile(answers, all_definitions(project.catalog), report.note) if answers else None
    )

    async def work(file: _Write | None) -> None:
        async with project.kafka() as cluster:
            run = Redrive(cluster, redriven, intake, choice, report, answered)
            await (run.write_cases(file) if to_cases else run.send(not no_transactions))

    try:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(_new_file(to_cases)) if to_cases and not dry_run else None
            stack.enter_context(err.status(plain(f"Going through {redriven.route.failures}")))
            run_async(work(file))
    except (WorkerError, sqlite3.OperationalError) as error:
        cause = str(error)
        if not isinstance(error, WorkerError):
            cause = f"The temporary file (see TMPDIR) cannot be used: {error}."
        if sent := report.totals.get("sent"):
            cause += f" At least {sent:,} were sent; the same command sends the rest."
        raise WorkerError(cause) from None
    if as_json or not sys.stdout.isatty():
        print_json(report.to_dict())
    else:
        _show(report)
    unsent = report.totals.keys() - {"sent", "would_send", "already_sent", "succeeded"}
    raise Exit(1 if "unsure" in unsent or (answers and unsent) else 0)
