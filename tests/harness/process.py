"""`intent-worker serve` as a process of its own."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.waiting import wait_for


class Worker:
    def __init__(self, config, log, env=None, program=("-m", "worker"), **options):
        self.log = log
        with log.open("w") as stream:
            command = [sys.executable, *program, "serve", "--config", config]
            self.process = subprocess.Popen(command, **{"stderr": stream, "env": env} | options)
        self._address = None
        self._http = httpx.Client(trust_env=False, verify=False, timeout=30)

    def events(self, name=None):
        lines = self.log.read_text().split("\n")[:-1]
        parsed = [json.loads(line) for line in lines if line.startswith("{")]
        return [line for line in parsed if name in (None, line["event"])]

    def _running(self):
        assert self.process.poll() is None, f"the worker ended:\n{self.log.read_text()[-3000:]}"
        return True

    def get(self, path):
        if not self._address:
            started = wait_for(lambda: self._running() and self.events("started"), "the start")
            self._address = started[0]["metrics"].removesuffix("/metrics")
        return self._http.get(self._address + path)

    def ready(self):
        try:
            wait_for(lambda: self._running() and self.get("/readyz").is_success, "/readyz")
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log.read_text()[-3000:]}") from None
        return self

    def partitions(self):
        assigned = self.events("partitions_assigned")
        return assigned[-1]["partitions"] if assigned else None

    def metric(self, name, **labels):
        """The sum of the samples with these labels; None if there are none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def signal(self, number):
        self.process.send_signal(number)

    @contextmanager
    def frozen(self):
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)

    def stop(self):
        """SIGTERM, and the exit status."""
        self.signal(signal.SIGTERM)
        return self.process.wait(90)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self._http.close()
