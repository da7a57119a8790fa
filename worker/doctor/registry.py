"""The schema registry, and the schemas of the routes' outputs."""

from collections.abc import AsyncIterator

from worker.app.project import Project
from worker.doctor.findings import Finding
from worker.errors import WorkerError
from worker.records.outputs import Outputs
from worker.records.wire.errors import RegistryError


async def try_registry(project: Project) -> AsyncIterator[Finding]:
    """It registers nothing."""
    formats, routes = project.formats, project.settings.routes
    try:
        for route in routes.values():
            formats.require(route.formats)
        if project.settings.schema_registry:
            yield Finding("ok", "schema registry", await formats.ping())
        for name, route in routes.items():
            if route.outputs:
                yield await _try_outputs(project, name)
    except WorkerError as error:
        cure = "Until then the routes that need it read nothing."
        yield Finding("fail", "schema registry", str(error), cure)
    finally:
        await formats.close()


async def _try_outputs(project: Project, name: str) -> Finding:
    route, subject = project.settings.routes[name], f"outputs of {name}"
    outputs = Outputs(route, project.formats, registers=False)
    try:
        later = await outputs.settle_ahead(project.catalog.snapshot)
    except RegistryError as error:
        return Finding("fail", subject, error.cause, "Until then the route pays for no call.")
    if later:
        message = f"The schema of {' and '.join(later)} will follow from the first event."
        return Finding("ok", subject, f"{message} `try --route {name} --run` tries that.")
    return Finding("ok", subject, "Each has a schema that can be used.")
