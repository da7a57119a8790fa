"""Either kind of store, for workers in other processes."""

import contextlib
import sqlite3

from tests.harness.redis import RedisServer

KINDS = ("sqlite", "redis")


class Sqlite:
    def __init__(self, folder):
        self._file = folder / "store.sqlite"
        self.settings = {"store": {"kind": "sqlite"}, "data_dir": str(folder)}

    def pages(self):
        with contextlib.closing(sqlite3.connect(self._file)) as db:
            rows = db.execute("SELECT key FROM rows WHERE key LIKE 'page/%'").fetchall()
        return [key.removeprefix("page/") for (key,) in rows]


class Redis:
    def __init__(self, server):
        self.server, self.settings = server, {"store": server.settings}

    def pages(self):
        keys = self.server.client.keys("intent-worker/page/*")
        return [key.decode().rpartition("/")[2] for key in keys]


@contextlib.contextmanager
def store_of(kind, folder):
    """Its `settings` are for `Rig.configure`, and `pages` gives the names of the journal's."""
    if kind == "sqlite":
        yield Sqlite(folder)
        return
    with RedisServer(folder, "--appendonly", "yes", "--save", "") as server:
        yield Redis(server)
