"""A table's changes in Avro to typed outputs, on Apache Kafka, with a stand-in for the registry."""

import datetime
import io
import json
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka import TopicPartition

from tests.harness import wire
from tests.harness.registry import StandInRegistry
from tests.harness.waiting import wait_for

MONEY = {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2}
COLUMNS = {
    "id": "int",
    "body": "string",
    "fee": MONEY,
    "day": {"type": "int", "logicalType": "date"},
}
DAY = datetime.date(2027, 1, 5)


def envelope(**more):
    row = wire.record("Value", **COLUMNS | more)
    return wire.record("Envelope", before=["null", row], after=["null", "Value"], op="string")


class Table:
    def __init__(self, rig, registry):
        self.rig, self.registry, self.rows = rig, registry, {}
        self.output = rig.name("triaged")
        self.schema, self.key_schema = envelope(), wire.record("Key", id="int")
        rig.configure(schema_registry={"url": registry.url})
        value = {"id": "key.id", "label": "result", "fee": "context.fee", "day": "context.day"}
        rig.route(
            format="avro",
            key_format="avro",
            retry=rig.name("retry"),
            intent="Echo",
            cdc={"columns": ["body"], "deletes": "tombstone"},
            input="row.body",
            id="row.body",
            context="row",
            outputs=[{"topic": self.output, "format": "avro", "value": value}],
        )
        for topic in (rig.requests, rig.results, rig.failures, rig.name("retry"), self.output):
            rig.create(topic)

    def encoded(self, part, schema, value):
        schema_id = self.registry.register(f"{self.rig.requests}-{part}", schema)
        return wire.framed(schema_id, wire.avro_bytes(schema, value))

    def change(self, id, **columns):
        """With no columns, a delete."""
        before = self.rows.pop(id, None)
        if columns:
            self.rows[id] = (before or {"id": id, "fee": Decimal("1.50"), "day": DAY}) | columns
        op = "d" if not columns else "u" if before else "c"
        event = {"before": before, "after": self.rows.get(id), "op": op}
        key = self.encoded("key", self.key_schema, {"id": id})
        for value in (self.encoded("value", self.schema, event), *[None] * (op == "d")):
            self.rig.topics.produce(self.rig.requests, value, key)
        self.rig.topics.flush()

    def written(self, count):
        def decoded(payload):
            schema = json.loads(self.registry.schema(int.from_bytes(payload[1:5])))
            return fastavro.schemaless_reader(io.BytesIO(payload[5:]), schema)

        records = self.rig.records(count, self.output)
        return [(decoded(one.key)["id"], one.value and decoded(one.value)) for one in records]


@pytest.fixture
def table(rig):
    with StandInRegistry() as registry:
        yield Table(rig, registry)


def row(id, label, fee="1.50"):
    return id, {"id": id, "label": label, "fee": Decimal(fee), "day": DAY}


def unready(worker, words):
    wait_for(lambda: words in worker.get("/readyz").text, f"/readyz to say {words}")


def printed(done, code=0):
    assert done.returncode == code, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def totals(rig, *options, code=0):
    return printed(rig.command("redrive", *options), code)[0]["totals"]


def test_changes_become_typed_rows_while_their_schema_evolves(table, rig, provider, delivery):
    table.change(1, body="first")
    table.change(1, fee=Decimal("2.25"))
    table.change(2, body="doomed")
    table.schema = envelope(note=["null", "string"])
    table.change(1, body="edited")
    table.change(2)
    rig.topics.produce(rig.requests, b"\0\0\0\x03\xe7garbage", b"poison")
    rig.topics.produce(rig.requests, {"op": "c"}, b"plain")
    rig.topics.flush()
    worker = rig.launch()
    rig.drained()
    by_key = sorted(table.written(4), key=lambda one: one[0])
    assert by_key == [row(1, "first"), row(1, "edited", "2.25"), row(2, "doomed"), (2, None)]
    assert provider.calls == {"first": 1, "edited": 1, "doomed": 1}
    causes = {one.key: one.document["failure"]["summary"] for one in rig.records(2, rig.failures)}
    assert "schema id 999" in causes[b"poison"]
    assert "JSON" in causes[b"plain"]
    worker.ready()
    assert [worker.metric("intent_outputs_total", kind=k) for k in ("value", "tombstone")] == [3, 1]


def test_trouble_with_the_registry_fails_no_request_and_costs_no_call(table, rig, provider):
    table.change(1, body="patient")
    table.registry.away = True
    unready(worker := rig.launch(), "the schemas of default")
    known = table.registry.forget()
    table.registry.away = False
    unready(worker, "nor any other")
    table.registry.refuse = True
    table.registry.restore(known)
    unready(worker, f"The output {table.output}")
    assert (provider.total(), rig.records()) == (0, [])
    table.registry.refuse = False
    assert table.written(1) == [row(1, "patient")]
    worker.ready()


