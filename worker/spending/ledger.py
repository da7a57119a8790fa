"""Reserves calls' worst cases in the store and settles them, many in one posting."""

import asyncio
import contextlib
import logging
import time
import uuid
from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Self

from worker.concurrency.tasks import cancel_and_wait
from worker.spending.accounts import (
    AWAY,
    Account,
    Accounts,
    Budget,
    Claim,
    Refusal,
    is_stale,
    units,
)
from worker.spending.drafts import Asked, Draft, Reservation, Settlement
from worker.spending.settings import BudgetSettings
from worker.spending.store import Store, StoreError
from worker.spending.store.postings import Posted
from worker.spending.waitlist import Waitlist

log = logging.getLogger(__name__)
_MOST_IN_A_POSTING = 500  # of each kind, since Redis does nothing else meanwhile
# Seconds. A store that has lost a book hears of it well within `postings.SECONDS_TO_REPORT`.
_BEAT, _BEAT_WHILE_WAITING = 1.0, 0.25


class Ledger:
    def __init__(self, budgets: Mapping[str, BudgetSettings], store: Store) -> None:
        self.budgets = [Budget(name, settings) for name, settings in budgets.items()]
        self.known = Accounts()
        self.overall: list[Account] = []  # this period's, of each budget; with `each`, its book
        self.store = store
        self._waitlist = Waitlist(self.known)
        self._writer, self._number = uuid.uuid4().hex, 0
        self._asked: deque[Asked] = deque()
        self._settlements: deque[Settlement] = deque()
        self._stale: set[Account] = set()
        self._unconfirmed: Draft | None = None  # sent, and perhaps done
        self._is_away = False
        self._has_work = asyncio.Event()
        self._release_at = 0.0
        self._said_spent: dict[str, str] = {}  # the book, by budget

    async def __aenter__(self) -> Self:
        self._posting = asyncio.create_task(self._keep_posting(), name="the ledger")
        return self

    async def __aexit__(self, *_: object) -> None:
        """What cannot be settled now stays at its worst case."""
        await cancel_and_wait(self._posting)
        self._refuse_all()
        with contextlib.suppress(StoreError):
            while (self._settlements or self._unconfirmed) and not self._is_away:
                await self._post()
        self._is_away = True

    def covering(self, *intents: str) -> tuple[Budget, ...]:
        return tuple(one for one in self.budgets if any(map(one.settings.covers, intents)))

    def _accounts(self, claim: Claim, now: float) -> list[Account]:
        return [self.known.of(budget, claim.tenant, now) for budget in claim.budgets]

    def refusal(self, claim: Claim) -> Refusal | None:
        """One that is known without asking the store."""
        if self._is_away:
            return AWAY
        now = time.time()
        refusal = self.known.refusal(self._accounts(claim, now), claim.amount, now)
        return self._noted(refusal) if refusal and not is_stale(refusal, now) else None

    async def reserve(self, claim: Claim) -> Reservation | Refusal:
        if self._is_away:
            return AWAY
        asked = Asked(claim, asyncio.get_running_loop().create_future())
        self._asked.append(asked)
        self._has_work.set()
        try:
            return await asked.outcome
        except asyncio.CancelledError:
            if not asked.outcome.cancelled() and isinstance(
                got := asked.outcome.result(), Reservation
            ):
                self.settle(got, 0)
            raise

    def settle(self, reservation: Reservation, cost: float | None, once: str = "") -> None:
        """A cost that is not known stays at the worst case."""
        spent = reservation.amount if cost is None else units(cost)
        self._settlements.append(Settlement(reservation, spent, once))
        self._has_work.set()

    def waiting(
        self, claim: Claim, refusal: Refusal, arrived_at: float
    ) -> AbstractContextManager["asyncio.Future[None]"]:
        """The future is done when it is worth asking again."""
        accounts = self._accounts(claim, time.time())
        if not self._waitlist:  # room may have come since the refusal
            self._has_work.set()
        return self._waitlist.place(arrived_at, claim.amount, accounts, refusal)

    async def _keep_posting(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._has_work.clear()
            try:
                await self._post()
            except Exception as error:
                if not (isinstance(error, StoreError) or self._is_away):
                    log.exception("ledger_crashed")
                self._is_away = True
                self._refuse_all()
                await asyncio.sleep(_BEAT_WHILE_WAITING)
                continue
            self._is_away = False
            beat = self._release_waiters() if self._waitlist else _BEAT
            if not (self._asked or self._settlements):
                timer = loop.call_later(beat, self._has_work.set)
                await self._has_work.wait()
                timer.cancel()

    def _refuse_all(self) -> None:
        for asked in (*self._asked, *(self._unconfirmed.asked if self._unconfirmed else ())):
            if not asked.outcome.done():
                asked.outcome.set_result(AWAY)
        self._asked.clear()

    def _release_waiters(self) -> float:
        """With a twentieth of a core at most. Returns the seconds until the next time."""
        if (began := time.monotonic()) < self._release_at:
            return min(self._release_at - began, _BEAT_WHILE_WAITING)
        self._stale |= self._waitlist.release(time.time())
        self._release_at = began + 20 * (time.monotonic() - began)
        return _BEAT_WHILE_WAITING

    async def _post(self) -> None:
        """Raises StoreError. A posting that may have been done is sent again before any other."""
        now = time.time()
        self.overall = [self.known.of(budget, None, now) for budget in self.budgets]
        is_repeat = self._unconfirmed is not None
        draft = self._unconfirmed = self._unconfirmed or self._draft(now)
        draft.look_at(self.overall)
        posting = draft.posting(self.known.heads, now, reserves=not is_repeat)
        posted = await self.store.post(posting)
        self._unconfirmed = None
        self._take_in(draft, posted, now, is_repeat)

    def _draft(self, now: float) -> Draft:
        self._number += 1
        draft = Draft(self._writer, self._number)
        for _ in range(min(len(self._settlements), _MOST_IN_A_POSTING)):
            draft.settle(self._settlements.popleft(), now)
        for _ in range(min(len(self._asked), _MOST_IN_A_POSTING)):
            if not (asked := self._asked.popleft()).outcome.done():
                asked.accounts = self._accounts(asked.claim, now)
                draft.reserve(asked, now)
        draft.look_at([self._stale.pop() for _ in range(min(len(self._stale), _MOST_IN_A_POSTING))])
        return draft

    def _take_in(self, draft: Draft, posted: Posted, now: float, is_repeat: bool) -> None:
        heads, before = self.known.heads, dict(self.known.heads)
        heads.update(zip(draft.books, posted.heads, strict=True))
        for account in self.overall:
            if (was := before.get(account.book)) and was.era != heads[account.book].era:
                log.error("ledger_lost", extra={"budget": account.budget.name})
        if len(heads) > 8 * len(self.budgets):  # of past periods
            self.known.heads = heads = {book: heads[book] for book in draft.books}
        for account, balance in zip(draft.looked_at, posted.balances, strict=True):
            account.balance, account.seen_at = balance, now
        for asked, is_granted in zip(draft.asked, posted.granted, strict=False):
            if is_granted == "1":
                # If a book was repaired meanwhile, a repeat's reservation may be gone from it.
                reservation = asked.reservation(before if is_repeat else heads)
                if asked.outcome.done():
                    self.settle(reservation, 0)
                else:
                    asked.outcome.set_result(reservation)
            elif not asked.outcome.done():
                refusal = self.known.refusal(asked.accounts, asked.claim.amount, int(now))
                asked.outcome.set_result(self._noted(refusal or Refusal("busy", asked.accounts[0])))

    def _noted(self, refusal: Refusal) -> Refusal:
        account = refusal.account
        is_overall = refusal.why == "spent" and account and not account.budget.settings.each
        if account and is_overall and self._said_spent.get(account.budget.name) != account.book:
            self._said_spent[account.budget.name] = account.book
            where = {"budget": account.budget.name, "period": account.period.label}
            log.warning("budget_spent", extra=where)
        return refusal
