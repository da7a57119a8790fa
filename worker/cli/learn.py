"""`learn`: from cases to an intent's .learned file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from worker.app.runtime import Runtime
from worker.app.settings import load_settings
from worker.cli.arguments import check_writable, run_async, split_version
from worker.cli.options import ConfigPath, Name
from worker.cli.terminal import err, plain, print_json, print_report, progress_bar, tell, working
from worker.errors import WorkerError, file_errors
from worker.evaluation import page
from worker.learning.settings import lacking_extra
from worker.observe import logs


class Terminal:
    """The audience of `learn`."""

    def tell(self, text: str) -> None:
        tell(text, "yellow")

    @contextmanager
    def step(self, title: str, total: int | None) -> Iterator[Callable[[], None]]:
        if total is None:
            with working(title):
                yield lambda: None
        else:
            if not err.is_terminal:
                tell(f"{title}: {total:,}...")
            with progress_bar(title, total) as advance:
                yield advance


def command(
    name: Name,
    config: ConfigPath = None,
    cases: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="As for `eval`. Repeatable. Default: the *.cases.* file beside the intent's.",
        ),
    ] = None,
    from_topic: Annotated[
        bool, Option("--from-topic", help="Take the model's accepted answers as the labels.")
    ] = False,
    route: Annotated[
        str | None, Option(help="The route to read. Default: one that may run NAME.")
    ] = None,
    window: Annotated[
        int, Option(min=1, help="Read this many last results of each partition.")
    ] = 10_000,
    sample: Annotated[
        int | None, Option(min=1, help="Ask the model about at most this many cases. Default: all.")
    ] = None,
    concurrency: Annotated[int, Option(min=1, help="Runs at once.")] = 16,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Stop before any call to a provider, and write nothing.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the report as JSON.")] = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the report as a page.")
    ] = None,
) -> None:
    """Learn from cases what an intent's `learn` asks for."""
    if cure := lacking_extra():
        raise WorkerError(f"`learn` {cure}")
    from worker.app import learning
    from worker.evaluation.learn import table, wording
    from worker.evaluation.learn.course import Options

    if route and not from_topic:
        raise WorkerError("--route goes with --from-topic.")
    runtime = Runtime(load_settings(config).model_copy(update={"memory": None}))
    logs.configure(runtime.settings.log)
    intent = learning.learner(runtime, *split_version(name))
    files = cases or ([] if from_topic else [learning.default_cases(runtime, intent)])
    if html:
        check_writable(html, files)
    sources = learning.Sources(files, from_topic, route, window)
    options = Options(runtime.settings.data_dir / ".learning", sample, concurrency, dry_run)
    report = run_async(learning.learn(runtime, intent, sources, options, Terminal()))

    if as_json:
        print_json(report, indent=2)
    else:
        print_report(table.render(report, plain))
    if html:
        with file_errors("written", html):
            html.write_bytes(
                page.fill("learn/page.html.jinja", report=report, wording=wording).encode()
            )
    if report.refusal:
        tell(f"{report.refusal} Nothing was written.", "red")
        raise Exit(1)
    tell(f"Wrote {report.file}." if report.file else "A dry run: nothing was written.")
