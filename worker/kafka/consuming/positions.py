"""Where a partition is read from, given its checkpoint and what has become of its log.

Offsets alone mislead: a topic that is made anew, and a log that a new leader has cut back, give the
same offsets to other records.
"""

import asyncio
import contextlib
import logging
from collections import Counter, defaultdict
from typing import Literal, NamedTuple, get_args

from worker.concurrency.tasks import until
from worker.formats.durations import parse_time
from worker.kafka.client.errors import BrokerError
from worker.kafka.client.protocol import Log
from worker.kafka.client.reader import EARLIEST, LATEST, LogReader
from worker.kafka.consuming.checkpoint import UNMARKED, Checkpoint, Mark, UnreadableCheckpointError
from worker.kafka.consuming.context import RouteContext
from worker.kafka.consuming.partition import Job, Partition
from worker.kafka.consuming.workload import Workload
from worker.records.record import TopicPartition

log = logging.getLogger(__name__)
Loss = Literal["deleted", "truncated", "recreated"]


class _Cut(NamedTuple):
    loss: Loss
    offset: int  # from which the log has other records than were read
    why: str


def _id_of(current: Log) -> int:
    return int.from_bytes(current.topic_id[-7:])


def is_of_another(mark: Mark, current: Log) -> bool:
    return 0 != mark.topic_id != _id_of(current) != 0


def _mark_in(current: Log, offset: int, former: Mark) -> Mark:
    """For a position that has just been found to fit this log."""
    began_with = 0 if is_of_another(former, current) else former.began_with
    return Mark(_id_of(current), current.epoch, offset, began_with)


