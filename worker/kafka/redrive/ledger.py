"""The failures that were read, one for each origin, in a temporary file: there may be millions."""

import hashlib
import sqlite3
from collections.abc import Iterator

import msgspec

from worker.formats import strictjson
from worker.kafka.redrive.choosing import Failed
from worker.records.corrections import Row
from worker.runtime.result import Origin

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE failures (
    label BLOB PRIMARY KEY, rank INT, part INT, position INT,
    at REAL, intent TEXT, body INT, whole INT, settled TEXT
) WITHOUT ROWID;
CREATE INDEX in_order ON failures (rank, part, position);
CREATE TABLE bodies (failed BLOB);
CREATE TABLE cases (digest BLOB UNIQUE, row BLOB);
"""
_decode = msgspec.msgpack.Decoder(Failed).decode


class Ledger:
    def __init__(self, topics: list[str]) -> None:
        self._topics = topics
        self._db = sqlite3.connect("")  # on disk beyond a small cache, and gone with the process
        self._db.executescript(_TABLES)
        self.chosen = 0

    def close(self) -> None:
        self._db.close()

    def add(self, failed: Failed, chosen: bool) -> bool:
        """False for a repeat. One that is not chosen still dates its origin's first failure."""
        origin, name = failed.origin, failed.origin.label.encode()
        run = self._db.execute
        known = run("SELECT body, whole FROM failures WHERE label = ?", (name,)).fetchone()
        if known:
            run("UPDATE failures SET at = min(at, ?) WHERE label = ?", (failed.at, name))
        else:
            place = self._topics.index(origin.topic), origin.partition, origin.offset
            run(
                "INSERT INTO failures (label, rank, part, position, at) VALUES (?, ?, ?, ?, ?)",
                (name, *place, failed.at),
            )
        body, whole = known or (None, False)
        if chosen and (body is None or (failed.request and not whole)):
            self.chosen += body is None
            body = run("INSERT INTO bodies VALUES (?)", (msgspec.msgpack.encode(failed),)).lastrowid
            run(
                "UPDATE failures SET body = ?, whole = ?, intent = ? WHERE label = ?",
                (body, bool(failed.request), failed.intent and failed.intent.casefold(), name),
            )
        return not known

    def succeeded(self, origin: Origin, intent: str) -> None:
        """By intent too, since another route may have run something else on the same record."""
        self._db.execute(
            "UPDATE failures SET settled = 'succeeded' "
            "WHERE label = ?1 AND settled IS NULL AND coalesce(intent, ?2) = ?2",
            (origin.label.encode(), intent.casefold()),
        )

    def settle(self, label: bytes, outcome: str) -> None:
        self._db.execute("UPDATE failures SET settled = ? WHERE label = ?", (outcome, label))

    def has_unsettled(self) -> bool:
        query = "SELECT 1 FROM failures WHERE body IS NOT NULL AND settled IS NULL"
        return self._db.execute(query).fetchone() is not None

    def in_order(self) -> Iterator[tuple[Failed, str | None]]:
        """The chosen ones as their requests were read, each with what settles it, if anything."""
        for body, at, settled in self._db.execute(
            "SELECT failed, at, settled FROM failures CROSS JOIN bodies ON bodies.rowid = body "
            "ORDER BY rank, part, position"
        ):
            failed = _decode(body)
            failed.at = at
            yield failed, settled

    def keep_case(self, request: object, row: Row) -> bool:
        """False where it takes the place of an earlier failure of the same request."""
        digest, run = (
            hashlib.sha256(strictjson.encode(request)).digest(),
            self._db.execute,
        )
        if run(
            "UPDATE cases SET row = ? WHERE digest = ?", (strictjson.encode(row), digest)
        ).rowcount:
            return False
        run("INSERT INTO cases VALUES (?, ?)", (digest, strictjson.encode(row)))
        return True

    def cases(self) -> Iterator[Row]:
        for (row,) in self._db.execute("SELECT row FROM cases ORDER BY rowid"):
            yield msgspec.convert(strictjson.loads(row, 2 * strictjson.MAX_DEPTH), Row)
