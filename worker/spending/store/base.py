"""What every store does. Each operation is atomic, and takes at most `store.timeout`."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from typing import TypeVar

from worker.errors import WorkerError
from worker.spending.settings import StoreSettings
from worker.spending.store.postings import Balance, Head, Posted, Posting

log = logging.getLogger(__name__)
T = TypeVar("T")
KEPT_SECONDS = 7 * 86400  # a page, after its last line; as long as Kafka keeps a group's offsets


class StoreError(WorkerError):
    """The store is away or slow. What it was asked may or may not have been done."""


class Store(ABC):
    """Its coroutines raise StoreError."""

    errors: tuple[type[Exception], ...]  # of the library behind it

    def __init__(self, settings: StoreSettings) -> None:
        self.settings = settings
        self.trouble: str | None = None  # why the last operation failed

    async def post(self, posting: Posting) -> Posted:
        """As `postings.apply` says."""
        return await self._in_time(self._post(posting))

    async def turn_pages(
        self, append: Mapping[str, str], delete: Sequence[str], read: Sequence[str]
    ) -> dict[str, str]:
        """In that order. Returns the text of those pages to read that exist."""
        return await self._in_time(self._turn_pages(append, delete, read))

    async def meet(self, key: str, member: str, note: bytes, seconds: float) -> dict[str, bytes]:
        """Posts a note that lasts `seconds`, and returns those of all members."""
        return await self._in_time(self._meet(key, member, note, seconds))

    async def head(self, book: str) -> Head:
        """Unlike a posting, it does not open a book that is missing."""
        return await self._in_time(self._head(book))

    async def balances(self, book: str) -> AsyncIterator[tuple[str, Balance]]:
        """Of every account, in no order. One that changes meanwhile may come twice."""
        cursor: str | None = ""
        while cursor is not None:
            cursor, some = await self._in_time(self._balances(book, cursor))
            for account in some.items():
                yield account

    async def risks(self) -> list[str] | None:
        """How it could lose what it holds, each with its cure. None if it does not tell."""
        return await self._in_time(self._risks())

    def _say(self, error: Exception) -> str:
        return "it did not answer in time" if isinstance(error, TimeoutError) else str(error)

    async def _in_time(self, work: Awaitable[T]) -> T:
        errors: tuple[type[Exception], ...] = (OSError, ValueError, *self.errors)
        try:
            async with asyncio.timeout(self.settings.timeout):
                done = await work
        except errors as error:
            said = self._say(error)
            trouble = said.rstrip(".")[:300] or type(error).__name__
            if not self.trouble:
                log.warning("store_unavailable", extra={"cause": trouble})
            self.trouble = trouble
            raise StoreError(f"The store is away: {trouble}.") from None
        if self.trouble:
            log.info("store_available")
            self.trouble = None
        return done

    @abstractmethod
    async def _post(self, posting: Posting) -> Posted: ...

    @abstractmethod
    async def _turn_pages(
        self, append: Mapping[str, str], delete: Sequence[str], read: Sequence[str]
    ) -> dict[str, str]: ...

    @abstractmethod
    async def _meet(
        self, key: str, member: str, note: bytes, seconds: float
    ) -> dict[str, bytes]: ...

    @abstractmethod
    async def _head(self, book: str) -> Head: ...

    @abstractmethod
    async def _balances(self, book: str, cursor: str) -> tuple[str | None, dict[str, Balance]]: ...

    @abstractmethod
    async def _risks(self) -> list[str] | None: ...

    @abstractmethod
    async def close(self) -> None: ...
