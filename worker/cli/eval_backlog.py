"""`eval --backlog`: what is left on a route's topics, as cost and time."""

from collections.abc import Iterator

from rich.console import RenderableType
from typer import Exit

from worker.app.runtime import Runtime
from worker.app.settings import Settings
from worker.cli.arguments import run_async, split_version
from worker.cli.terminal import plain, progress_bar, tell
from worker.evaluation.backlog import wording
from worker.evaluation.backlog.projecting import Options, Projector
from worker.evaluation.backlog.report import Report
from worker.evaluation.backlog.sampling import Progress
from worker.evaluation.backlog.survey import Subject
from worker.evaluation.backlog.timing import Limits
from worker.evaluation.running import OutageError
from worker.records.choosing import choose_route


def project(
    runtime: Runtime,
    settings: Settings,
    names: list[str],
    route_name: str | None,
    sample: int,
    window: int,
    concurrency: int,
) -> tuple[Report, Iterator[RenderableType]]:
    """The report, and its table. `settings` are those of `serve`; the runtime's have no memory."""
    subjects = [
        Subject(runtime.catalog.snapshot.find(name, version), version is not None)
        for name, version in map(split_version, names)
    ]
    route_name = choose_route(settings.routes, route_name, subjects[0].intent.name)
    route = settings.routes[route_name]
    projector = Projector(
        runtime.engine,
        runtime.intake(route),
        Limits(route_name, route, settings.providers, settings.budgets),
        settings.memory,
        Options(sample, window, concurrency),
        Progress(tell, progress_bar),
    )

    async def work() -> Report:
        async with runtime, runtime.kafka() as cluster:
            return await projector.project(cluster, subjects)

    try:
        report = run_async(work())
    except OutageError as outage:
        tell(f"{outage} Stopped, and nothing was projected.", "red")
        raise Exit(1) from None
    return report, wording.render(report, plain)
