"""The input: transactions of which some abort, and a topic that is compacted as it is read."""

import contextlib
import itertools
import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from confluent_kafka import KafkaError, KafkaException, Producer

from tests.harness.topics import IMPATIENT
from tests.harness.waiting import wait_for

COMPACTED = {
    "cleanup_policy": "compact",
    "segment_ms": 500,
    "min_cleanable_dirty_ratio": 0.01,
}


class Traffic:
    """`sent` has the time at which each request was known to be in its topic."""

    def __init__(self, rig, compacted, seed):
        self.sent = {}
        self._rig, self._compacted = rig, compacted
        self._random = random.Random(seed)
        self._numbers = itertools.count(1)
        self._allowed = 0
        self._options = rig.topics.options | IMPATIENT | {"enable.idempotence": True}
        self._plain, self._unconfirmed = Producer(self._options), set()
        self._open_transactional()

    def _open_transactional(self):
        self._producer = Producer(self._options | {"transactional.id": self._rig.name("traffic")})
        self._producer.init_transactions(120)

    def _request(self, prefix="r"):
        id = f"{'bad' if self._random.random() < 0.05 else prefix}-{next(self._numbers)}"
        return id, json.dumps({"id": id, "intent": "Echo", "input": id}).encode()

    def _to_compacted(self, count):
        try:
            for _ in range(count):
                id, payload = self._request()
                key = f"same-{self._random.randrange(20)}" if self._random.random() < 0.5 else id
                self._unconfirmed.add(id)
                noted = partial(self._delivered, id)
                self._plain.produce(self._compacted, payload, key, on_delivery=noted)
            self._plain.poll(0)
        except KafkaException as error:
            self._after_fatal(error, self._unconfirmed)
            self._plain, self._unconfirmed = Producer(self._options), set()

    def _delivered(self, id, error, _):
        if not error:
            self._unconfirmed.discard(id)
            self.sent[id] = time.time()

    def _after_fatal(self, error, maybe_written):
        """librdkafka gives up for good when a write that timed out leaves its sequence in doubt."""
        if not (error.args[0].fatal() or error.args[0].code() == KafkaError._FATAL):
            raise error
        self.sent.update(dict.fromkeys(maybe_written, time.time()))

    def make_gaps(self):
        """Before any worker reads, so that the gaps are certain."""

        def has_gaps():
            self._to_compacted(30)
            self._plain.flush(60)
            return len(self._rig.topics.read(self._compacted)) < len(self.sent)

        wait_for(has_gaps, "compaction")

    def _transaction(self, aborted):
        """The further behind its pace, the larger."""
        count = min(max(int(self._allowed) - len(self.sent), 40), 400)
        requests = [self._request("aborted" if aborted else "r") for _ in range(count)]
        try:
            self._write(requests, aborted)
        except KafkaException as error:
            self._open_transactional()  # which ends that transaction, one way or the other
            self._after_fatal(error, () if aborted else [id for id, _ in requests])

    def _write(self, requests, aborted):
        self._producer.begin_transaction()
        with contextlib.suppress(KafkaException):  # its commit then fails too
            for _, payload in requests:
                key = None if self._random.random() < 0.1 else f"k{self._random.randrange(2000)}"
                self._producer.produce(self._rig.requests, payload, key)
        self._producer.flush(120)
        while True:
            end = self._producer.abort_transaction if aborted else self._producer.commit_transaction
            try:
                end(120)
                break
            except KafkaException as error:
                if not error.args[0].retriable():
                    aborted = True
                    if not error.args[0].txn_requires_abort():
                        raise
        if not aborted:
            self.sent.update(dict.fromkeys((id for id, _ in requests), time.time()))

    def _keep_pace(self, rate, is_over):
        """The compacted topic gets its share from here, also while a transaction is stuck."""
        began = time.monotonic()
        while not is_over.wait(0.1):
            self._allowed = rate * (time.monotonic() - began)
            self._to_compacted(max(1, rate // 100))

    def _transact(self, is_over):
        while not is_over.is_set():
            if len(self.sent) < self._allowed:
                self._transaction(aborted=self._random.random() < 0.1)
            else:
                is_over.wait(0.02)

    @contextlib.contextmanager
    def flowing(self, rate, total):
        """So many a second, and afterwards at once whatever is missing to `total`."""
        self._transaction(aborted=True)
        is_over = threading.Event()
        with ThreadPoolExecutor() as threads:
            parts = [threads.submit(self._keep_pace, rate, is_over)]
            parts.append(threads.submit(self._transact, is_over))
            try:
                yield
            finally:
                is_over.set()
        for part in parts:
            part.result()
        self._transaction(aborted=False)  # so that the input ends in a transaction's marker
        self._allowed = total
        while len(self.sent) < total:
            self._transaction(aborted=self._random.random() < 0.1)
        assert self._plain.flush(120) == 0
