"""Puts the reservations and settlements of many calls into one posting. No I/O."""

import asyncio
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct

from worker.spending.accounts import Account, Claim, Refusal
from worker.spending.store.postings import Book, Head, Posting, Reserve, Settle


class Reservation(Struct, frozen=True, array_like=True):
    """The journal keeps a batch call's, so that another worker can settle it."""

    amount: int
    accounts: list[tuple[str, int, str, str]]  # the book, until when it is kept, a name, the era


class Settlement(NamedTuple):
    reservation: Reservation
    spent: int
    once: str


class Asked(Struct, eq=False):
    claim: Claim
    outcome: "asyncio.Future[Reservation | Refusal]"
    accounts: list[Account] = []  # of the period in which it is posted

    def reservation(self, heads: Mapping[str, Head]) -> Reservation:
        return Reservation(
            self.claim.amount,
            [(a.book, a.kept_until, a.name, heads.get(a.book, Head()).era) for a in self.accounts],
        )


class Draft:
    def __init__(self, writer: str, number: int) -> None:
        self.books: dict[str, tuple[int, int]] = {}  # each one's place, and until when it is kept
        self.asked: list[Asked] = []
        self.looked_at: dict[Account, tuple[int, str]] = {}
        self._writer, self._number = writer, number
        self._settle: list[Settle] = []
        self._reserve: list[Reserve] = []

    def _place(self, book: str, kept_until: int) -> int:
        return self.books.setdefault(book, (len(self.books), kept_until))[0]

    def look_at(self, accounts: Iterable[Account]) -> None:
        for account in accounts:
            self.looked_at[account] = self._place(account.book, account.kept_until), account.name

    def settle(self, settlement: Settlement, now: float) -> None:
        reservation, spent, once = settlement
        accounts = [
            (self._place(book, kept_until), name, era)
            for book, kept_until, name, era in reservation.accounts
            if kept_until > now
        ]
        self._settle.append(Settle(reservation.amount, spent, accounts, once))

    def reserve(self, asked: Asked, now: float) -> None:
        self.look_at(asked.accounts)
        limits = [(*self.looked_at[account], account.budget.limit) for account in asked.accounts]
        until = math.ceil(now + asked.claim.seconds) + 1
        self._reserve.append(Reserve(asked.claim.amount, until, limits))
        self.asked.append(asked)

    def posting(self, seen: Mapping[str, Head], now: float, reserves: bool) -> Posting:
        books = [Book(key, kept, seen.get(key, Head())) for key, (_, kept) in self.books.items()]
        reserve, look = self._reserve if reserves else [], list(self.looked_at.values())
        return Posting(self._writer, self._number, int(now), books, self._settle, reserve, look)
