"""All that `doctor` tries, in order."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack

from worker.app.project import Project
from worker.catalog.intent import Intent
from worker.doctor.brokers import try_kafka
from worker.doctor.findings import Finding
from worker.doctor.models import Models
from worker.doctor.registry import try_registry
from worker.doctor.routes import try_routes
from worker.doctor.spending import try_budgets, try_store
from worker.doctor.storage import try_documents
from worker.errors import ConfigError, WorkerError
from worker.formats.globs import matcher
from worker.formats.words import counted
from worker.providers.gateway import Gateway
from worker.runtime.consulting import Consultant
from worker.runtime.memory import RedisStore


async def examine(
    project: Project, globs: Sequence[str], announce: Callable[[int], None]
) -> AsyncIterator[Finding]:
    """`announce` is told the most model calls that it will make, before the first."""
    snapshot, chosen = project.catalog.snapshot, matcher(globs or ["*"])
    intents = [intent for intent in snapshot if intent.enabled and chosen.match(intent.name)]
    if globs and not intents:
        raise WorkerError(f"No enabled intent matches {' or '.join(globs)}.")
    for problem in snapshot.problems:
        yield Finding("fail", "catalog", str(problem), "Correct the file.")
    if not snapshot.problems:
        yield Finding("ok", "catalog", f"It has {counted(len(snapshot), 'intent')}.")

    async with AsyncExitStack() as stack:
        try:
            await project.host.start(stack, project.settings.data_dir)
        except ConfigError as error:
            yield Finding("fail", "plugins", str(error), "Check the plugin's settings and secrets.")
        else:
            if plugins := project.host.plugins:
                yield Finding("ok", "plugins", f"Started {counted(len(plugins), 'plugin')}.")
        # A step that the outer intent does not change is the very definition of the catalog.
        named, intents = intents, [*dict.fromkeys(leaf for one in intents for leaf in one.leaves)]
        models = Models(project, intents, tries_all=not globs)
        embeds = any(intent.learn and intent.learn.embeds for intent in intents)
        announce(models.most_calls + bool(embeds and project.settings.embeddings.provider))
        async for finding in models.try_all():
            yield finding
        if embeds:
            yield await _try_embeddings(project, intents)
        if (memory := project.settings.memory) and memory.kind == "redis":
            yield await _try_memory(lambda: RedisStore(memory))
        if project.settings.uses_store:
            yield await try_store(project.settings)
        for finding in try_budgets(project, models.planned()):
            yield finding
        async for finding in try_documents(project.settings.storage, named):
            yield finding
        async for finding in try_registry(project):
            yield finding
        readable = set[str]()
        async for finding in try_kafka(project):
            if finding.status == "ok" and finding.subject.startswith("topic "):
                readable.add(finding.subject.removeprefix("topic "))
            yield finding
        async for finding in try_routes(project, readable):
            yield finding


async def _try_embeddings(project: Project, intents: Sequence[Intent]) -> Finding:
    settings, gateway = (
        project.settings.embeddings,
        Gateway(project.providers, project.settings.providers),
    )
    consultant = Consultant(settings, gateway, lambda _: None)
    try:
        await gateway.start([settings.provider] if settings.provider else [])
        fault = await consultant.fault(intents)
    except ConfigError as error:
        fault = str(error)
    finally:
        consultant.close()
        await gateway.close()
    if fault:
        return Finding("fail", "embeddings", fault, "Check `embeddings` in the configuration.")
    return Finding("ok", "embeddings", f"{settings.model} is the model that was learned with.")


async def _try_memory(make: Callable[[], RedisStore]) -> Finding:
    cure = "Check memory.url and its password. Until then every request is a miss."
    try:
        store = make()
    except ConfigError as error:
        return Finding("fail", "memory", str(error), cure)
    fault = await store.fault()
    await store.close()
    return (
        Finding("fail", "memory", fault, cure)
        if fault
        else Finding("ok", "memory", "Redis answers.")
    )
