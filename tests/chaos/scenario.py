"""One run: workers, traffic and faults, then a drain, then everything is read back."""

import asyncio
import random
import time
from contextlib import nullcontext

from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.chaos.bookkeeper import Bookkeeper
from tests.chaos.faults import CALL_TIMEOUT, CONCURRENCY, SESSION_TIMEOUT, Faults
from tests.chaos.history import History, commits_of
from tests.chaos.traffic import COMPACTED, Traffic
from tests.harness.provider import Provider
from tests.harness.rig import Rig


class Scenario:
    """`kafka` is a forwarded cluster."""

    def __init__(self, folder, kafka, delivery, seed, program=("-m", "worker"), journal=False):
        self.history = History(exactly_once=delivery == "exactly_once")
        self._folder, self._kafka, self._delivery = folder, kafka, delivery
        self._seed, self._program = seed, program
        self._random = random.Random(seed)
        self._latency = random.Random(seed)
        self._books = Bookkeeper(folder, self.history) if journal else None

    def run(self, requests, faults, rate=300, drain_seconds=300, long_freeze=25, on_fault=str):
        self._folder.mkdir(parents=True, exist_ok=True)
        with (
            self._books.watching() if self._books else nullcontext() as store,
            Provider() as provider,
            Rig(self._folder, self._kafka.address, provider.url) as rig,
        ):
            provider.respond, self._rig = self._respond, rig
            self._faults = Faults(
                rig, self._kafka, self.history, self._seed, self._program, long_freeze, store
            )
            inputs = self._configure()
            traffic = Traffic(rig, inputs[1], self._seed)
            traffic.make_gaps()
            self._faults.join()
            self._faults.join()
            with traffic.flowing(rate, requests):
                for fault in faults:
                    time.sleep(self._random.uniform(1, 2))  # traffic between the faults
                    self.history.faults.append((time.time(), fault))
                    on_fault(fault)
                    getattr(self._faults, fault)()
            self._drain(inputs, drain_seconds)
            self.history.ended = time.time()
            while self._faults.workers:
                self._faults.stop(self._faults.workers.pop())
            self._read_back(inputs, traffic)
        return self.history

    def _configure(self):
        rig = self._rig
        compacted = rig.name("compacted")
        rig.create(rig.requests, 6)
        rig.create(compacted, 2, **COMPACTED)
        self._outputs = rig.name("all"), rig.name("odd")
        for topic in (rig.results, rig.failures, *self._outputs):
            rig.create(topic, 3, message_timestamp_type="LogAppendTime")
        rig.intent("Echo", rules=[{"pattern": "^(r|aborted)-"}], limits={"attempts": 1})
        rig.route(concurrency=CONCURRENCY)
        rig.route("compacted", **rig.settings["routes"]["default"] | {"requests": compacted})
        rig.route(start="latest")  # which an added partition must not obey
        value = {"id": "result", "origin": "document.origin"}
        every, odd = ({"topic": topic, "value": value} for topic in self._outputs)
        rig.route(outputs=[every, odd | {"when": "result[-1] in '13579'"}])
        rig.configure(
            kafka={
                "bootstrap_servers": self._kafka.forwarders[1].address,
                "delivery": self._delivery,
                "session_timeout": SESSION_TIMEOUT,
            },
            providers={"default": {"request_timeout": CALL_TIMEOUT}},
            shutdown_timeout="20s",
        )
        if self._books:
            rig.configure(**self._books.settings)
        return rig.requests, compacted

    async def _respond(self, text, _):
        if self._books and self._faults.trouble in (None, "hang"):
            self._books.bill()
        if self._faults.trouble == "hang":
            await asyncio.Event().wait()
        if self._faults.trouble:
            return self._faults.trouble()
        self.history.calls.append((time.time(), text))
        slow = self._latency.random() < 0.01
        await asyncio.sleep(
            self._latency.uniform(0.5, 1.5) if slow else self._latency.uniform(0.01, 0.1)
        )
        if self._books:
            self.history.spending.replies.append((time.time(), text))
        return text

    def _drain(self, inputs, seconds):
        rig, ends_at = self._rig, time.monotonic() + seconds
        while True:
            self.history.lag = sum(rig.topics.lag(rig.group, topic) for topic in inputs)
            if not self.history.lag or time.monotonic() > ends_at:
                return
            time.sleep(0.5)

    def _read_back(self, inputs, traffic):
        history, rig = self.history, self._rig
        if self._books:
            self._books.note_assignments(rig.workers)
        history.sent = traffic.sent
        history.inputs = rig.topics.read(*inputs)
        history.documents = rig.topics.read(rig.results, rig.failures)
        history.topic_with_outputs, history.outputs = rig.requests, rig.topics.read(*self._outputs)
        history.commits = list(commits_of(rig.group, rig.topics.read("__consumer_offsets")))
        written_to = rig.results, rig.failures, *self._outputs
        places = [(t, p) for t in written_to for p in rig.topics.partitions(t)]
        stable, written = (
            {
                (tp.topic, tp.partition): answer.result().offset
                for tp, answer in rig.topics.admin.list_offsets(
                    {TopicPartition(*place): OffsetSpec.latest() for place in places},
                    isolation_level=level,
                ).items()
            }
            for level in (IsolationLevel.READ_COMMITTED, IsolationLevel.READ_UNCOMMITTED)
        )
        history.open_transactions = [place for place in places if stable[place] != written[place]]
