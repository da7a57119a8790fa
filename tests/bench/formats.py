"""CPU for a request with Avro in and one Avro output, beside a plain request's.

python -m tests.bench.formats [ANOTHER_CHECKOUT]
"""

import datetime
import io
import statistics
import sys
import tempfile
from collections import defaultdict
from decimal import Decimal
from functools import partial

import fastavro

from tests.bench import trials
from tests.bench.provider import provider_process
from tests.bench.stacks import PARTITIONS, WORKER, running
from tests.bench.workloads import SMALL
from tests.cluster.node import KafkaNode
from tests.harness.registry import StandInRegistry
from tests.harness.topics import Topics

BACKLOG, REPEATS = 60_000, 5
_FIELDS = {
    "id": "long",
    "body": "string",
    "sender": "string",
    "subject": ["null", "string"],
    "channel": {"type": "enum", "name": "Channel", "symbols": ["email", "web"]},
    "received": {"type": "long", "logicalType": "timestamp-millis"},
    "credit": {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2},
    "is_new": "boolean",
    "priority": "int",
    "tags": {"type": "array", "items": "string"},
}
EMAIL = {
    "type": "record",
    "name": "Email",
    "fields": [{"name": name, "type": kind} for name, kind in _FIELDS.items()],
}
_REST = {
    "sender": "dana@example.com",
    "subject": "Order",
    "channel": "email",
    "is_new": True,
    "received": datetime.datetime.now(datetime.UTC),
    "credit": Decimal("1200.50"),
    "priority": 2,
    "tags": ["sales", "eu"],
}


def avro_backlog(topics, schema_id):
    name, schema = trials.new_topic(topics), fastavro.parse_schema(EMAIL)
    for n in range(BACKLOG):
        (record := io.BytesIO()).write(b"\0" + schema_id.to_bytes(4))
        email = {"id": n, "body": SMALL.request(n)["input"], **_REST}
        fastavro.schemaless_writer(record, schema, email)
        topics.produce(name, record.getvalue(), f"customer-{n % 5000}")
    topics.flush()
    return name


def as_avro(registry, rig):
    value = {"id": "context.id", "received": "context.received", "credit": "context.credit"}
    value |= {name: f"result.{name}" for name in ("contact", "sku", "quantity")}
    output = {"topic": rig.name("orders"), "format": "avro", "value": value}
    rig.create(output["topic"], PARTITIONS)
    rig.configure(schema_registry={"url": registry.url})
    rig.route(
        format="avro", intent="Extract", input="event.body", context="event", outputs=[output]
    )


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaNode(folder) as kafka,
        StandInRegistry() as registry,
        provider_process(SMALL.answer) as url,
    ):
        topics = Topics(kafka.address)
        plain = trials.backlog_of(topics, SMALL, BACKLOG)
        avro = avro_backlog(topics, registry.register("emails-value", EMAIL))
        plans = {"plain": (plain, {}), "Avro": (avro, {"adapt": partial(as_avro, registry)})}
        plans |= {f"plain, from {other}": (plain, {"source": other}) for other in sys.argv[1:]}
        shares = defaultdict(list)
        for _ in range(REPEATS):
            cost = trials.cpu_in_turns(
                {
                    name: (running(WORKER, kafka, url, topic, SMALL, 64, **options), topic)
                    for name, (topic, options) in plans.items()
                }
            )
            for name, seconds in cost.items():
                shares[name].append((100 * seconds / cost["plain"], 1e6 * seconds))
    for name, found in shares.items():
        percents, micros = zip(*found, strict=True)
        print(
            f"{name}: {statistics.median(percents):.0f}% ({min(percents):.0f} to "
            f"{max(percents):.0f}), {statistics.median(micros):.0f} µs"
        )


if __name__ == "__main__":
    main()
