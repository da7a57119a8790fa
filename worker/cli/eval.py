"""`eval`: versions side by side, on a file of cases or on a sample of real requests."""

import io
import math
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
from rich.console import RenderableType
from typer import Argument, Context, Exit, Option

from worker.app.runtime import Runtime
from worker.app.settings import load_settings
from worker.catalog.intent import Intent
from worker.cli.arguments import check_writable, run_async, split_version
from worker.cli.options import ConfigPath
from worker.cli.terminal import out, plain, print_report, progress_bar, tell, working
from worker.errors import WorkerError, file_errors
from worker.evaluation import page, table
from worker.evaluation.cases import Case, cases_beside, read_cases
from worker.evaluation.expectations import warnings
from worker.evaluation.report import Report, build_report
from worker.evaluation.running import OutageError, Results, run_all
from worker.evaluation.wording import shortfalls
from worker.formats import strictjson
from worker.formats.words import counted
from worker.observe import logs
from worker.records.choosing import choose_route
from worker.records.routes import RouteSettings

_BACKLOG_WINDOW = 100_000


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    HTML = "html"


def command(
    context: Context,
    names: Annotated[
        list[str],
        Argument(metavar="NAME[@VERSION]...", help="The others are compared with the first."),
    ],
    config: ConfigPath = None,
    cases_file: Annotated[
        Path | None,
        Option(
            "--cases",
            metavar="FILE",
            help="JSON Lines, YAML or CSV. Default: the *.cases.* file beside the intent's.",
        ),
    ] = None,
    from_topic: Annotated[
        bool, Option("--from-topic", help="Sample real requests in place of a file.")
    ] = False,
    backlog: Annotated[
        bool,
        Option("--backlog", help="With --from-topic: project the cost and time of what is unread."),
    ] = False,
    route: Annotated[
        str | None, Option(help="The route to sample. Default: one that may run NAME.")
    ] = None,
    sample: Annotated[int, Option(min=1, help="Requests to sample.")] = 100,
    window: Annotated[
        int,
        Option(
            min=1,
            help="Sample among this many last records of each partition. "
            "With --backlog: among this many of all, by default 100,000.",
        ),
    ] = 10_000,
    concurrency: Annotated[int, Option(min=1, help="Runs at once.")] = 16,
    min_accuracy: Annotated[
        str | None,
        Option(metavar="SHARE", help="Exit 1 if a version is right less often: 0.9 or 90%."),
    ] = None,
    form: Annotated[
        Format | None, Option("--format", help="Default: by the ending of --output, else a table.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the report here.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Short for --format json.")] = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the HTML page here.")
    ] = None,
) -> None:
    """Score versions of an intent side by side, or project what a backlog will cost."""
    if from_topic and cases_file:
        raise WorkerError("Give --cases or --from-topic, not both.")
    if (route or backlog) and not from_topic:
        raise WorkerError(f"{'--route' if route else '--backlog'} goes with --from-topic.")
    if as_json and form not in (None, Format.JSON):
        raise WorkerError(f"Give --json or --format {form}, not both.")
    least = None if min_accuracy is None else _share(min_accuracy)
    if from_topic and least is not None:
        raise WorkerError("--min-accuracy needs expected answers, and a topic has none.")
    ending = output.suffix.lower()[1:] if output else ""
    by_ending = next((one for one in Format if one == ending), Format.TABLE)
    form = Format.JSON if as_json else form or by_ending
    if backlog and (html or form is Format.HTML):
        raise WorkerError("--backlog has no HTML page: it prints a table, or JSON.")
    settings = load_settings(config)
    runtime = Runtime(settings.model_copy(update={"memory": None}))
    logs.configure(runtime.settings.log)
    versions = [runtime.catalog.snapshot.find(*split_version(name)) for name in names]
    if not from_topic:
        siblings = [*versions, *runtime.catalog.snapshot.versions(versions[0].name)]
        cases_file = cases_file or cases_beside(runtime.settings.catalog.path, siblings)
    for path in filter(None, (output, html)):
        check_writable(path, [cases_file] if cases_file else [])

    if backlog:
        from worker.cli.eval_backlog import project  # slow to import

        source_of_window = context.get_parameter_source("window")
        is_default = source_of_window and source_of_window.name == "DEFAULT"
        sizes = sample, _BACKLOG_WINDOW if is_default else window, concurrency
        _write(*project(runtime, settings, names, route, *sizes), form, output)
        return
    if cases_file:
        source = strictjson.encodable(str(cases_file))
        cases = read_cases(cases_file, versions[0])
    else:
        routes = runtime.settings.routes
        chosen = routes[choose_route(routes, route, versions[0].name)]
        source = f"the topic {chosen.requests}"
        cases = _sample(runtime, chosen, versions, sample, window)
    scored = sum(case.is_scored for case in cases)
    if least is not None and not scored:
        raise WorkerError(f"--min-accuracy needs cases with `expected`, and {source} has none.")
    for intent in dict.fromkeys(versions):
        for warning in warnings(intent, cases):
            tell(warning, "yellow")

    report = build_report(source, versions, cases, _run(runtime, versions, cases, concurrency))
    _write(report, table.render(report, plain), form, output)
    if html:
        _write(report, (), Format.HTML, html)
    if left_out := report.unanswered:
        cases_left_out = counted(len(left_out), "case")
        tell(
            f"Left out for a provider's error or a budget: {cases_left_out}. {left_out[0].cause}",
            "yellow",
        )
    missed = list(shortfalls(report, least, scored)) if least is not None else []
    for shortfall in missed:
        tell(shortfall, "red")
    raise Exit(1 if missed else 0)


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 <= share <= 1:
        raise WorkerError(f"--min-accuracy is a share such as 0.9 or 90%, not '{text}'.")
    return round(share, 12)


def _sample(
    runtime: Runtime, route: RouteSettings, versions: list[Intent], size: int, window: int
) -> list[Case]:
    from worker.evaluation.sampling import sample_topic

    names = dict.fromkeys(intent.name for intent in versions)
    intake = runtime.intake(route)

    async def sample() -> list[Case]:
        async with runtime.kafka() as cluster:
            return await sample_topic(cluster, route.requests, intake, names, size, window)

    with working(f"Sampling {route.requests}"):
        cases = run_async(sample())
    if not cases:
        raise WorkerError(
            f"{route.requests} has no request for {' or '.join(names)} in the last "
            f"{counted(window, 'record')} of its partitions. See --route and --window."
        )
    return cases


def _run(
    runtime: Runtime, versions: list[Intent], cases: list[Case], concurrency: int
) -> list[Results]:
    async def work() -> list[Results]:
        async with runtime:
            return await run_all(runtime.engine, versions, cases, concurrency, lambda *_: advance())

    try:
        with progress_bar("Evaluating", len(cases) * len(versions)) as advance:
            return run_async(work())
    except OutageError as outage:
        tell(f"{outage} Stopped, and nothing was scored.", "red")
        raise Exit(1) from None


def _write(
    report: msgspec.Struct, as_table: Iterable[RenderableType], form: Format, path: Path | None
) -> None:
    if form is Format.JSON:
        content = msgspec.json.format(strictjson.encode(report), indent=2) + b"\n"
    elif form is Format.HTML:
        assert isinstance(report, Report)
        content = page.render(report).encode()
    elif path is None and out.is_terminal:
        print_report(as_table)
        return
    else:
        text = io.StringIO()
        print_report(as_table, text)
        content = text.getvalue().encode()
    if path is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
        return
    with file_errors("written", path):
        path.write_bytes(content)
    tell(f"Wrote {path}.")
