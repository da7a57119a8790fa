"""The store in an SQLite file, which the processes of one machine share.

Many rows go in and out as one JSON text: each step of a statement has to wait for Python's lock.
"""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from worker.spending.settings import StoreSettings
from worker.spending.store.base import KEPT_SECONDS, Store
from worker.spending.store.postings import (
    Balance,
    Head,
    Posted,
    Posting,
    Reserve,
    Rows,
    Settle,
    apply,
)

T = TypeVar("T")
Row = tuple[str, str, str, float]  # as in the table
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS rows (key, field, value, expires, PRIMARY KEY (key, field));
CREATE INDEX IF NOT EXISTS by_expiry ON rows (expires);
"""
_GIVEN = "SELECT {} FROM json_each(?)".format
_PARTS = [f"json_extract(value, '$[{n}]')" for n in range(4)]
_READ = f"""
SELECT json_group_array(json_array(key, field, value)) FROM rows
WHERE (key, field) IN ({_GIVEN(", ".join(_PARTS[:2]))}) AND expires > ?
"""
_WRITE = f"REPLACE INTO rows {_GIVEN(', '.join(_PARTS))}"
_APPEND = f"""
INSERT INTO rows {_GIVEN(", ".join(_PARTS))} WHERE true
ON CONFLICT (key, field) DO UPDATE SET value = value || excluded.value, expires = excluded.expires
"""
_DELETE = f"DELETE FROM rows WHERE key IN ({_GIVEN('value')})"
_SWEEP = "DELETE FROM rows WHERE rowid IN (SELECT rowid FROM rows WHERE expires < ? LIMIT 5000)"
_SWEEP_EVERY = 5.0
_PAGE = 2000  # accounts


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


class SqliteStore(Store):
    errors = (sqlite3.Error,)

    def __init__(self, settings: StoreSettings, path: Path) -> None:
        super().__init__(settings)
        self.path = path
        self._thread = ThreadPoolExecutor(1, "store")
        self._open: tuple[sqlite3.Connection, int] | None = None  # with its file's inode
        self._swept_at = 0.0

    def _connection(self) -> sqlite3.Connection:
        """To the file that is there now, which is the one that a new process would get."""
        if self._open and not (self.path.exists() and self.path.stat().st_ino == self._open[1]):
            self._disconnect()
        if not self._open:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self.path.exists():  # closing a descriptor would drop the process's locks on it
                self.path.touch(0o600)
            connection = sqlite3.connect(self.path, self.settings.timeout, isolation_level=None)
            connection.executescript(_SCHEMA)
            self._open = connection, self.path.stat().st_ino
        return self._open[0]

    def _disconnect(self) -> None:
        if self._open:
            self._open[0].close()
        self._open = None

    async def _run(
        self, work: Callable[[sqlite3.Connection], T], writes: bool = True, syncs: bool = False
    ) -> T:
        """What is written outlasts a crash of the process; with `syncs`, also of the machine."""

        def in_transaction() -> T:
            db = self._connection()
            if not writes:
                return work(db)
            db.execute(f"PRAGMA synchronous = {'FULL' if syncs else 'NORMAL'}")
            with db:
                db.execute("BEGIN IMMEDIATE")
                if (now := time.time()) - self._swept_at > _SWEEP_EVERY:
                    self._swept_at = now
                    db.execute(_SWEEP, (now,))
                return work(db)

        return await asyncio.wrap_future(self._thread.submit(in_transaction))

    async def _post(self, posting: Posting) -> Posted:
        return await self._run(lambda db: _post(db, posting), syncs=bool(posting.reserve))

    async def _turn_pages(
        self, append: Mapping[str, str], delete: Sequence[str], read: Sequence[str]
    ) -> dict[str, str]:
        def turn(db: sqlite3.Connection) -> dict[str, str]:
            if append:
                expires = time.time() + KEPT_SECONDS
                rows = [(f"page/{key}", "", text, expires) for key, text in append.items()]
                db.execute(_APPEND, (_json(rows),))
            if delete:
                db.execute(_DELETE, (_json([f"page/{key}" for key in delete]),))
            found = _read(db, [(f"page/{key}", "") for key in read]) if read else {}
            return {key.removeprefix("page/"): text for (key, _), text in found.items()}

        return await self._run(turn, writes=bool(append or delete))

    async def _meet(self, key: str, member: str, note: bytes, seconds: float) -> dict[str, bytes]:
        def meet(db: sqlite3.Connection) -> dict[str, bytes]:
            now, name = time.time(), f"notes/{key}"
            db.execute("REPLACE INTO rows VALUES (?, ?, ?, ?)", (name, member, note, now + seconds))
            live = "SELECT field, value FROM rows WHERE key = ? AND expires > ?"
            return dict(db.execute(live, (name, now)))

        return await self._run(meet)

    async def _head(self, book: str) -> Head:
        place = f"book/{book}", "#"
        found = await self._run(lambda db: _read(db, [place]), writes=False)
        return msgspec.json.decode(found.get(place, "[]"), type=Head)

    async def _balances(self, book: str, cursor: str) -> tuple[str | None, dict[str, Balance]]:
        query = "SELECT field, value FROM rows WHERE key = ? AND field > ? ORDER BY field LIMIT ?"
        given = f"book/{book}", cursor or "#", _PAGE
        rows = await self._run(lambda db: db.execute(query, given).fetchall(), writes=False)
        found = {name[1:]: msgspec.json.decode(text, type=Balance) for name, text in rows}
        return rows[-1][0] if len(rows) == _PAGE else None, found

    async def _risks(self) -> list[str] | None:
        await self._run(lambda _: None)
        return []

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown()


def _read(db: sqlite3.Connection, wanted: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    (found,) = db.execute(_READ, (_json(wanted), time.time())).fetchone()
    return {(key, field): value for key, field, value in msgspec.json.decode(found)}


def _post(db: sqlite3.Connection, posting: Posting) -> Posted:
    """Laid out as in Redis: a book's head is its field `#`, and an account is `=` and its name."""
    keys, writer = [book.key for book in posting.books], (f"writer/{posting.writer}", "")
    changes: list[Settle | Reserve] = [*posting.settle, *posting.reserve]
    named = posting.look + [(at, name) for one in changes for at, name, _ in one.accounts]
    accounts = {(keys[at], name): (f"book/{keys[at]}", f"={name}") for at, name in named}
    heads = {key: (f"book/{key}", "#") for key in keys}
    once = {one.once: (f"settled/{one.once}", "") for one in posting.settle if one.once}
    found = _read(db, [writer, *accounts.values(), *heads.values(), *once.values()])

    def decoded(places: Mapping[Any, tuple[str, str]], kind: type[T]) -> dict[Any, T]:
        there = {name: found[place] for name, place in places.items() if place in found}
        return {name: msgspec.json.decode(text, type=kind) for name, text in there.items()}

    rows = Rows(decoded(heads, Head), decoded(accounts, Balance))
    rows.last = msgspec.json.decode(found.get(writer, '[0, ""]'), type=tuple[int, str])
    rows.settled = {name for name, place in once.items() if place in found}
    posted, now = apply(posting, rows), time.time()

    kept = {book.key: now + book.kept_until - posting.now for book in posting.books}
    written: list[Row] = [(*heads[key], _json(rows.heads[key]), kept[key]) for key in keys]
    written += [
        (*accounts[name], _json(balance), kept[name[0]])
        for name, balance in rows.balances.items()
        if balance.open_until  # else nothing was ever reserved from it
    ]
    written += [(*once[name], "", now + KEPT_SECONDS) for name in rows.settled]
    if posting.settle or posting.reserve:
        written.append((*writer, _json(rows.last), now + KEPT_SECONDS))
    if changed := [row for row in written if found.get(row[:2]) != row[2]]:
        db.execute(_WRITE, (_json(changed),))
    return posted
