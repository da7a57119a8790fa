"""Replies, kept until their record is committed, so that a run that starts again replays them."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

import msgspec

from worker.concurrency.tasks import cancel_and_wait, until
from worker.spending.store import Store, StoreError

MOST_IN_A_TURN = 500  # pages, since Redis does nothing else meanwhile
_REST_SECONDS = 2.0  # after a failure, so that a store which hangs delays few calls
_MOST_UNDELETED = 100_000  # pages; earlier ones are left to expire


class _Turn(msgspec.Struct):
    """What goes to the store in one round trip."""

    append: dict[str, str] = {}
    delete: list[str] = []
    read: dict[str, None] = {}
    waiting: list[tuple[str, "asyncio.Future[str | None]"]] = []

    @property
    def is_full(self) -> bool:
        return len(self.waiting) + len(self.delete) >= MOST_IN_A_TURN


class Journal:
    """It never raises: with the store away, a page is not read, and a line is not kept."""

    def __init__(self, store: Store, keeps_all: bool) -> None:
        self.store = store
        self.keeps_all = keeps_all  # else only those of runs that may use a `batch` provider
        self._turns: list[_Turn] = []
        self._turning: asyncio.Task[None] | None = None
        self._rests_until = 0.0
        self._in_use: Counter[str] = Counter()
        self._to_forget: set[str] = set()  # of those in use
        self._undeleted: deque[str] = deque(maxlen=_MOST_UNDELETED)
        self._deleting: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await until(lambda: not self._turning)
        if self._deleting:
            await cancel_and_wait(self._deleting)

    def read(self, key: str) -> "asyncio.Future[str | None]":
        """None if the store is away."""
        turn = self._next_turn()
        turn.read[key] = None
        return self._wait_for(turn, key)

    def append(self, key: str, line: str) -> "asyncio.Future[str | None]":
        turn = self._next_turn()
        turn.append[key] = turn.append.get(key, "") + line
        return self._wait_for(turn, key)

    def forget(self, keys: Iterable[str]) -> None:
        for key in keys:
            if key in self._in_use:
                self._to_forget.add(key)
            else:
                self._next_turn().delete.append(key)

    @contextmanager
    def using(self, key: str) -> Iterator[None]:
        """For a run that may outlast the page's record: the page is forgotten only afterwards."""
        self._in_use[key] += 1
        try:
            yield
        finally:
            self._in_use[key] -= 1
            if not self._in_use[key]:
                del self._in_use[key]
            if key in self._to_forget:
                self._to_forget.remove(key)
                self.forget([key])

    def _wait_for(self, turn: _Turn, key: str) -> "asyncio.Future[str | None]":
        turn.waiting.append((key, done := asyncio.get_running_loop().create_future()))
        return done

    def _next_turn(self) -> _Turn:
        if not self._turns or self._turns[-1].is_full:
            self._turns.append(_Turn())
            self._turning = self._turning or asyncio.create_task(self._keep_turning())
        return self._turns[-1]

    async def _keep_turning(self) -> None:
        try:
            while self._turns:
                turn, pages = self._turns.pop(0), None
                try:
                    if time.monotonic() >= self._rests_until:
                        pages = await self.store.turn_pages(turn.append, turn.delete, [*turn.read])
                except StoreError:
                    self._rests_until = time.monotonic() + _REST_SECONDS
                finally:
                    for key, done in turn.waiting:
                        if not done.done():
                            done.set_result(None if pages is None else pages.get(key, ""))
                if pages is None and turn.delete:
                    self._undeleted += turn.delete
                    self._deleting = self._deleting or asyncio.create_task(self._keep_deleting())
        finally:
            self._turning = None

    async def _keep_deleting(self) -> None:
        """With no append beside it, which a store that is full would refuse."""
        while left := self._undeleted:
            some = [left.popleft() for _ in range(min(len(left), MOST_IN_A_TURN))]
            try:
                await self.store.turn_pages({}, some, ())
            except StoreError:
                left.extend(some)
                await asyncio.sleep(_REST_SECONDS)
        self._deleting = None