class Positions:
    """Its methods raise BrokerError."""

    _reader: LogReader  # once the route's topics have been looked up

    def __init__(self, route: RouteContext, workload: Workload) -> None:
        topics = route.settings.reads
        self.losses = Counter({(topic, loss): 0 for topic in topics for loss in get_args(Loss)})
        self._route = route
        self._workload = workload
        self._first_seen: dict[str, tuple[int, int]] = {}  # each topic's id and partitions
        self._locks: dict[TopicPartition, asyncio.Lock] = defaultdict(asyncio.Lock)

    def look_through(self, reader: LogReader) -> None:
        """A topic that is seen to be missing has no partition that is older than this worker."""
        self._reader = reader
        for topic in self._route.settings.reads:
            topic_id = _id_of(reader.log(TopicPartition(topic, 0)))
            count = len(reader.partitions(topic))
            if count or reader.is_missing(topic):
                first_id, count = self._first_seen.get(topic, (0, count))
                self._first_seen[topic] = first_id or topic_id, count

    async def restore(self, partition: Partition, stored: Checkpoint | None) -> list[Job]:
        """Returns the open jobs that the group's checkpoint shows to be done."""
        await until(lambda: partition.tp.topic in self._first_seen)
        async with self._locks[partition.tp]:
            marks = [partition.progress.mark, stored.mark if stored else UNMARKED]
            current = await self._current_log(partition.tp, marks)
            if partition.has_position and partition.log != current:
                await self._fit_progress(partition, current)
            if stored:
                start = await self._fitted(partition, stored, current)
            elif partition.has_position:
                start = Checkpoint(0)
            else:
                start = await self._first(partition.tp, current)
            partition.log = current
            return partition.restore(stored, start)

    async def verify(self, partition: Partition) -> None:
        """After the partition's log has changed, and before more of it is read."""
        async with self._locks[partition.tp]:
            current = await self._current_log(partition.tp, [partition.progress.mark])
            await self._fit_progress(partition, current)

    async def out_of_range(self, partition: Partition, offset: int) -> None:
        if offset >= (first := await self._offset(partition.tp, EARLIEST)):
            await self.verify(partition)
        elif partition.progress.next_wanted == offset:
            why = "retention, or someone, deleted records before they were answered"
            await self._report(partition.tp, _Cut("deleted", first, why), Checkpoint(offset))
            partition.progress.passed(first)
            self._workload.changed(partition)

    def taken_away(self, partition: Partition) -> None:
        """Before its jobs are dropped. Mostly another worker gets it, but it may be gone."""
        tp, progress = partition.tp, partition.progress
        if not (partition.has_position and progress.backlog(partition.log_end)):
            return
        fields = {"partition": str(tp), "oldest_unanswered": progress.checkpoint().offset}
        fields |= {"end": partition.log_end, "runs_dropped": len(progress.open)}

        async def report_if_gone() -> None:
            await self._reader.forget_leaders()
            first = self._reader.log(TopicPartition(tp.topic, 0))
            if self._reader.is_missing(tp.topic) or is_of_another(progress.mark, first):
                log.error("partition_deleted", extra=fields)
                self.losses[tp.topic, "deleted"] += 1

        self._route.tasks.start(f"the look for {tp}", report_if_gone())

    async def _offset(self, tp: TopicPartition, at: int, committed: bool = False) -> int:
        return (await self._reader.offsets([tp], at, committed=committed))[tp]

    async def _current_log(self, tp: TopicPartition, marks: list[Mark]) -> Log:
        """Nothing is run again on the word of a broker that may just be behind."""
        current = self._reader.log(tp)

        def is_behind(mark: Mark) -> bool:
            return 0 != mark.topic_id == _id_of(current) and 0 <= current.epoch < mark.epoch

        is_known = self._reader.leader(tp) is not None
        if not is_known or any(is_behind(one) or is_of_another(one, current) for one in marks):
            current = await self._reader.confirmed_log(tp)
        if any(map(is_behind, marks)):
            raise BrokerError(
                f"the leader of {tp} is older than its checkpoint; if the cluster was restored "
                "from a copy, stop the workers and reset the group's offsets"
            )
        return current

    async def _find_cut(
        self, tp: TopicPartition, frontier: int, mark: Mark, current: Log
    ) -> _Cut | None:
        if is_of_another(mark, current):
            return _Cut("recreated", 0, "the topic has another id than its checkpoint")
        epoch, end = await self._reader.epoch_end(tp, current, mark.epoch)
        if epoch < mark.epoch:  # none of that epoch's records is left
            end = min(end, mark.since)
        if end >= frontier:
            return None
        # Kafka deletes a topic's offsets with it, so one with no mark is most likely of this topic.
        is_same = _id_of(current) and (mark.topic_id or end > frontier / 2)
        if is_same or 0 <= mark.epoch < current.epoch:
            return _Cut("truncated", end, "the log was cut back, as by an unclean leader election")
        why = "the log ends before the checkpoint, and nothing shows that it is the same log"
        return _Cut("truncated", await self._offset(tp, EARLIEST), why)

    async def _fit_progress(self, partition: Partition, current: Log) -> None:
        partition.log = None  # so nothing more is taken from the old one meanwhile
        frontier, mark = partition.progress.frontier, partition.progress.mark
        if cut := await self._find_cut(partition.tp, frontier, mark, current):
            dropped = sum(offset >= cut.offset for offset in partition.progress.open)
            at = Checkpoint(frontier, (partition.progress.checkpoint().offset,))
            await self._report(partition.tp, cut, at, dropped)
            self._workload.cut(partition, cut.offset, mark, _mark_in(current, cut.offset, mark))
        partition.log = current

    async def _fitted(self, partition: Partition, stored: Checkpoint, current: Log) -> Checkpoint:
        start = partition.after_cut(stored, _mark_in(current, 0, stored.mark))
        frontier, mark = start.frontier, start.mark
        if current == Log() or (mark.topic_id, mark.epoch) == (_id_of(current), current.epoch):
            return start  # a fetch will still find out if it lies beyond the end
        if cut := await self._find_cut(partition.tp, frontier, mark, current):
            await self._report(partition.tp, cut, start)
            partition.disbelieve(cut.offset, mark)
            return start.cut(cut.offset, _mark_in(current, cut.offset, mark))
        if mark.topic_id and mark.epoch >= 0:
            return start
        return Checkpoint(frontier, start.unfinished, _mark_in(current, frontier, mark))

    async def _report(
        self, tp: TopicPartition, cut: _Cut, at: Checkpoint, dropped: int = 0
    ) -> None:
        first, end = [await self._offset(tp, at) for at in (EARLIEST, LATEST)]
        fields = {"partition": str(tp), "wanted": at.frontier, "oldest_unanswered": at.offset}
        fields |= {"first": first, "end": end}
        fields |= {"resumes_at": max(first, cut.offset), "runs_dropped": dropped, "cause": cut.why}
        match cut.loss:
            case "deleted":
                log.error("records_deleted_unread", extra=fields)
            case "truncated":
                log.error("checkpoint_beyond_log", extra=fields)
            case "recreated":
                log.error("topic_recreated", extra=fields)
        self.losses[tp.topic, cut.loss] += 1

    async def _first(self, tp: TopicPartition, current: Log) -> Checkpoint:
        """Where a partition with no checkpoint begins."""
        settings, (topic_id, began_with) = self._route.settings, self._first_seen[tp.topic]
        if is_of_another(Mark(topic_id), current):
            began_with, why = 0, "the topic has another id than when the worker started"
            if not await self._others_marks(tp):
                await self._report(tp, _Cut("recreated", 0, why), Checkpoint(0))
            self._first_seen[tp.topic] = _id_of(current), 0
        elif settings.start == "earliest" or tp.topic == settings.retry:
            began_with, why = 0, "the group has no offset: it is new, or its offsets have expired"
        else:
            for mark in await self._others_marks(tp):
                began_with = min(began_with, _mark_in(current, 0, mark).began_with)
            why = "the group has no offset, and the partition is newer than the group"
        offset = first = await self._offset(tp, EARLIEST)
        end = await self._offset(tp, LATEST, committed=True)
        if tp.partition < began_with:
            offset, why = end, f"the group has no offset, and `start` is {settings.start}"
            if (moment := parse_time(settings.start)) is not None:
                found = await self._offset(tp, max(0, int(moment * 1000)))
                offset = found if found >= 0 else end
        where = {"partition": str(tp), "offset": offset, "first": first, "end": end, "cause": why}
        if end > first:  # so there are records to run or to skip
            log.warning("partition_started", extra=where)
        else:
            log.info("partition_started", extra=where)
        return Checkpoint(offset, (), _mark_in(current, offset, Mark(began_with=began_with)))

    async def _others_marks(self, tp: TopicPartition) -> list[Mark]:
        marks = []
        for row in (await self._route.group.stored(self._reader.partitions(tp.topic))).values():
            marks.append(UNMARKED)
            with contextlib.suppress(UnreadableCheckpointError):
                marks[-1] = Checkpoint.decode(*row).mark
        return marks
