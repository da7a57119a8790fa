"""One atomic change to the ledger. No I/O. `post.lua` does the same inside Redis.

A book holds one period of one budget, with an account for each tenant, or a single one. Amounts
are whole billionths of the currency, and times whole seconds since the epoch.
"""

from dataclasses import dataclass, field

from msgspec import Struct

# After a loss, for so long nothing is reserved: every running worker first says what it had seen.
SECONDS_TO_REPORT = 4


class Head(Struct, array_like=True):
    """Of a book."""

    born: str = ""  # by which posting. A book that has vanished comes back with another
    version: int = 0  # counts its changes
    total: int = 0  # of its accounts
    lost: int = 0  # spent as well, though the store has forgotten by whom
    repairs: int = 0
    opens_at: int = 0

    @property
    def era(self) -> str:
        """A reservation from another one may be gone, so nothing of it is given back."""
        return f"{self.born}/{self.repairs}"


class Balance(Struct, array_like=True):
    """Of an account."""

    spent: int = 0  # with open calls at their worst case
    open: int = 0  # that part of it
    open_until: int = 0  # what is not settled by then was lost in a crash

    def open_at(self, now: float) -> int:
        return self.open if now < self.open_until else 0


class Book(Struct, array_like=True):
    key: str
    kept_until: int
    seen: Head  # as this worker last saw it


class Reserve(Struct, array_like=True):
    """From all of its accounts, or from none."""

    amount: int
    until: int
    accounts: list[tuple[int, str, int]]  # the book's place in the posting, a name, and the limit


class Settle(Struct, array_like=True):
    reserved: int
    spent: int
    accounts: list[tuple[int, str, str]]  # the book's place, a name, and the reservation's era
    once: str = ""  # names one that several workers might make


class Posting(Struct, array_like=True):
    writer: str
    number: int  # rises with each. One that is sent again changes nothing
    now: int
    books: list[Book] = []
    settle: list[Settle] = []
    reserve: list[Reserve] = []
    look: list[tuple[int, str]] = []


class Posted(Struct, array_like=True):
    granted: str  # a 1 or a 0 for each reservation, as it was first sent
    heads: list[Head]
    balances: list[Balance]  # of `look`


@dataclass
class Rows:
    """As much of the store as one posting is about."""

    heads: dict[str, Head] = field(default_factory=dict)
    balances: dict[tuple[str, str], Balance] = field(default_factory=dict)
    last: tuple[int, str] = (0, "")  # the writer's last posting, and what it was granted
    settled: set[str] = field(default_factory=set)


def apply(posting: Posting, rows: Rows) -> Posted:
    keys, now = [book.key for book in posting.books], posting.now
    born = f"{posting.writer}-{posting.number}"
    heads = [rows.heads.setdefault(key, Head(born)) for key in keys]
    for head, book in zip(heads, posting.books, strict=True):
        _repair(head, book.seen, now)

    def balance(place: int, name: str) -> Balance:
        return rows.balances.setdefault((keys[place], name), Balance())

    def change(place: int, name: str, spent: int, opened: int) -> None:
        head, account = heads[place], balance(place, name)
        head.version, head.total = head.version + 1, head.total + spent
        account.spent, account.open = account.spent + spent, max(account.open_at(now) + opened, 0)

    def grants(asked: Reserve) -> bool:
        if any(
            now < heads[place].opens_at
            or balance(place, name).spent + heads[place].lost + asked.amount > limit
            for place, name, limit in asked.accounts
        ):
            return False
        for place, name, _ in asked.accounts:
            change(place, name, asked.amount, asked.amount)
            balance(place, name).open_until = max(balance(place, name).open_until, asked.until)
        return True

    if posting.number > rows.last[0] and (posting.settle or posting.reserve):
        for settle in posting.settle:
            for place, name, era in () if settle.once in rows.settled else settle.accounts:
                if era == heads[place].era:
                    change(place, name, settle.spent - settle.reserved, -settle.reserved)
            rows.settled |= {settle.once} - {""}
        rows.last = posting.number, "".join("01"[grants(asked)] for asked in posting.reserve)
    granted = "" if posting.number > rows.last[0] else rows.last[1]
    return Posted(granted, heads, [balance(*account) for account in posting.look])


def _repair(head: Head, seen: Head, now: int) -> None:
    """A book that is behind what a worker has seen of it takes that worker's word."""
    if not seen.born:
        return
    is_same = head.born == seen.born
    if is_same and head.version >= seen.version:
        return
    head.lost = max(head.lost, seen.total + seen.lost - (head.total if is_same else 0))
    head.version = seen.version if is_same else head.version + 1
    head.repairs = max(head.repairs, seen.repairs) + 1
    head.opens_at = now + SECONDS_TO_REPORT
