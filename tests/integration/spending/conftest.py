"""Each test here runs on both kinds of store."""

import contextlib
import sqlite3
import time

import pytest

from tests.harness.batches import STAND_INS
from tests.harness.redis import RedisServer
from tests.harness.vendors import KEY
from tests.integration.spending.workers import Workers
from worker.runtime import batching
from worker.spending import ledger
from worker.spending.jobs import collecting, submitting
from worker.spending.settings import StoreSettings
from worker.spending.store import open_store


class OnSqlite:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / "store.sqlite"
        self.settings = {"kind": "sqlite"}

    @contextlib.contextmanager
    def frozen(self):
        with contextlib.closing(sqlite3.connect(self.file, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            yield

    def vanish(self):
        for file in self.folder.glob("store.sqlite*"):
            file.unlink()

    def everything(self):
        with contextlib.closing(sqlite3.connect(self.file)) as db:
            return db.execute("SELECT * FROM rows").fetchall()

    def go_back_to(self, rows):
        with contextlib.closing(sqlite3.connect(self.file)) as db, db:
            db.execute("DELETE FROM rows")
            db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?)", rows)


class OnRedis:
    def __init__(self, folder, server):
        self.folder, self.server, self.settings = folder, server, server.settings
        self.frozen = server.frozen

    def vanish(self):
        self.server.client.flushall()

    def everything(self):
        return [(key, self.server.client.dump(key)) for key in self.server.client.scan_iter()]

    def go_back_to(self, rows):
        with self.server.client.pipeline() as together:
            together.flushall()
            for key, dump in rows:
                together.restore(key, 0, dump)
            together.execute()


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis"), "--save", "") as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def backend(request, tmp_path):
    if request.param == "sqlite":
        return OnSqlite(tmp_path)
    backend = OnRedis(tmp_path, request.getfixturevalue("redis"))
    backend.vanish()
    return backend


@pytest.fixture
async def new_store(backend):
    """Each is another process's connection to the same store."""
    async with contextlib.AsyncExitStack() as stack:

        def new(**settings):
            store = open_store(StoreSettings(**backend.settings, **settings), backend.folder)
            stack.push_async_callback(store.close)
            return store

        yield new


@pytest.fixture
async def workers(backend, monkeypatch):
    monkeypatch.setattr(ledger, "_BEAT_WHILE_WAITING", 0.02)
    async with Workers(backend) as workers:
        yield workers


@pytest.fixture
def clock(monkeypatch):
    """The wall clock, from five past an hour, so that no period ends by itself."""
    real = time.time
    ahead = [(real() // 3600 + 1) * 3600 + 300 - real()]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])

    def advance(seconds):
        ahead[0] += seconds

    return advance


@pytest.fixture
def leap(monkeypatch):
    """Moves the clock of deadlines and timers ahead by some seconds."""
    real, ahead = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: real() + sum(ahead))
    return ahead.append


@pytest.fixture
def server(api, monkeypatch):
    monkeypatch.setenv("STAND_IN_KEY", KEY)
    monkeypatch.setattr(collecting, "FIRST_LOOK", 0.02)
    monkeypatch.setattr(submitting, "FIRST_RETRY", 0.02)
    monkeypatch.setattr(batching, "FIRST_PAUSE", 0.01)
    with STAND_INS[api](seconds=None) as server:
        yield server


@pytest.fixture
def start(workers, server):
    def start(gather="50ms", own=None, **settings):
        return workers.start(provider=server.settings(gather=gather) | (own or {}), **settings)

    return start
