"""Writes tests/unit/records/debezium/ again, from the changes in changes.sql."""

import base64
import json
import re
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import httpx

from tests.connect.kafka_connect import installation
from tests.connect.postgres import install_if_missing
from tests.connect.stack import running
from tests.harness.waiting import wait_for
from tests.unit.records import debezium

SCRIPT = Path(__file__).with_name("changes.sql")
HEADING = re.compile(r"^-- (\w+/\w+): (\w+), ([a-z-]+)\n", re.MULTILINE)
JARS = re.compile(r"(connect-runtime|debezium-connector-postgres|.*utils-converter)-(.*)\.jar")


def capture(stack, form):
    """Pairs of a change's name and a record."""
    tables, *parts = HEADING.split(SCRIPT.read_text("utf-8"))
    changes = list(zip(*[iter(parts)] * 4, strict=True))
    topics = {table: f"db.public.{table}" for _, table, _, _ in changes}
    database = stack.postgres.database(f"as_{form}")
    database.run(tables)
    for topic in topics.values():
        stack.topics.create(topic)
    source = stack.source(database, form) | {"name": form}
    source["config"] |= {
        "slot.name": form,
        "table.include.list": ",".join(f"public.{table}" for table in topics),
        "column.exclude.list": r".*\.padding",
        "skipped.operations": "none",  # truncates are skipped by default
    }
    stack.connect.add(source)

    def following(table, start, count):
        assert stack.connect.is_running(form)
        found = stack.topics.read(topics[table])[start:]
        return len(found) >= count and found

    seen, captured = Counter(), []
    for name, table, ops, statements in changes:
        database.run(statements)
        found = wait_for(partial(following, table, seen[table], len(ops)), name)
        assert [record.value is None for record in found] == [op == "-" for op in ops], name
        seen[table] += len(found)
        captured += [(name, record) for record in found]
    stack.connect.remove(form)
    for topic in topics.values():
        stack.topics.delete(topic)
    return captured


def write(name, lines):
    text = "".join(f"{debezium.compact(line)}\n" for line in lines)
    (debezium.FOLDER / f"{name}.jsonl").write_text(text, "utf-8")


def store(stack, form, captured):
    schemas = []

    def number(schema):
        if schema not in schemas:
            schemas.append(schema)
        return schemas.index(schema)

    def stored(raw):
        if raw is None:
            return None
        if form == "avro":
            number(int.from_bytes(raw[1:5]))
            return base64.b64encode(raw).decode()
        value = json.loads(raw)
        return value | {"schema": number(value["schema"])} if form == "connect_json" else value

    def registered(schema_id):
        answer = httpx.get(f"{stack.registry.url}/schemas/ids/{schema_id}", trust_env=False).json()
        assert not answer["references"]
        return {"id": schema_id, "schema": json.loads(answer["schema"])}

    def line(name, record):
        # Every record has the context's headers, which only name the connector.
        headers = {k: v.decode() for k, v in record.headers.items() if ".context." not in k}
        key, value = stored(record.key), stored(record.value)
        return {"change": name, "key": key, "value": value, "headers": headers}

    write(form, [line(*pair) for pair in captured])
    if schemas:
        write(f"{form}.schemas", map(registered, schemas) if form == "avro" else schemas)
    loaded = [one for name in dict(captured) for one in debezium.records(form, name)]
    assert [one[:2] for one in loaded] == [(record.key, record.value) for _, record in captured]


def capture_all(stack):
    for form in debezium.FORMS:
        store(stack, form, capture(stack, form))
    jars = (JARS.fullmatch(path.name) for path in sorted(installation().rglob("*.jar")))
    versions = dict(jar.groups() for jar in jars if jar)
    versions["postgresql"] = stack.postgres.psql("postgres", "SHOW server_version").split()[0]
    (debezium.FOLDER / "versions.json").write_text(json.dumps(versions, indent=2) + "\n")


if __name__ == "__main__":
    install_if_missing()
    with tempfile.TemporaryDirectory() as folder, running(Path(folder)) as stack:
        capture_all(stack)
