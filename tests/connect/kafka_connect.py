"""Kafka Connect on loopback, with Debezium's source and sink and Apicurio's Avro converter."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import httpx
from filelock import FileLock

from tests.cluster.node import CACHE, LOGGING, free_port
from tests.harness.waiting import wait_for

POMS = Path(__file__).with_name("poms")
AVRO_CONVERTER = "io.apicurio.registry.utils.converter.AvroConverter"
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


def _resolve(pom, into, *options):
    goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={into}"]
    subprocess.run(["mvn", "-q", "-B", "-f", POMS / f"{pom}.xml", *goal, *options], check=True)


def installation():
    """A folder with `runtime/` and `plugins/`, resolved once for each content of the poms."""
    poms = b"".join(path.read_bytes() for path in sorted(POMS.glob("*.xml")))
    folder = CACHE / f"connect-{hashlib.sha256(poms).hexdigest()[:12]}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            _resolve("runtime", partial / "runtime")
            for name in ("source", "sink", "avro"):
                _resolve(name, partial / "plugins" / name, "-DexcludeGroupIds=org.apache.kafka")
            # The converter does not declare itself, and Connect would have to scan every class.
            with zipfile.ZipFile(partial / "plugins/avro/declaration.jar", "w") as jar:
                service = "META-INF/services/org.apache.kafka.connect.storage.Converter"
                jar.writestr(service, AVRO_CONVERTER)
            partial.rename(folder)
    return folder


class KafkaConnect:
    """A standalone worker. Connectors can read `variables` as `${env:NAME}`."""

    def __init__(self, folder, kafka_address, variables):
        self.folder = Path(folder)
        self.url = f"http://127.0.0.1:{free_port()}"
        self.log = self.folder / "connect.log"
        self.process = None
        self._variables = variables
        self._properties = {
            "bootstrap.servers": kafka_address,
            "listeners": self.url,
            "key.converter": JSON_CONVERTER,
            "value.converter": JSON_CONVERTER,
            "offset.storage.file.filename": self.folder / "offsets",
            "offset.flush.interval.ms": 500,
            "plugin.discovery": "service_load",
            "config.providers": "env",
            "config.providers.env.class": (
                "org.apache.kafka.common.config.provider.EnvVarConfigProvider"
            ),
            "config.providers.env.param.allowlist.pattern": "|".join(variables),
        }

    def _launch(self):
        home = installation()
        self.folder.mkdir(parents=True, exist_ok=True)
        logging, settings = self.folder / "log4j2.properties", self.folder / "connect.properties"
        logging.write_text(LOGGING)
        properties = self._properties | {"plugin.path": home / "plugins"}
        settings.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))
        options = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC"]
        options += [f"-Dlog4j2.configurationFile={logging}", "-cp", f"{home}/runtime/*"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["java", *options, "org.apache.kafka.connect.cli.ConnectStandalone", settings],
                env=os.environ | self._variables,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def _is_ready(self):
        assert self.process.poll() is None, f"Connect ended:\n{self.log.read_text()[-3000:]}"
        with contextlib.suppress(httpx.TransportError):
            return self._http.get("/health").is_success
        return False

    def add(self, connector):
        """`connector` has `name` and `config`. Returns once its task runs."""
        answer = self._http.post("/connectors", json=connector)
        assert answer.is_success, answer.text
        wait_for(lambda: self.is_running(connector["name"]), connector["name"], 120)

    def is_running(self, name):
        """Raises with the trace if the connector or its task has failed."""
        answer = self._http.get(f"/connectors/{name}/status")
        if not answer.is_success:
            return False
        parts = [answer.json()["connector"], *answer.json()["tasks"]]
        for part in parts:
            assert part["state"] != "FAILED", f"{name} failed:\n{part.get('trace')}"
        return len(parts) > 1 and all(part["state"] == "RUNNING" for part in parts)

    def remove(self, name):
        self._http.delete(f"/connectors/{name}").raise_for_status()

    def __enter__(self):
        self._http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
        try:
            self._launch()
            wait_for(self._is_ready, "Kafka Connect", 300)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process:
            self.process.kill()
            self.process.wait()
        self._http.close()
