"""The input: transactions of which some abort, and a topic that is compacted as it is read."""

import json
import random
import threading

from confluent_kafka import KafkaException, Producer

from tests.harness.waiting import wait_for

COMPACTED = {
    "cleanup_policy": "compact",
    "segment_ms": 500,
    "min_cleanable_dirty_ratio": 0.01,
}
_BATCH = 40


class Traffic:
    """Sends as many requests as it is allowed, so that the schedule sets the pace."""

    def __init__(self, rig, compacted, seed):
        self.sent = set()
        self.allowed = 0
        self._rig, self._compacted = rig, compacted
        self._random = random.Random(seed)
        self._count = 0
        self._stop = threading.Event()
        self._producer = Producer(rig.topics.options | {"transactional.id": rig.name("traffic")})
        self._producer.init_transactions(60)
        self._thread = threading.Thread(target=self._run, daemon=True)

    def _request(self, prefix="r"):
        self._count += 1
        id = f"{'bad' if self._random.random() < 0.05 else prefix}-{self._count}"
        return id, json.dumps({"id": id, "intent": "Echo", "input": id}).encode()

    def _to_compacted(self, count):
        for _ in range(count):
            id, payload = self._request()
            key = f"same-{self._random.randrange(20)}" if self._random.random() < 0.5 else id
            self._rig.topics.produce(self._compacted, payload, key)
            self.sent.add(id)

    def make_gaps(self):
        """Before any worker reads, so that the gaps are certain."""

        def has_gaps():
            self._to_compacted(30)
            self._rig.topics.flush()
            return len(self._rig.topics.read(self._compacted)) < len(self.sent)

        wait_for(has_gaps, "compaction")

    def _transaction(self, aborted):
        requests = [self._request("aborted" if aborted else "r") for _ in range(_BATCH)]
        self._producer.begin_transaction()
        for _, payload in requests:
            key = None if self._random.random() < 0.1 else f"k{self._random.randrange(2000)}"
            self._producer.produce(self._rig.requests, payload, key)
        self._producer.flush(120)
        while True:
            try:
                (
                    self._producer.abort_transaction
                    if aborted
                    else self._producer.commit_transaction
                )(120)
                break
            except KafkaException as error:
                if not error.args[0].retriable():
                    aborted = True
                    if not error.args[0].txn_requires_abort():
                        raise
        if not aborted:
            self.sent.update(id for id, _ in requests)

    def _run(self):
        while not self._stop.is_set() or len(self.sent) < self.allowed:
            if len(self.sent) < self.allowed:
                self._transaction(aborted=self._random.random() < 0.1)
                self._to_compacted(_BATCH // 8)
            else:
                self._stop.wait(0.02)

    def start(self):
        self._transaction(aborted=True)
        self._thread.start()

    def finish(self, total):
        self.allowed = total
        self._stop.set()
        self._thread.join()
        self._transaction(aborted=False)  # so that the input ends in a transaction's marker
        self._rig.topics.flush()
        assert len(self.sent) >= total, "the traffic's producer gave up"
