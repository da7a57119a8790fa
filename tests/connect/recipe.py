"""examples/debezium/ at work: its tables, topics, connectors and worker."""

import os
import uuid

import yaml

from tests.connect.stack import RECIPE
from tests.harness.process import Worker
from tests.harness.waiting import wait_for

CHANGES, TRIAGED = "db.public.tickets", "tickets.triaged"
RESULTS, FAILURES = "tickets.results", "tickets.failures"
TOPICS = (CHANGES, TRIAGED, RESULTS, FAILURES)


class Recipe:
    """Under `avro` the files are used as they are, but for addresses, and names that keep two runs
    on one stack apart. Under `connect_json` that format takes Avro's place, with no registry."""

    def __init__(self, stack, form, provider_url, folder):
        self.stack, self.form, self.folder = stack, form, folder
        self.name = f"{form}_{uuid.uuid4().hex[:8]}"
        self.database = stack.postgres.database(self.name)
        self.connectors, self.workers = [], []
        self._config = RECIPE / "worker.yaml"
        self._overrides = {
            "KAFKA__BOOTSTRAP_SERVERS": stack.topics.address,
            "KAFKA__GROUP_ID": self.name,
            "PROVIDERS__DEFAULT__BASE_URL": provider_url,
            "HTTP__HOST": "127.0.0.1",
            "HTTP__PORT": "0",
        }
        if form == "avro":
            self._overrides["SCHEMA_REGISTRY__URL"] = stack.registry.url
        else:
            text = self._config.read_text().replace("format: avro", f"format: {form}")
            settings = yaml.safe_load(text)
            del settings["schema_registry"]
            settings["catalog"]["path"] = str(RECIPE / settings["catalog"]["path"])
            self._config = folder / "worker.yaml"
            self._config.write_text(yaml.safe_dump(settings))

    def start_connectors(self):
        source = self.stack.source(self.database, self.form)
        source["config"]["slot.name"] = self.name
        for connector in (source, self.stack.sink(self.database, self.form)):
            self.connectors.append(f"{connector['name']}-{self.name}")
            self.stack.connect.add(connector | {"name": self.connectors[-1]})

    def start_worker(self):
        env = os.environ | {f"INTENT_WORKER_{k}": v for k, v in self._overrides.items()}
        log = self.folder / f"worker-{len(self.workers)}.log"
        self.workers.append(Worker(self._config, log, env))
        return self.workers[-1].ready()

    def wait_for(self, condition, what):
        """Ends early, with the cause, if a connector or a ticket fails."""

        def holds():
            assert all(map(self.stack.connect.is_running, self.connectors))
            assert not [record.document for record in self.stack.topics.read(FAILURES)]
            return condition()

        wait_for(holds, what, 180)

    def settle(self, count):
        """Until Debezium has written `count` records, and all that follows from them is done."""
        topics, sink_group = self.stack.topics, f"connect-{self.connectors[1]}"
        self.wait_for(lambda: len(topics.read(CHANGES)) >= count, "Debezium")
        self.wait_for(lambda: not topics.lag(self.name, CHANGES), "the worker")
        self.wait_for(lambda: not topics.lag(sink_group, TRIAGED), "the sink")

    def __enter__(self):
        self.database.run((RECIPE / "tables.sql").read_text())
        for topic in TOPICS:
            self.stack.topics.create(topic, partitions=3)
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        for name in self.connectors:
            self.stack.connect.remove(name)
        for topic in TOPICS:
            self.stack.topics.delete(topic)
