"""One run: workers, traffic and faults, then a drain, then everything is read back."""

import asyncio
import random
import signal
import threading
import time

from aiohttp import web
from confluent_kafka import IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.chaos.history import History, commits_of
from tests.chaos.traffic import COMPACTED, Traffic
from tests.harness.provider import Provider, failure
from tests.harness.rig import Rig

FAULTS = ("kill", "pause", "join", "leave", "broker_restart", "provider_outage", "provider_hang")
SESSION_TIMEOUT, CALL_TIMEOUT, CONCURRENCY = 4, 4, 64
_OUTAGES = (
    lambda: failure(503, "overloaded"),
    lambda: failure(429, "no money", type="insufficient_quota"),
    lambda: web.Response(status=502, text="<html>Bad Gateway</html>"),
)


def schedule(seed, count, kinds=FAULTS):
    """Every kind in a shuffled order, again and again."""
    order = random.Random(seed)
    return [kind for _ in range(count) for kind in order.sample(kinds, len(kinds))][:count]


class Scenario:
    def __init__(self, folder, kafka, delivery, seed, program=("-m", "worker")):
        self.history = History(exactly_once=delivery == "exactly_once")
        self._folder, self._kafka, self._delivery = folder, kafka, delivery
        self._seed, self._program = seed, program
        self._random = random.Random(seed)
        self._latency = random.Random(seed)
        self._trouble = None
        self._workers = []

    def run(self, requests, faults, rate=400, drain_seconds=180):
        self._folder.mkdir(parents=True, exist_ok=True)
        with Provider() as provider, Rig(self._folder, self._kafka.address, provider.url) as rig:
            provider.respond, self._rig = self._respond, rig
            inputs = self._configure()
            traffic = Traffic(rig, inputs[1], self._seed)
            traffic.make_gaps()
            self.join()
            self.join()
            traffic.start()
            done = threading.Event()
            threading.Thread(target=self._pace, args=(traffic, rate, done), daemon=True).start()
            try:
                for fault in faults:
                    time.sleep(self._random.uniform(1, 2))  # traffic between the faults
                    self.history.faults.append((time.time(), fault))
                    getattr(self, fault)()
            finally:
                done.set()
            traffic.finish(max(requests, traffic.allowed))
            self._drain(inputs, drain_seconds)
            while self._workers:
                self._stop(self._workers.pop())
            self._read_back(inputs, traffic)
        return self.history

    @staticmethod
    def _pace(traffic, rate, done):
        traffic.allowed = len(traffic.sent)
        while not done.wait(0.1):
            traffic.allowed += rate // 10

    def _configure(self):
        rig = self._rig
        compacted = rig.name("compacted")
        rig.create(rig.requests, 6)
        rig.create(compacted, 2, **COMPACTED)
        for topic in (rig.results, rig.failures):
            rig.create(topic, 3, message_timestamp_type="LogAppendTime")
        rig.intent("Echo", rules=[{"pattern": "^(r|aborted)-"}], limits={"attempts": 1})
        rig.route(concurrency=CONCURRENCY)
        rig.route("compacted", **rig.settings["routes"]["default"] | {"requests": compacted})
        rig.configure(
            kafka={"delivery": self._delivery, "session_timeout": SESSION_TIMEOUT},
            providers={"default": {"request_timeout": CALL_TIMEOUT}},
            shutdown_timeout="20s",
        )
        return rig.requests, compacted

    async def _respond(self, text, _):
        if self._trouble == "hang":
            await asyncio.Event().wait()
        if self._trouble:
            return self._trouble()
        self.history.calls.append((time.time(), text))
        slow = self._latency.random() < 0.01
        await asyncio.sleep(
            self._latency.uniform(0.5, 1.5) if slow else self._latency.uniform(0.01, 0.1)
        )
        return text

    def _pick(self):
        if len(self._workers) < 2:
            self.join()
        return self._workers.pop(self._random.randrange(len(self._workers)))

    def _stop(self, worker):
        if (status := worker.stop()) or worker.events("task_died"):
            self.history.bad_exits.append(f"{worker.log} ended with status {status}")

    def _settle(self):
        for worker in self._workers:
            worker.ready()

    def _may_repeat(self, workers):
        """Calls in flight, and documents that were not yet committed, on both routes."""
        self.history.repeats_allowed += workers * 2 * 2 * CONCURRENCY

    def join(self):
        if len(self._workers) == 3:
            self.leave()
        self._may_repeat(bool(self.history.faults))
        self._workers.append(self._rig.launch(program=self._program).ready())

    def leave(self):
        self._stop(self._pick())

    def kill(self):
        self._pick().kill()
        self._may_repeat(1)
        self._workers.append(self._rig.launch(program=self._program).ready())

    def pause(self):
        worker = self._pick()
        worker.signal(signal.SIGSTOP)
        time.sleep(SESSION_TIMEOUT + self._random.uniform(1, 3))
        worker.signal(signal.SIGCONT)
        self._may_repeat(2)  # its partitions leave, and others come to it
        self._workers.append(worker)
        time.sleep(1)
        self._settle()

    def broker_restart(self):
        self._random.choice((self._kafka.kill, self._kafka.stop))()
        self._kafka.start()
        self._may_repeat(len(self._workers))
        self._settle()

    def _disturb_provider(self, trouble, seconds):
        self._trouble = trouble
        time.sleep(seconds)
        self._trouble = None

    def provider_outage(self):
        self._disturb_provider(self._random.choice(_OUTAGES), self._random.uniform(1, 3))

    def provider_hang(self):
        self._disturb_provider("hang", CALL_TIMEOUT + self._random.uniform(-1, 1))

    def _drain(self, inputs, seconds):
        rig, ends_at = self._rig, time.monotonic() + seconds
        while True:
            self.history.lag = sum(rig.topics.lag(rig.group, topic) for topic in inputs)
            if not self.history.lag or time.monotonic() > ends_at:
                return
            time.sleep(0.5)

    def _read_back(self, inputs, traffic):
        history, rig = self.history, self._rig
        history.sent = traffic.sent
        history.inputs = rig.topics.read(*inputs)
        history.documents = rig.topics.read(rig.results, rig.failures)
        history.commits = list(commits_of(rig.group, rig.topics.read("__consumer_offsets")))
        places = [(t, p) for t in (rig.results, rig.failures) for p in rig.topics.partitions(t)]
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
