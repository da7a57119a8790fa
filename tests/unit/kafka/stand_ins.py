"""Cluster, LogReader, Producer and Group in memory, and real workers on them. For jumping_clock."""

import asyncio
import json
import math
import uuid
from bisect import bisect
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, nullcontext

from worker import Runtime
from worker.app.service import Service
from worker.kafka.client import errors
from worker.kafka.client.group import RELEASE_SECONDS
from worker.kafka.client.protocol import NO_ID, Log
from worker.kafka.client.reader import EARLIEST, Fetched
from worker.kafka.consuming.checkpoint import Checkpoint
from worker.records.record import Record, TopicPartition
from worker.runtime.result import Origin

REFUSED, UNANSWERED = "is not done", "is done, and its answer is lost"
UNDECODABLE = b"stands for a batch that cannot be decoded"


def tp(number):
    return TopicPartition("intents.requests", number)


class Cluster:
    """`faults` has an iterator of faults for each kind of request. It outlives its workers."""

    def __init__(self):
        self.logs = defaultdict(list)
        self.documents = []  # as a reader of committed records sees them
        self.outputs = []  # likewise: (topic, key, value) for the topics named out…
        self.checkpoints = {}
        self.committed_early = []  # records that a checkpoint passed before they had a document
        self.faults = defaultdict(lambda: iter(()))
        self.max_message_bytes, self.limits = math.inf, {}  # the latter by topic
        self.epochs = Counter()
        self.topic_id = NO_ID  # as on a broker that has none
        self.leader_starts = defaultdict(lambda: [0])  # where each leader epoch began
        self.throttled_seconds, self.kafka_settings = 0, {}
        self.groups, self.generation = [], 0
        self.more_settings, self.more_intents, self.plugins = {}, [], []

    def service(self, model, observers=(), delivery="at_least_once", **route):
        """With its runtime, which the caller opens. `worker.app.service.Group` must be patched."""
        settings = {
            "kafka": {"delivery": delivery, **self.kafka_settings},
            "routes": {"default": route},
            "http": {"host": "127.0.0.1", "port": 0},
            **self.more_settings,
        }
        echo = {"name": "Echo", "instruction": "Say it back."}
        runtime = Runtime(
            settings, providers={"default": model}, observers=observers, plugins=self.plugins
        )
        for intent in (echo, echo | {"name": "Spare", "model": "spare"}, *self.more_intents):
            runtime.catalog.add(intent)
        self.settings, runtime.kafka = runtime.settings.kafka, lambda: nullcontext(self)
        return runtime, Service(runtime)

    def produce(self, *ids, key=None, partition=0):
        """Each is a request's id and input. Bytes and None are a record's whole value.

        One that starts with "spare" is for the intent Spare, which has a model of its own.
        """
        log = self.logs[tp(partition)]
        for value in ids:
            if isinstance(value, str):
                intent = "Spare" if value.startswith("spare") else "Echo"
                value = json.dumps({"id": value, "intent": intent, "input": value}).encode()
            log.append(Record(Origin(*tp(partition), len(log)), 0, key, value, ()))

    def make_anew(self):
        self.logs.clear()
        self.leader_starts.clear()
        self.topic_id = self.topic_id if self.topic_id == NO_ID else uuid.uuid4().bytes

    def elect(self, keeping=None, partition=0):
        """A new leader, which may have only so many of the records."""
        log, starts = self.logs[tp(partition)], self.leader_starts[tp(partition)]
        del log[len(log) if keeping is None else keeping :]
        starts[:] = [min(start, len(log)) for start in (*starts, len(log))]

    @property
    def ids(self):
        return [document["id"] for document in self.documents]

    def offset(self, partition=0):
        return self.checkpoints.get(tp(partition), [None])[0]

    async def rebalance(self, *shares):
        """The partitions of each worker, in order. One with None is cut off, and hears nothing."""
        told = [one for one in zip(self.groups, shares, strict=True) if one[1] is not None]
        await asyncio.gather(*(m.release(RELEASE_SECONDS) for g, _ in told for m in g.members))
        self.generation += 1
        for group, share in told:
            group.generation, group.has_joined = self.generation, True
            for member in group.members:
                member.assigned(set(map(tp, share)))

    @asynccontextmanager
    async def request(self, kind):
        await asyncio.sleep(0.001)
        if (fault := next(self.faults[kind], None)) == REFUSED:
            raise errors.BrokerError(f"cannot {kind}: refused")
        yield
        await asyncio.sleep(self.settings.request_timeout / 2 if fault else 0.001)
        if fault:
            raise errors.NoAnswerError(f"cannot {kind}: no answer")

    def store(self, checkpoints):
        self.checkpoints |= checkpoints
        answered = {Origin(**document["origin"]) for document in self.documents}
        for partition, row in checkpoints.items():
            checkpoint = Checkpoint.decode(*row)
            if self.topic_id != NO_ID:
                continue  # it may be of an earlier log
            for offset, record in enumerate(self.logs[partition][: checkpoint.frontier]):
                if (
                    record.value
                    and b'"op"' not in record.value
                    and offset not in checkpoint.unfinished
                ):
                    self.committed_early += {record.origin} - answered

    async def reader(self, health=None):
        return LogReader(self)

    def producer(self, transactional_id=None, *, idempotent=True):
        return Producer(self, transactional_id)


