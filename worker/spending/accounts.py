"""What a worker knows of the ledger's accounts, and what that means for a call. No I/O."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import quote
from weakref import WeakValueDictionary

from cachetools import LRUCache
from msgspec import Struct

from worker.spending.settings import BudgetSettings, Period
from worker.spending.store.postings import Balance, Head

UNITS = 10**9  # of the ledger, in one of the currency
_MOST_REMEMBERED = 10_000  # tenants that were refused
# Seconds after which the store is asked again. Only a late settlement can free a spent account.
_TRUSTED = {"spent": 30.0, "busy": 0.2, "lost": 30.0}


def units(cost: float) -> int:
    return math.ceil(round(cost * UNITS, 3))


@dataclass(eq=False)
class Budget:
    name: str
    settings: BudgetSettings
    _period: Period = field(default=Period("", 0, 0), init=False)

    def __post_init__(self) -> None:
        self.limit = math.floor(round(self.settings.cost * UNITS, 3))

    def period_at(self, now: float) -> Period:
        if not self._period.start <= now < self._period.end:
            self._period = self.settings.period_at(now)
        return self._period

    def book(self, period: Period) -> str:
        """Its amount is no part of the key, so what was spent still counts when that is changed."""
        return f"{self.name}/{self.settings.each or 'all'}/{period.label}"


class Claim(Struct, frozen=True):
    """What one call asks of its budgets."""

    budgets: tuple[Budget, ...]
    tenant: str | None
    amount: int
    seconds: float  # within which it will be settled, unless its worker dies


class Refusal(NamedTuple):
    # busy: open calls may yet leave room. lost: the store has forgotten what was spent.
    why: Literal["spent", "busy", "lost", "away"]
    account: "Account | None" = None

    @property
    def fails(self) -> bool:
        return bool(self.why == "spent" and self.account and self.account.budget.settings.fails)


AWAY = Refusal("away")


@dataclass(eq=False)
class Account:
    budget: Budget
    period: Period
    book: str
    name: str
    balance: Balance = field(default_factory=Balance)
    seen_at: float = -math.inf

    @property
    def kept_until(self) -> int:
        """A batch job may be settled a day after its reservation, or later."""
        return int(self.period.end) + 2 * 86400


class Accounts:
    """It remembers a tenant only while a call is about it, or for a while after a refusal."""

    def __init__(self) -> None:
        self.heads: dict[str, Head] = {}  # by book
        self._in_use: WeakValueDictionary[tuple[str, str], Account] = WeakValueDictionary()
        self._refused: LRUCache[Account, None] = LRUCache(_MOST_REMEMBERED)

    def of(self, budget: Budget, tenant: str | None, now: float) -> Account:
        period = budget.period_at(now)
        key = budget.book(period), quote(tenant) if tenant and budget.settings.each else ""
        if (account := self._in_use.get(key)) is None:
            account = self._in_use[key] = Account(budget, period, *key)
        return account

    def room(self, account: Account, now: float) -> tuple[int, int]:
        """What can be reserved now, and the most that can be once open calls are settled."""
        head, balance = self.heads.get(account.book, Head()), account.balance
        left = account.budget.limit - balance.spent
        # No tenant is told that it has spent what somebody else may have.
        at_most = left + balance.open_at(now) - (0 if account.budget.settings.each else head.lost)
        return 0 if now < head.opens_at else left - head.lost, at_most

    def refusal(self, accounts: list[Account], amount: int, now: float) -> Refusal | None:
        """By the balances as last seen. One that fails the request comes first."""
        found = [one for account in accounts if (one := self._refusal(account, amount, now))]
        return max(found, key=lambda one: (one.fails, one.why == "spent"), default=None)

    def _refusal(self, account: Account, amount: int, now: float) -> Refusal | None:
        free, at_most = self.room(account, now)
        if amount <= free:
            return None
        self._refused[account] = None
        if amount > at_most:
            return Refusal("spent", account)
        is_lost = amount > at_most - self.heads.get(account.book, Head()).lost
        return Refusal("lost" if is_lost and account.budget.settings.each else "busy", account)


def is_stale(refusal: Refusal, now: float) -> bool:
    return bool(refusal.account and now - refusal.account.seen_at > _TRUSTED[refusal.why])
