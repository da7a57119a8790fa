"""The store, the budgets, and the providers' batch APIs. It reserves nothing and creates no job."""

import asyncio
import time
import uuid
from collections.abc import Iterator, Sequence

from worker.app.project import Project
from worker.app.settings import Settings
from worker.catalog.intent import Intent
from worker.doctor.findings import Finding
from worker.errors import ConfigError
from worker.formats.words import counted
from worker.providers.batches import Batches
from worker.providers.calls import Call, Cause, ProviderError
from worker.providers.upstream import Target, Upstream
from worker.spending.accounts import Budget, units
from worker.spending.store import StoreError, open_store
from worker.spending.worst_case import worst_case

Planned = tuple[Intent, Target, Call]
_SECONDS = 60.0
_STORE_CURES = {
    "sqlite": "Check that data_dir can be written, and that no stopped process holds the file.",
    "redis": "Check store.url and its password. It must be a primary, and must allow scripts.",
}
_BATCH_CURES = {
    Cause.BAD_KEY: "Check the key of {at}, and that it may use batches.",
    Cause.UNKNOWN_MODEL: "Check the base_url of {at}: a gateway must pass the batch API on.",
}


async def try_store(settings: Settings) -> Finding:
    try:
        store = open_store(settings.store, settings.data_dir)
    except ConfigError as error:
        return Finding("fail", "store", str(error), "See `store` in the configuration.")
    try:
        await store.meet("probe", "doctor", b"", 1)  # on Redis, a script that writes
        risks = await store.risks()
    except StoreError:
        message = f"It cannot be used: {store.trouble}."
        return Finding("fail", "store", message, _STORE_CURES[settings.store.kind])
    finally:
        await store.close()
    if settings.store.kind == "sqlite":
        where = f"SQLite under {settings.data_dir}"
        return Finding("ok", "store", f"{where} can be written. No other machine shares it.")
    if risks is None:
        cure = "See that it has `appendonly yes` and `maxmemory-policy noeviction`, or their like."
        return Finding(
            "warn", "store", "Redis can be written, but hides whether it persists.", cure
        )
    if not risks:
        return Finding("ok", "store", "Redis can be written, and persists.")
    if settings.budgets or any(one.batch for one in settings.providers.values()):
        message = "Redis can be written, but budgets and batch jobs cannot rely on it."
        return Finding("fail", "store", message, " ".join(risks))
    return Finding("warn", "store", "Redis can be written, but is not reliable.", " ".join(risks))


def try_budgets(project: Project, planned: Sequence[Planned]) -> Iterator[Finding]:
    """`planned` has a call for each model that each of the chosen intents may use."""
    names = {intent.name for intent in project.catalog.snapshot}
    for name, settings in project.settings.budgets.items():
        subject, findings = f"budget {name}", list(_too_dear(Budget(name, settings), planned))
        for glob in settings.idle_globs(names):
            cure = f"Correct budgets.{name}.intents, unless that intent is yet to come."
            findings.append(Finding("warn", subject, f"No intent matches '{glob}'.", cure))
        covered = counted(sum(map(settings.covers, names)), "intent")
        yield from findings or [Finding("ok", subject, f"It covers {covered}.")]


def _too_dear(budget: Budget, planned: Sequence[Planned]) -> Iterator[Finding]:
    """One for each version whose dearest call would never be made, even with no input."""
    dearest: dict[Intent, tuple[float, str]] = {}
    for intent, target, call in planned:
        if target.price and budget.settings.covers(intent.name):
            provider = target.upstream.settings
            in_jobs = provider.batch and intent.level != "ephemeral"
            cost = worst_case(Call(call.prefix, (), call.output_tokens), target.price)
            cost *= provider.about_vendor().batch_price if in_jobs else 1
            dearest[intent] = max(dearest.get(intent, (0, "")), (cost, str(target)))
    for intent, (cost, model) in dearest.items():
        if units(cost) > budget.limit:
            message = (
                f"A call of {intent.name}@{intent.version} on {model} could cost {cost:g}, which "
                f"is more than the whole budget of {budget.settings.cost:g}, so it is never made."
            )
            cure = f"Lower limits.output_tokens, or raise budgets.{budget.name}.cost."
            yield Finding("fail", f"budget {budget.name}", message, cure)


async def try_batches(upstream: Upstream, batches: Batches) -> Finding:
    """It looks for a job that cannot exist, which lists the latest and reads none of them."""

    async def is_known(_: str) -> bool:
        return True

    subject, now = f"batch API of {upstream.name}", time.time()
    seconds = min(_SECONDS, upstream.settings.request_timeout)
    try:
        async with asyncio.timeout(seconds):
            await batches.find(uuid.uuid4().hex, now, now, 0, is_known)
    except TimeoutError:
        error = ProviderError(Cause.TIMEOUT, f"no reply in {seconds:g}s")
    except ProviderError as refusal:
        error = refusal
    else:
        return Finding("ok", subject, "The key may list jobs.")
    otherwise = "Check the base_url and vendor of {at}, or run doctor again."
    cure = _BATCH_CURES.get(error.cause, otherwise).format(at=f"providers.{upstream.name}")
    return Finding("fail", subject, f"Listing jobs failed: {error}.", cure)
