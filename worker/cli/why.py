"""`why`: what became of a request."""

import datetime
import math
import sys
from typing import Annotated, Any

from typer import Argument, Exit, Option

from worker.app.project import Project
from worker.cli.arguments import load, moment, run_async
from worker.cli.options import WHEN, AsJson, ConfigPath
from worker.cli.terminal import err, plain, print_json, show, show_result, tell
from worker.records.choosing import choose_route
from worker.records.reading import Skip
from worker.records.record import Record
from worker.records.routes import RouteSettings
from worker.runtime.result import Result


def command(
    request_id: Annotated[
        str, Argument(metavar="ID", help="A request's id, or its record as TOPIC-PARTITION-OFFSET.")
    ],
    config: ConfigPath = None,
    route: Annotated[str | None, Option(help="Default: all routes.")] = None,
    since: Annotated[str | None, Option(help=f"Read no older records. {WHEN}")] = None,
    as_json: AsJson = False,
) -> None:
    """Find a request's documents and show them, or say why it has none."""
    first = moment("--since", since, -math.inf)
    project = load(Project, config)
    routes = project.settings.routes
    if route is not None:
        routes = {route: routes[choose_route(routes, route)]}
    with err.status(plain("Searching")):
        documents, remarks = run_async(_search(project, routes, request_id, first))
    for record, result in documents:
        if as_json or not sys.stdout.isatty():
            print_json(result)
        else:
            assert result.origin
            show(f"{_place(record)}, for the record {result.origin.label}", "bold")
            show_result(result)
    for remark in remarks:
        tell(remark)
    raise Exit(0 if documents else 1)


def _place(record: Record) -> str:
    when = datetime.datetime.fromtimestamp(int(record.timestamp), datetime.UTC)
    return f"{record.origin.label} at {when:%Y-%m-%dT%H:%M:%SZ}"


async def _search(
    project: Project, routes: dict[str, RouteSettings], request_id: str, since: float
) -> tuple[list[tuple[Record, Result[Any]]], list[str]]:
    from worker.kafka.scanning import scanning
    from worker.kafka.searching import documents_of, records_of

    written = list(dict.fromkeys(t for one in routes.values() for t in (one.results, one.failures)))
    read = list(dict.fromkeys(topic for one in routes.values() for topic in one.reads))
    async with project.kafka() as cluster:
        async with scanning(cluster, written) as scanner:
            found = await documents_of(scanner, written, request_id, since)
        if found := [one for one in found if one[1].origin and one[1].origin.topic in read]:
            return found, []
        remarks = []
        async with scanning(cluster, read) as scanner:
            for name, route in routes.items():
                intake = project.intake(route)
                for record, reading in await records_of(scanner, intake, request_id, since):
                    said = (
                        intake.explain(reading)
                        if isinstance(reading.outcome, Skip)
                        else "It has no document: it is waiting or running, it lies before the "
                        "route's `start`, or retention has removed its document."
                    )
                    remarks.append(f"The route '{name}' has the record {_place(record)}. {said}")
    return [], remarks or [f"No document and no record has the id '{request_id}'."]
