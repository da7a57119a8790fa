"""Finds the failures whose key has had a later record, which sending them again would undo."""

import sqlite3
from collections.abc import AsyncIterator, Iterable
from contextlib import closing

from worker.kafka.redrive.choosing import MARK, Failed
from worker.kafka.scanning import Scanner
from worker.records.corrections import read_origin
from worker.records.intake import Intake
from worker.records.reading import Skip
from worker.records.record import Record
from worker.runtime.result import Origin

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE failures (
    label BLOB, key BLOB, part INT, position INT, written REAL, failed REAL, is_gone INT
);
CREATE INDEX by_key ON failures (key);
CREATE TABLE latest (key BLOB, part INT, position INT, written REAL, PRIMARY KEY (key, part));
"""
# A key may have moved to another partition, or its topic been made anew. Then only time can tell.
_SUPERSEDED = """
SELECT DISTINCT label FROM failures f JOIN latest l USING (key) WHERE CASE
    WHEN l.part = f.part THEN l.position > f.position
        OR (l.position < f.position AND l.written > f.failed)
    ELSE l.written > f.written
END
"""
_NOWHERE = -1
_MOST_REDRIVES = 1000  # of one request. Marks could be made to form a loop


async def superseded(
    scanner: Scanner, intake: Intake, failures: Iterable[Failed]
) -> AsyncIterator[tuple[bytes, bool]]:
    """The labels of their origins, each with whether that is certain.

    A record that the route skips supersedes only as a delete. Where a failure's own record has left
    the topic, so may later ones.
    """
    with closing(sqlite3.connect("")) as db:
        db.executescript(_TABLES)
        for failed in failures:
            if row := await _place(scanner, intake, failed):
                db.execute("INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        if not db.execute("SELECT 1 FROM failures").fetchone():
            return
        for tp, end in (await scanner.ends(intake.route.requests)).items():
            async for record in scanner.records(tp, 0, end):
                key = record.key and await intake.meaning_of_key(record.key)
                has_failed = db.execute("SELECT 1 FROM failures WHERE key = ?", (key,)).fetchone()
                if has_failed and not _mark(record):
                    outcome = (await intake.load_and_read(record)).outcome
                    if not isinstance(outcome, Skip) or outcome.deletes:
                        latest = key, tp.partition, record.origin.offset, record.timestamp
                        db.execute("REPLACE INTO latest VALUES (?, ?, ?, ?)", latest)
        for (label,) in db.execute("SELECT label FROM failures WHERE is_gone"):
            yield label, False
        for (label,) in db.execute(_SUPERSEDED):
            yield label, True


async def _place(scanner: Scanner, intake: Intake, failed: Failed) -> tuple[object, ...] | None:
    """Its row of `failures`. None if it has no key."""
    first, record = await _first_record(scanner, intake, failed.origin)
    is_another = bool(record and failed.key not in (None, record.key))  # in a topic made anew
    record = None if is_another else record
    if (key := failed.key or (record.key if record else None)) is None:
        return None
    has_place = first.topic == intake.route.requests and not is_another
    return (
        failed.origin.label.encode(),
        await intake.meaning_of_key(key),
        *((first.partition, first.offset) if has_place else (_NOWHERE, 0)),
        record.timestamp if record else failed.at,
        failed.at,
        record is None,
    )


def _mark(record: Record) -> Origin | None:
    return read_origin((dict(record.headers).get(MARK) or b"").decode(errors="replace"))


async def _first_record(
    scanner: Scanner, intake: Intake, origin: Origin
) -> tuple[Origin, Record | None]:
    """A redriven request is as old as the record that it was first read from."""
    for _ in range(_MOST_REDRIVES):
        record = await scanner.record_at(origin)
        if not (record and (earlier := _mark(record)) and earlier.topic in intake.route.reads):
            break
        origin = earlier
    return origin, record
