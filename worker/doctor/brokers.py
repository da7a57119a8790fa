"""The brokers, and each topic and permission that `serve` needs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing

from worker.app.project import Project
from worker.app.settings import Settings
from worker.doctor.findings import Finding
from worker.errors import WorkerError
from worker.formats.words import counted
from worker.kafka.client.access import Access

_CONNECT_SECONDS = 15
_REACH = "Check kafka.bootstrap_servers and kafka.security, and that the brokers are running."


async def try_kafka(project: Project) -> AsyncIterator[Finding]:
    try:
        async with project.kafka() as cluster:
            try:
                async with asyncio.timeout(_CONNECT_SECONDS):
                    access = Access(await cluster.connect(None))
            except TimeoutError:
                raise WorkerError(f"{cluster.unreachable()}.") from None
            async with aclosing(access):
                async for finding in _try_cluster(access, project.settings):
                    yield finding
    except WorkerError as error:
        yield Finding("fail", "kafka", str(error), _REACH)


async def _try_cluster(access: Access, settings: Settings) -> AsyncIterator[Finding]:
    brokers = await access.brokers()
    if silent := [address for address, answers in brokers.items() if not answers]:
        cure = "Start it, or correct its advertised.listeners: the worker must reach that address."
        yield Finding("fail", "kafka", f"No broker answers at {', '.join(silent)}.", cure)
        if len(silent) == len(brokers):
            return
    else:
        yield Finding("ok", "kafka", f"Reached {counted(len(brokers), 'broker')}.")

    needs: dict[str, dict[str, None]] = {}
    groups: dict[str, list[str]] = {}
    for route in settings.routes.values():
        groups.setdefault(route.group_id or settings.kafka.group_id, []).extend(route.reads)
        for topic in filter(None, (*route.reads, *route.writes, route.shadow)):
            needs.setdefault(topic, {})["Read" if topic in route.reads else "Write"] = None
    for topic, operations in needs.items():
        yield await _try_topic(access, topic, list(operations))
    for group, topics in groups.items():
        yield _allowed(await access.may_join(group), f"group {group}", "Read")
        if settings.kafka.delivery == "exactly_once":
            answers = [await access.may_transact(f"{group}:{topic}:0") for topic in topics]
            yield _allowed(all(answers), f"transactional ids {group}:*", "Write")


async def _try_topic(access: Access, topic: str, operations: list[str]) -> Finding:
    subject, partitions = f"topic {topic}", await access.partitions(topic)
    if partitions == "missing":
        if await access.makes_topics():
            message = "It does not exist yet, and the brokers will make it on first use."
            return Finding("warn", subject, message, "To choose its partitions, create it.")
        return Finding("fail", subject, "It does not exist.", "Create it, or correct the route.")
    tests = {"Read": access.may_read, "Write": access.may_write}
    denied = [one for one in operations if partitions == "hidden" or not await tests[one](topic)]
    if denied or partitions == "hidden":
        return _allowed(False, subject, " and ".join(denied))
    if leaderless := sum(not one.has_leader for one in partitions):
        message = f"It has {counted(leaderless, 'partition')} with no leader."
        return Finding("fail", subject, message, "Start the brokers that are down.")
    message = (
        f"It has {counted(len(partitions), 'partition')}, and allows {' and '.join(operations)}."
    )
    if behind := sorted({node for one in partitions for node in one.out_of_sync}):
        message += f" Its replicas on broker {' and '.join(map(str, behind))} are not in sync."
        return Finding("warn", subject, message, "See whether a broker is down.")
    return Finding("ok", subject, message)


def _allowed(is_allowed: bool, subject: str, operation: str) -> Finding:
    if is_allowed:
        return Finding("ok", subject, f"It allows {operation}.")
    cure = f"Give the worker's user an ACL for {operation} on the {subject}."
    return Finding("fail", subject, "Permission is denied.", cure)
