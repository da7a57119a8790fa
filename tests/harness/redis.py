"""A Redis server on loopback, with a password."""

import contextlib
import shutil
import signal
import subprocess

import msgspec
from redis import Redis
from redis.exceptions import RedisError

from tests.cluster.node import free_port
from tests.conftest import unavailable
from tests.harness.waiting import wait_for
from worker.spending.accounts import UNITS
from worker.spending.store.postings import Head

PASSWORD = "pw"


class RedisServer:
    def __init__(self, folder, *options):
        """`options` are its own, such as `--appendonly`, `yes`."""
        self.port, self.folder, self.options = free_port(), folder, options
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = Redis(host="127.0.0.1", port=self.port, password=PASSWORD, retry=None)
        (folder / "redis-password").write_text(PASSWORD)
        password_file = str(folder / "redis-password")
        self.settings = {"kind": "redis", "url": self.url, "password_file": password_file}

    def start(self):
        if not shutil.which("redis-server"):
            unavailable("no redis-server on PATH")
        fixed = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD}".split()
        command = ["redis-server", *fixed, *self.options]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        wait_for(self._answers, "Redis")

    def _answers(self):
        with contextlib.suppress(RedisError):
            return self.client.dbsize() >= 0  # unlike a ping, it waits for the data to be loaded

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def spent(self):
        """By the ledger, over all of its books, with open calls at their worst case."""
        texts = [self.client.hget(book, "#") for book in self.client.keys("intent-worker/book/*")]
        heads = [msgspec.json.decode(text, type=Head) for text in texts]
        return sum(head.total + head.lost for head in heads) / UNITS

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self.client.close()
