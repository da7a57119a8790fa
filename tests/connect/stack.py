"""Everything around the worker, and the recipe's connectors with its addresses."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.cluster.apicurio import Apicurio
from tests.cluster.node import KafkaNode
from tests.connect.kafka_connect import JSON_CONVERTER, KafkaConnect
from tests.connect.postgres import Postgres
from tests.harness.topics import Topics

RECIPE = Path(__file__).parents[2] / "examples" / "debezium"
SIDES = ("key", "value")


@dataclass
class Stack:
    topics: Topics
    registry: Apicurio
    postgres: Postgres
    connect: KafkaConnect

    def source(self, database, form):
        addresses = {
            "database.hostname": "127.0.0.1",
            "database.port": str(self.postgres.port),
            "database.dbname": database.name,
        }
        return self._connector("source.json", form, addresses)

    def sink(self, database, form):
        return self._connector("sink.json", form, {"connection.url": database.jdbc_url})

    def _connector(self, file, form, addresses):
        """`form` is `avro`, as in the recipe, `connect_json`, or `json` without the envelope."""
        connector = json.loads((RECIPE / file).read_text())
        config = connector["config"] | addresses
        for converter in (f"{side}.converter" for side in SIDES):
            if form == "avro":
                config[f"{converter}.apicurio.registry.url"] = self.registry.own_url
            else:
                config = {k: v for k, v in config.items() if not k.startswith(converter)}
                config[converter] = JSON_CONVERTER
                config[f"{converter}.schemas.enable"] = json.dumps(form == "connect_json")
        return connector | {"config": config}


@contextmanager
def running(folder):
    with (
        Postgres(folder / "postgres") as postgres,
        KafkaNode(folder / "kafka") as kafka,
        Apicurio(folder / "registry") as registry,
        KafkaConnect(
            folder / "connect", kafka.address, {"POSTGRES_PASSWORD": postgres.password}
        ) as connect,
    ):
        yield Stack(Topics(kafka.address), registry, postgres, connect)
