"""A real Prometheus on loopback, and promtool."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import httpx
import yaml

from tests.conftest import unavailable
from tests.harness.waiting import wait_for


def program(name):
    return shutil.which(name) or unavailable(f"needs {name}, from the prometheus package")


def promtool(*arguments, text=None):
    """The exit status, and all that it printed."""
    line = [program("promtool"), *arguments]
    done = subprocess.run(line, input=text, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout + done.stderr


class Prometheus:
    def __init__(self, http):
        self._http = http

    def get(self, path, **params):
        answer = self._http.get(f"/api/v1/{path}", params=params).json()
        assert answer["status"] == "success", (params, answer)
        return answer["data"]

    def query(self, expression):
        """Each value, by its labels' values in the order of their names, joined by spaces."""
        return {
            " ".join(value for _, value in sorted(row["metric"].items())): float(row["value"][1])
            for row in self.get("query", query=expression)["result"]
        }


@contextmanager
def scraping(folder, targets, rules):
    config, log = folder / "prometheus.yaml", folder / "prometheus.log"
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [{"job_name": "worker", "static_configs": [{"targets": targets}]}],
    }
    config.write_text(yaml.safe_dump(settings))
    line = [
        program("prometheus"),
        f"--config.file={config}",
        f"--storage.tsdb.path={folder / 'tsdb'}",
        "--web.listen-address=127.0.0.1:0",
    ]

    def is_ready():
        assert process.poll() is None, log.read_text()
        return "Server is ready" in log.read_text()

    with log.open("w") as stream, subprocess.Popen(line, stderr=stream) as process:
        try:
            wait_for(is_ready, "Prometheus")
            address = re.search(r'"Listening on".* address=(127\.0\.0\.1:\d+)', log.read_text())[1]
            with httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30) as http:
                yield Prometheus(http)
        finally:
            process.kill()
