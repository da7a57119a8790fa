"""Under `--journal`: runs the store, keeps the provider's bill, and reads the ledger beside it."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from redis.exceptions import RedisError

from tests.chaos.history import Spending
from tests.harness.redis import RedisServer


class Bookkeeper:
    def __init__(self, folder, history):
        self._folder, self._billed = folder, 0
        self._spending = history.spending = Spending()

    @property
    def settings(self):
        """A call costs 1. Its worst case is only 1.2, so what crashes leave hides little."""
        return {
            "store": self._store.settings,
            "journal": True,
            "budgets": {"generous": {"cost": 5_000_000, "per": "month"}},
            "providers": {"default": {"prices": {"m": {"input": 0, "output": 100_000}}}},
            "limits": {"output_tokens": 12},
            # By default a record is committed so soon that a crash would find no old reply.
            "kafka": {"commit_interval": "2s"},
        }

    def bill(self):
        self._billed += 1

    def note_assignments(self, workers):
        for worker in workers:
            for event in worker.events("partitions_assigned"):
                moment = datetime.fromisoformat(event["time"]).timestamp()
                self._spending.upsets.append((moment, moment))

    def _read(self):
        """The bill first: a call is reserved before the provider hears of it."""
        billed, spent = self._billed, self._store.spent()
        self._spending.readings.append((time.time(), billed, spent))

    def _keep_reading(self, is_over):
        while not is_over.wait(0.2):
            with contextlib.suppress(RedisError):
                self._read()

    @contextlib.contextmanager
    def watching(self):
        """Yields the store."""
        is_over = threading.Event()
        self._store = RedisServer(self._folder, "--appendonly", "yes", "--save", "")
        with self._store, ThreadPoolExecutor() as threads:
            reading = threads.submit(self._keep_reading, is_over)
            try:
                yield self._store
            finally:
                is_over.set()
            reading.result()
            self._read()
