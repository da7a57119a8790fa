"""One test's topics, configuration, intents and workers."""

import json
import subprocess
import sys
import uuid

import yaml

from tests.harness.process import Worker
from tests.harness.topics import Topics
from tests.harness.waiting import wait_for


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


class Rig:
    """Has the text intent `Echo` and the route `default`; `configure` lays settings over that."""

    def __init__(self, folder, address, provider_url, embedded=False):
        self.folder = folder
        self.topics = Topics(address, embedded)
        self.group = f"g{uuid.uuid4().hex[:8]}"
        self.requests, self.results, self.failures = (
            self.name(part) for part in ("requests", "results", "failures")
        )
        self.config = folder / "worker.yaml"
        self.workers = []
        self.settings = {}
        self._created = set()
        self.intent("Echo")
        route = {"requests": self.requests, "results": self.results, "failures": self.failures}
        self.configure(
            catalog={"path": "intents"},
            providers={"default": {"kind": "openai", "base_url": provider_url, "model": "m"}},
            kafka={"bootstrap_servers": address, "group_id": self.group, "session_timeout": "6s"},
            routes={"default": route},
            http={"port": 0},
        )

    def name(self, part):
        return f"{self.group}.{part}"

    def configure(self, **changes):
        self.settings = merged(self.settings, changes)
        self.config.write_text(yaml.safe_dump(self.settings))

    def route(self, name="default", **changes):
        self.configure(routes={name: changes})

    def intent(self, name, **keys):
        path = self.folder / "intents" / f"{name}.{keys.get('version', 1)}.intent.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump({"name": name, "instruction": "Say it back.", **keys}))
        return path

    def create(self, topic, partitions=1, **config):
        """Topics that a test does not make itself get one partition when first used."""
        if topic not in self._created:
            self._created.add(topic)
            self.topics.create(topic, partitions, **config)

    def launch(self, **options):
        """A worker that may not be ready yet. It makes no topics."""
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker(self.config, log, **options))
        return self.workers[-1]

    def start(self, **options):
        for route in self.settings["routes"].values():
            for key in ("requests", "results", "failures", "audit", "retry", "shadow"):
                if key in route:
                    self.create(route[key])
            for output in route.get("outputs", ()):
                self.create(output["topic"])
        return self.launch(**options).ready()

    def send(self, *texts, key=None, partition=None, intent="Echo", **fields):
        """A request for each text, with the text as its id. `key` may be a function of the text."""
        self.create(self.requests)
        placed = {} if partition is None else {"partition": partition}
        for text in texts:
            request = {"id": text, "intent": intent, "input": text, **fields}
            self.topics.produce(
                self.requests, request, key(text) if callable(key) else key, **placed
            )
        self.topics.flush()

    def records(self, count=0, *topics, seconds=60):
        """All records of the results and failures topics, once there are `count` or more."""

        def enough():
            found = self.topics.read(*(topics or (self.results, self.failures)))
            return len(found) >= count and [found]

        return wait_for(enough, f"{count} documents", seconds)[0]

    def documents(self, count=0, *topics):
        """The same, as documents by id."""
        return {d["id"]: d for d in (record.document for record in self.records(count, *topics))}

    def drained(self, topic=None, seconds=60):
        wait_for(
            lambda: self.topics.lag(self.group, topic or self.requests) == 0, "no lag", seconds
        )

    def learn(self, name, cases):
        file = self.folder / "cases.jsonl"
        file.write_text("\n".join(map(json.dumps, cases)))
        done = self.command("learn", name, "--cases", file)
        assert done.returncode == 0, done.stderr

    def command(self, *arguments, **options):
        line = [sys.executable, "-m", "worker", *map(str, arguments), "--config", self.config]
        return subprocess.run(line, capture_output=True, text=True, timeout=120, **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        for worker in self.workers:
            assert not worker.events("task_died"), worker.events("task_died")
