"""A batch API, in no vendor's terms."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import dataclass

from worker.providers.calls import Call, ProviderError, Reply

IsKnown = Callable[[str], Awaitable[bool]]


class NotCreatedError(ProviderError):
    """It is certain that no job exists, so its calls may be submitted again."""


class NotRunError(Exception):
    """The job expired or was cancelled before this call's turn. It is not paid for."""


@dataclass(frozen=True)
class Search:
    """With a `job_id` the job is found, and with `is_absent` there is none. Else, ask later."""

    job_id: str | None = None
    is_absent: bool = False


@dataclass(frozen=True)
class Status:
    is_over: bool
    error: ProviderError | None = None  # of a job that failed as a whole, or is gone
    is_gone: bool = False  # so its calls may have been run


class Batches(ABC):
    """Each coroutine takes one step, with no retry and no timeout, and raises ProviderError.

    A job has a token, which the caller makes up. No token may be the start of another.
    """

    most_calls: int
    most_bytes: int
    """Of the lines of one job together."""

    @abstractmethod
    def kind(self, call: Call) -> str:
        """Calls of one kind may share a job."""

    @abstractmethod
    def line(self, call_id: str, call: Call) -> bytes:
        """One item. Raises ProviderError for a call that must not be sent.

        `call_id` starts with the job's token, and is at most 64 of `[A-Za-z0-9_-]`.
        """

    @abstractmethod
    async def prepare(self, token: str, kind: str, lines: Sequence[bytes]) -> bytes:
        """Does what costs nothing and may be repeated. The result serves `create` for a day."""

    @abstractmethod
    async def create(self, prepared: bytes) -> str:
        """The job's id. After any error but NotCreatedError the job may exist: see `find`."""

    @abstractmethod
    async def find(
        self, token: str, since: float, until: float, count: int, is_known: IsKnown
    ) -> Search:
        """Looks for a job of `count` calls that may have been created between two epoch times.

        `is_known` says whether a job's id is recorded under another token. No job counts as
        absent before `until`, since it may still be on its way.
        """

    @abstractmethod
    async def status(self, job_id: str) -> Status: ...

    @abstractmethod
    def results(self, job_id: str) -> AsyncGenerator[tuple[str, bytes], None]:
        """Of a job that is over: each call's id and raw line, in any order.

        A download that is cut short raises. So if this ends without a line for some call, there
        will never be one: the call was not run, or the vendor no longer has its result.
        """

    @abstractmethod
    def read(self, raw: bytes, call: Call) -> Reply:
        """No I/O. Raises NotRunError, and ProviderError as for an ordinary call."""

    @abstractmethod
    async def cancel(self, job_id: str) -> None:
        """The job ends some time later, with the results so far. It may be over already."""

    @abstractmethod
    async def forget(self, job_id: str) -> None:
        """Deletes what the vendor keeps of a job that is over, if it can. It raises nothing."""