def test_an_output_schema_that_is_refused_keeps_an_idle_worker_from_being_ready(table, rig):
    table.registry.refuse = True
    rig.route(outputs=[{"topic": table.output, "format": "avro", "value": {"label": "result"}}])
    unready(worker := rig.launch(), f"The output {table.output}")
    assert worker.stop() == 0


@pytest.mark.slow
def test_a_redrive_does_not_take_the_table_backwards(table, rig, provider):
    rig.intent("Echo", rules=[{"pattern": "^good"}], limits={"attempts": 1})
    rig.route(content="none")
    for id, later in enumerate([{"body": "good"}, {}, {"fee": Decimal(3)}, {"body": "bad again"}]):
        table.change(id, body=f"bad {id}")
        table.change(id, **later)
    worker = rig.start()
    rig.drained()
    assert totals(rig, "--id", "bad 2") == {"sent": 1}
    rig.records(6, rig.failures)
    worker.stop()
    assert totals(rig) == {
        "sent": 2,
        "already_sent": 1,
        "superseded": 3,
    }
    table.change(3, body="good at last")  # while its redriven request has yet to fail again
    worker = rig.start()
    rig.records(8, rig.failures)
    worker.stop()

    rig.intent("Echo")
    assert totals(rig) == {
        "sent": 1,
        "already_sent": 3,
        "superseded": 4,
    }
    rig.start()
    assert dict(table.written(4)) == dict(
        [row(0, "good"), (1, None), row(2, "bad 2"), row(3, "good at last")]
    )


@pytest.mark.slow
def test_the_commands_read_records_as_the_worker_does(table, rig, provider):
    table.change(1, body="first")
    table.change(1, fee=Decimal("2.25"))
    table.change(1)
    tried = printed(rig.command("try", "--run"))
    assert [one["runs"] for one in tried] == [True, False, False, False]
    value = {"id": 1, "label": "first", "fee": 1.5, "day": "2027-01-05"}
    assert tried[0]["outputs"] == [{"topic": table.output, "value": value}]
    assert (tried[0]["key"], tried[0]["document"]["value"]) == ({"id": 1}, "first")
    assert "changed none of the columns" in tried[1]["why_not"]
    assert [one.get("outputs") for one in tried[2:]] == [
        [{"topic": table.output, "value": None}],
        None,
    ]
    assert (rig.records(), table.registry.versions(f"{table.output}-value")) == ([], [])

    event = json.dumps({"op": "c", "after": {"body": "typed", "fee": 1}})
    (tried,) = printed(rig.command("try", "-", "--key", '{"id": 4}', "--run", input=event))
    assert tried["outputs"][0]["value"] == {"id": 4, "label": "typed", "fee": 1, "day": None}

    waiting = rig.command("why", "first")
    assert (waiting.returncode, waiting.stdout) == (1, "")
    assert "waiting or running" in waiting.stderr
    assert "changed none of the columns" in waiting.stderr
    rig.start()
    rig.drained()
    for name in ("first", f"{rig.requests}-0-0"):
        assert [one["value"] for one in printed(rig.command("why", name))] == ["first"]
    assert rig.command("eval", "Echo", "--from-topic").returncode == 0
    assert provider.calls["first"] == 3
    findings = {
        one["subject"]: one["status"] for one in json.loads(rig.command("doctor", "--json").stdout)
    }
    assert findings["schema registry"] == findings[f"topic {table.output}"] == "ok"
    assert "route default" not in findings
    rig.route(format="json", intent="Ecco")
    told = rig.command("doctor").stdout
    assert "`format: avro`" in told
    assert "Did you mean 'Echo'?" in told


def test_a_request_on_the_retry_topic_is_written_with_the_types_of_the_events(table, rig):
    value = {"fee": "context.fee", "label": "result"}
    rig.route(
        start="latest", outputs=[{"topic": table.output, "format": "connect_json", "value": value}]
    )
    table.change(1, body="earlier")
    rig.start()
    assert rig.command("send", "Echo", "again", "--context", '{"fee": 2}').returncode == 0
    (record,) = rig.records(1, table.output)
    assert record.document["schema"]["fields"][0]["name"] == "org.apache.kafka.connect.data.Decimal"
    assert record.document["payload"] == {"fee": "AMg=", "label": "again"}


def test_a_redrive_finds_every_origin_and_doubts_those_that_are_gone(table, rig):
    rig.intent("Echo", rules=[{"pattern": "^good"}], limits={"attempts": 1})
    for id in range(6):
        table.change(id, body=f"bad {id}")
    table.key_schema = wire.record("Key", id="long")
    table.change(5, body="good")
    worker = rig.start()
    rig.drained()
    worker.stop()
    for deleted in rig.topics.admin.delete_records([TopicPartition(rig.requests, 0, 1)]).values():
        deleted.result()
    assert totals(rig, code=1) == {"sent": 4, "superseded": 1, "unsure": 1}
    assert totals(rig, "--send-unsure") == {"sent": 1, "already_sent": 4, "superseded": 1}