class Chunk:
    size = unpacked = 0

    def __init__(self, records, leader_starts):
        self._records, self.position = iter(records), records[0].origin.offset
        self._leader_starts, self.epoch, self.is_used_up = leader_starts, -1, False

    def next(self, may_unpack=True):
        if record := next(self._records, None):
            if record.value == UNDECODABLE:
                raise errors.BrokerError("cannot decode a batch")
            self.epoch = bisect(self._leader_starts, self.position) - 1
            self.position += 1
        self.is_used_up = not record
        return record

    def close(self):
        pass


class LogReader:
    def __init__(self, cluster):
        self._cluster, self._logs = cluster, cluster.logs

    async def close(self):
        pass

    async def follow(self, topics):
        return {}

    def partitions(self, topic):
        return [tp(n) for n in range(1 + max((one.partition for one in self._logs), default=0))]

    def is_missing(self, topic):
        return False

    def leader(self, tp):
        return 0

    def log(self, tp):
        topic_id, starts = self._cluster.topic_id, self._cluster.leader_starts[tp]
        return Log() if topic_id == NO_ID else Log(topic_id, len(starts) - 1)

    async def confirmed_log(self, tp):
        return self.log(tp)

    async def epoch_end(self, tp, log, epoch):
        async with self._cluster.request("fetch"):
            if log != self.log(tp):
                raise errors.BrokerError("cannot read: fenced")
            ends = [*self._cluster.leader_starts[tp][1:], len(self._logs[tp])]
            return epoch, ends[epoch]

    def forget_leaders(self):
        (done := asyncio.Future()).set_result(True)
        return done

    async def unthrottled(self, node):
        pass

    async def offsets(self, partitions, at, *, committed=False):
        return {tp: 0 if at == EARLIEST else len(self._logs[tp]) for tp in partitions}

    async def fetch(self, places, each_bytes, all_bytes, wait_ms):
        if all(offset == len(self._logs[tp]) for tp, (_, offset) in places.items()):
            await asyncio.sleep(wait_ms / 1000)
        async with self._cluster.request("fetch"):
            return {tp: self._fetched(tp, *place) for tp, place in places.items()}

    def _fetched(self, tp, log, offset):
        if log != self.log(tp):
            return errors.BrokerError("cannot read: fenced")
        records, end = self._logs[tp][offset : offset + 8], len(self._logs[tp])
        chunk = Chunk(records, self._cluster.leader_starts[tp][:]) if records else None
        return Fetched(chunk, end, end, offset > end)


class Producer:
    def __init__(self, cluster, transactional_id):
        self._cluster, self._id = cluster, transactional_id

    async def open(self, topics):
        async with self._cluster.request("open"):
            self._cluster.epochs[self._id] += 1
            self._epoch, self._written = self._cluster.epochs[self._id], self._cluster.documents
            self._outputs = self._cluster.outputs

    async def close(self):
        pass

    async def locate(self, topics):
        pass

    async def unthrottled(self):
        pass

    def partition_for(self, topic, key):
        return sum(key or b"") % 2

    def _check_epoch(self):
        if self._id and self._epoch != self._cluster.epochs[self._id]:
            raise errors.FencedError("cannot write: fenced")

    async def send(self, batches):
        outcomes = dict.fromkeys(batches, 0)
        for tp, batch in batches.items():
            try:
                is_output, cluster = tp.topic.startswith("out"), self._cluster
                async with cluster.request("write an output" if is_output else "write"):
                    self._check_epoch()
                    room = cluster.limits.get(tp.topic, cluster.max_message_bytes)
                    if sum(one.size for one in batch) > room:
                        raise errors.TooLargeError("cannot write: too large")
                    values = [one.value and json.loads(one.value) for one in batch]
                    if is_output:
                        self._outputs += [
                            (tp.topic, o.key, v) for o, v in zip(batch, values, strict=True)
                        ]
                    else:
                        self._written += values
            except errors.BrokerError as error:
                outcomes[tp] = error
        return outcomes

    async def begin(self):
        self._written, self._outputs = [], []

    async def add_offset(self, group, tp, offset, metadata):
        self._checkpoints = {tp: (offset, metadata)}

    async def commit(self):
        async with self._cluster.request("commit"):
            self._check_epoch()
            self._cluster.documents += self._written
            self._cluster.outputs += self._outputs
            self._cluster.store(self._checkpoints)


class Group:
    def __init__(self, group_id, cluster, health, strategy):
        self.id, self.members, self.has_joined, self.generation = group_id, [], False, None
        self._cluster = cluster
        cluster.groups.append(self)

    def announce_leaving(self):
        pass

    async def run(self):
        pass

    def _check_generation(self):
        if self.generation != self._cluster.generation:
            raise errors.NotOwnerError("the generation is over")

    async def confirm(self):
        async with self._cluster.request("confirm"):
            self._check_generation()

    async def stored(self, partitions):
        async with self._cluster.request("read the checkpoint"):
            return {tp: row for tp, row in self._cluster.checkpoints.items() if tp in partitions}

    async def commit(self, checkpoints):
        async with self._cluster.request("commit"):
            self._check_generation()
            self._cluster.store(checkpoints)
