"""Records that Debezium wrote for changes in PostgreSQL. Keys and values are byte for byte.

`tests/connect/changes.sql` has the tables, and each change under its name. `versions.json` says
what ran. `python -m tests.connect.capture` writes these files again.
"""

import base64
import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(__file__).parent
# Connect's JSON with its schema envelope, the same without it, and Confluent's wire format.
FORMS = ("connect_json", "json", "avro")


class Captured(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: dict[str, bytes]


@cache
def _lines(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_bytes().splitlines()]


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _bytes(form, stored):
    if stored is None:
        return None
    if form == "avro":
        return base64.b64decode(stored)
    if form == "connect_json":  # stored with its schema's number
        stored = stored | {"schema": _lines("connect_json.schemas")[stored["schema"]]}
    return compact(stored).encode()


def changes():
    return list(dict.fromkeys(line["change"] for line in _lines("json")))


def records(form, change):
    """What one change, such as `full/touch`, put on its table's topic, in order."""
    found = [
        Captured(
            _bytes(form, line["key"]),
            _bytes(form, line["value"]),
            {name: text.encode() for name, text in line["headers"].items()},
        )
        for line in _lines(form)
        if line["change"] == change
    ]
    assert found, f"{change} is none of {changes()}"
    return found


def avro_schemas():
    """By id, the text that the registry gave. None has references."""
    return {line["id"]: compact(line["schema"]) for line in _lines("avro.schemas")}
