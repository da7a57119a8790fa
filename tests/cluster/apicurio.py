"""Apicurio Registry on loopback: a real schema registry that speaks Confluent's API."""

import contextlib
import shutil
import subprocess
import time
from pathlib import Path

import httpx
from filelock import FileLock

from tests.cluster.node import CACHE, free_port

# The last version whose server Maven has, ready to run.
VERSION = "2.3.1.Final"


def runner():
    """The server's jar, unpacked by Maven once."""
    folder = CACHE / f"apicurio-{VERSION}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = CACHE / f"{folder.name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
            goal = ["dependency:unpack", artifact, f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "-q", "-B", *goal], check=True, cwd=partial)
            partial.rename(folder)
    return folder / f"apicurio-registry-app-{VERSION}-runner.jar"


class Apicurio:
    """`url` is the root of Confluent's API, and `own_url` that of Apicurio's. Schemas are kept in
    memory, so a restart forgets them."""

    def __init__(self, folder, port=None):
        self.folder = Path(folder)
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}/apis/ccompat/v6"
        self.own_url = f"http://127.0.0.1:{self.port}/apis/registry/v2"
        self.log = self.folder / "apicurio.log"
        self.process = None

    def start(self):
        self.launch()
        return self.wait_until_started()

    def launch(self):
        properties = {
            "quarkus.http.host": "127.0.0.1",
            "quarkus.http.port": self.port,
            # The only parts that would call out.
            "registry.enable.sentry": "false",
            "sentry.dsn": "noop://localhost?async=false",
            "registry.auth.enabled": "false",
        }
        options = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        options += [f"-D{key}={value}" for key, value in properties.items()]
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["java", *options, "-jar", runner()],
                cwd=self.folder,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def _answers(self):
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/subjects", trust_env=False, timeout=30).is_success
        return False

    def wait_until_started(self):
        deadline = time.monotonic() + 300
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Apicurio did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.2)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
