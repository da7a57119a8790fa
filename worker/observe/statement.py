"""What each budget and tenant has spent in this period, as the store has it."""

import datetime
import sqlite3
from collections.abc import Iterator
from typing import Self
from urllib.parse import unquote

from msgspec import Struct

from worker.errors import WorkerError
from worker.spending.accounts import UNITS, Budget
from worker.spending.store import Store
from worker.spending.store.postings import Head

_AT_ONCE = 5000  # accounts
_LARGEST_FIRST = "ORDER BY spent DESC, name"


class Summary(Struct):
    """Amounts are in the currency of the prices."""

    budget: str
    cost: float
    per: str
    each: str | None
    period: str
    ends_at: datetime.datetime
    spent: float  # with the next two
    reserved: float
    lost: float
    left: float | None  # None under `each`


class TenantSpend(Struct):
    tenant: str | None  # None for requests without one
    spent: float
    left: float


class Statement:
    """Of one budget. Accounts are sorted in a temporary file, since there may be millions."""

    def __init__(self, budget: Budget, now: float) -> None:
        self._budget, self._now = budget, now
        self._period = budget.period_at(now)
        self._head = Head()
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE seen (name, spent, reserved)")
        self.tenant_count = self._reserved = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    async def read(self, store: Store) -> None:
        """Raises StoreError and WorkerError. One that is not read shows nothing spent."""
        try:
            await self._read(store)
        except sqlite3.Error as error:
            cause = f"The tenants cannot be sorted in a temporary file: {error}. Check TMPDIR."
            raise WorkerError(cause) from None

    async def _read(self, store: Store) -> None:
        db, book, rows = self._db, self._budget.book(self._period), []
        async for name, balance in store.balances(book):
            rows.append((name, balance.spent, balance.open_at(self._now)))
            if len(rows) == _AT_ONCE:
                db.executemany("INSERT INTO seen VALUES (?, ?, ?)", rows)
                rows.clear()
        db.executemany("INSERT INTO seen VALUES (?, ?, ?)", rows)
        self._head = await store.head(book)
        # An account may have come twice. With max(), SQLite takes the other columns from that row.
        latest = "SELECT name, spent, reserved, max(rowid) FROM seen GROUP BY name"
        db.execute(f"CREATE TABLE ranked AS SELECT * FROM ({latest}) WHERE spent {_LARGEST_FIRST}")
        totals = "SELECT count(*), coalesce(sum(reserved), 0) FROM ranked"
        self.tenant_count, self._reserved = db.execute(totals).fetchone()

    @property
    def summary(self) -> Summary:
        budget, head, settings = self._budget, self._head, self._budget.settings
        spent = head.total + head.lost
        return Summary(
            budget.name,
            settings.cost,
            settings.per,
            settings.each,
            self._period.label,
            datetime.datetime.fromtimestamp(self._period.end, datetime.UTC),
            spent / UNITS,
            self._reserved / UNITS,
            head.lost / UNITS,
            None if settings.each else max(budget.limit - spent, 0) / UNITS,
        )

    def tenants(self) -> Iterator[TenantSpend]:
        """Largest first. What the store lost is taken from what each has left."""
        allowed, query = self._budget.limit - self._head.lost, "SELECT name, spent FROM ranked"
        for name, spent in self._db.execute(f"{query} ORDER BY rowid") if self.tenant_count else ():
            left = max(allowed - spent, 0)
            yield TenantSpend(unquote(name) or None, spent / UNITS, left / UNITS)
