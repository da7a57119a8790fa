"""What each route of events makes of its topic's last records."""

from collections.abc import AsyncIterator

from worker.app.notes import on_route
from worker.app.project import Project
from worker.doctor.findings import Finding
from worker.errors import WorkerError
from worker.kafka.client.cluster import Cluster
from worker.kafka.scanning import scanning
from worker.records.routes import RouteSettings
from worker.runtime.request import InvalidRequest

_RECENT = 5  # offsets of each partition


async def try_routes(project: Project, readable: set[str]) -> AsyncIterator[Finding]:
    """`readable` has the topics that are known to exist, since asking for another might make it."""
    for name, route in project.settings.routes.items():
        subject, cure = f"route {name}", f"See `try --route {name}`."
        causes = [*on_route(route, project.catalog.snapshot)]
        if route.format != "request" and route.requests in readable:
            try:
                async with project.kafka() as cluster:
                    causes += await _on_last_records(project, cluster, route)
            except WorkerError as error:
                causes.append(str(error))
        for cause in dict.fromkeys(causes):
            yield Finding("warn", subject, cause, cure)


async def _on_last_records(project: Project, cluster: Cluster, route: RouteSettings) -> list[str]:
    intake = project.intake(route)
    async with scanning(cluster, [route.requests]) as scanner:
        records = await scanner.last(route.requests, _RECENT)
    reads = [await intake.load_and_read(one) for one in records if one.value is not None]
    refused = [one.outcome for one in reads if isinstance(one.outcome, InvalidRequest)]
    if refused and len(refused) == len(reads):
        return [f"It would refuse its topic's last records. {refused[-1].stop.failure.summary}"]
    return intake.misspellings(reads[-1]) if reads else []
