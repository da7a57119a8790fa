"""One Apache Kafka node (KRaft, broker and controller in one JVM) on loopback."""

import base64
import contextlib
import hashlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from pathlib import Path

from filelock import FileLock

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(__file__).parents[2] / ".cache"

LOGGING = """\
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %c{1} %m%n
rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
logger.started.name=kafka.server.KafkaRaftServer
logger.started.level=INFO
"""


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


# Below the ports that the system hands out, or a stopped node's would be taken.
_PORTS = (10_000 + n % 22_000 for n in itertools.count(os.getpid() % 55 * 400))


def free_port():
    for port in _PORTS:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("the ports never end")


def new_cluster_id():
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def jars():
    """The class path, resolved by Maven once for each content of the pom."""
    folder = CACHE / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    CACHE.mkdir(exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", f"-DoutputDirectory={partial}"]
            subprocess.run(["mvn", "-q", "-B", "-f", POM, *goal], check=True)
            partial.rename(folder)
    return f"{folder}/*"


class KafkaNode:
    """Keeps its ports and data across restarts. `member` is its id, and its cluster's id and
    controllers, if it is one of several."""

    def __init__(
        self, folder, port=None, listeners=None, properties=None, format_args=(), member=None
    ):
        self.folder = Path(folder)
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = self.folder / "kafka.log"
        self.process = None
        self.id, cluster_id, voters = member or (1, new_cluster_id(), {})
        self._format_args = [f"--cluster-id={cluster_id}", *format_args]
        controller = voters.get(self.id) or f"127.0.0.1:{free_port()}"
        if member:
            quorum = {"controller.quorum.voters": ",".join(f"{n}@{a}" for n, a in voters.items())}
        else:
            quorum = {"controller.quorum.bootstrap.servers": controller}
            self._format_args.append("--standalone")
        endpoints = {"PLAINTEXT": ("PLAINTEXT", self.address), **(listeners or {})}
        endpoints["CONTROLLER"] = ("PLAINTEXT", controller)
        addresses = ",".join(f"{name}://{at}" for name, (_, at) in endpoints.items())
        self._properties = {
            "process.roles": "broker,controller",
            "node.id": self.id,
            "log.dirs": self.folder / "data",
            "listeners": addresses,
            "advertised.listeners": addresses,
            "listener.security.protocol.map": ",".join(
                f"{name}:{protocol}" for name, (protocol, _) in endpoints.items()
            ),
            **quorum,
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": 1,
            "share.coordinator.state.topic.min.isr": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            # A killed node can register again only once its old session has lapsed.
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.backoff.ms": 500,
            "log.cleaner.dedupe.buffer.size": 16 * 1024 * 1024,
            "num.partitions": 4,
            **(properties or {}),
        }

    def _java(self, *arguments):
        logging = f"-Dlog4j2.configurationFile={self.folder / 'log4j2.properties'}"
        options = ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        return ["java", *options, logging, "-cp", jars(), *arguments]

    def _format(self, settings):
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "log4j2.properties").write_text(LOGGING)
        settings.write_text("".join(f"{k}={v}\n" for k, v in self._properties.items()))
        subprocess.run(
            self._java("kafka.tools.StorageTool", "format", "-c", settings, *self._format_args),
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def start(self):
        self.launch()
        return self.wait_until_started()

    def launch(self):
        settings = self.folder / "server.properties"
        if not settings.exists():
            self._format(settings)
        if self.log.exists():  # it may explain what a checker finds later
            self.log.rename(self.folder / f"kafka-until-{time.time():.0f}.log")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self._java("kafka.Kafka", settings), stdout=log, stderr=subprocess.STDOUT
            )

    def wait_until_started(self):
        deadline = time.monotonic() + 120
        while "Kafka Server started" not in self.log.read_text():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start:\n{self.log.read_text()[-3000:]}")
            time.sleep(0.1)
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
