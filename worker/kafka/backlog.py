"""For commands: what a route's group has yet to finish. It joins no group and commits nothing."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from worker.errors import WorkerError
from worker.formats.durations import parse_time
from worker.kafka.client.access import Access
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.commits import commits_of
from worker.kafka.consuming.checkpoint import Checkpoint, UnreadableCheckpointError
from worker.kafka.consuming.positions import is_of_another
from worker.kafka.scanning import LOOKUP_BYTES, SCAN_BYTES, Scanner, scanning
from worker.records.record import Record, TopicPartition
from worker.records.routes import RouteSettings
from worker.runtime.result import Origin


class Stretch(NamedTuple):
    tp: TopicPartition
    offsets: Sequence[int]  # a range, or the stragglers of a checkpoint


@dataclass(frozen=True)
class Backlog:
    scanner: Scanner
    group: str
    stretches: list[Stretch]
    is_new: bool  # the group has no offset on the route's `requests`

    async def records(self, stretch: int, part: slice, each_bytes: float) -> AsyncIterator[Record]:
        """Those that a part of a stretch holds. `each_bytes` is a guess for one offset."""
        tp, offsets = self.stretches[stretch]
        offsets = offsets[part]
        if isinstance(offsets, range):
            size = min(max(int(2 * each_bytes * len(offsets)), LOOKUP_BYTES), SCAN_BYTES)
            async for one in self.scanner.records(
                tp, offsets.start, offsets.stop, fetch_bytes=size
            ):
                yield one
            return
        for offset in offsets:
            if record := await self.scanner.record_at(Origin(*tp, offset)):
                yield record


@asynccontextmanager
async def backlog_of(cluster: Cluster, route: RouteSettings) -> AsyncIterator[Backlog]:
    """Raises WorkerError."""
    group = route.group_id or cluster.settings.group_id
    topics = await _existing(cluster, route)
    async with scanning(cluster, topics) as scanner:
        stored = {topic: await _checkpoints(cluster, scanner, group, topic) for topic in topics}
        stretches = []
        for topic, checkpoints in stored.items():
            start = "earliest" if topic == route.retry else route.start
            stretches += await _unfinished(scanner, topic, checkpoints, start)
        yield Backlog(scanner, group, stretches, not stored[route.requests])


async def _existing(cluster: Cluster, route: RouteSettings) -> list[str]:
    """Asked in a way that makes no topic. The retry topic may come only with the first worker."""
    async with aclosing(Access(await cluster.connect(None))) as access:
        await access.brokers()
        topics = [topic for topic in route.reads if await access.partitions(topic) != "missing"]
    if route.requests not in topics:
        raise WorkerError(f"The topic {route.requests} does not exist, so it has no backlog.")
    return topics


async def _checkpoints(
    cluster: Cluster, scanner: Scanner, group: str, topic: str
) -> dict[TopicPartition, Checkpoint]:
    numbers = [tp.partition for tp in scanner.reader.partitions(topic)]
    client = await cluster.connect(None)
    try:
        commits = await scanner.retrying(partial(commits_of, client, group, topic, numbers))
    finally:
        await client.close()
    checkpoints = {}
    for tp, commit in commits.items():
        try:
            checkpoint = Checkpoint.decode(*commit)
        except UnreadableCheckpointError as error:
            raise WorkerError(
                f"The checkpoint of the group {group} for {tp} cannot be read: {error}."
            ) from None
        is_void = is_of_another(checkpoint.mark, scanner.reader.log(tp))
        checkpoints[tp] = Checkpoint(0) if is_void else checkpoint
    return checkpoints


async def _unfinished(
    scanner: Scanner, topic: str, checkpoints: dict[TopicPartition, Checkpoint], start: str
) -> list[Stretch]:
    """Where `consuming/positions.py` would have a worker begin."""
    ends = await scanner.ends(topic)
    firsts = starts = await scanner.starts(list(ends), 0)
    if start != "earliest":
        moment = parse_time(start)
        starts = {} if moment is None else await scanner.starts(list(ends), moment)
    # `start` is not for a partition that is newer than the group.
    began_with = min((one.mark.began_with for one in checkpoints.values()), default=len(ends))
    stretches = []
    for tp, end in ends.items():
        first = firsts.get(tp, end)
        fresh = Checkpoint(starts.get(tp, end) if tp.partition < began_with else first)
        checkpoint = checkpoints.get(tp, fresh)
        stragglers = tuple(offset for offset in checkpoint.unfinished if first <= offset < end)
        unread = range(max(checkpoint.frontier, first), end)
        stretches += [Stretch(tp, offsets) for offsets in (stragglers, unread) if offsets]
    return stretches
