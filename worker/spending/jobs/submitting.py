"""Turns the calls that were gathered into one job, which is never created twice."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from worker.providers.batches import Batches, NotCreatedError
from worker.providers.calls import Cause, ProviderError
from worker.spending.accounts import Claim, Refusal
from worker.spending.entries import Tie, entries_in
from worker.spending.jobs.history import Absent, Created, Creating, Over, Pages
from worker.spending.jobs.reports import Reports, as_provider_error
from worker.spending.journal import MOST_IN_A_TURN
from worker.spending.ledger import Ledger

# Seconds in which a job is created, beside one for each MB, and then until a vendor lists it.
TO_CREATE, TO_APPEAR = 30.0, 15.0
FIRST_RETRY, _LAST_RETRY = 0.5, 60.0
_TRIES = 12  # about five minutes; then its calls join another job, or follow an edit
WILL_NOT_PASS = (Cause.BAD_REQUEST, Cause.UNKNOWN_MODEL)


class Item(Struct, eq=False):
    page: str
    tie: Tie
    line: bytes
    claim: Claim | None
    tied: "asyncio.Future[Tie | Refusal]"  # to this job or another. Cancelled if its run has left


@dataclass(eq=False)
class Gathering:
    token: str
    kind: str
    most_calls: int
    items: list[Item] = field(default_factory=list)
    size: int = 0  # bytes


@dataclass(eq=False)
class Submitter:
    _batches: Batches
    _pages: Pages
    _ledger: Ledger | None
    _reports: Reports

    async def tie(self, gathering: Gathering) -> list[bytes]:
        """The lines of the calls that are within their budgets, and in no other worker's job."""
        lines: list[bytes] = []
        while gathering.items:
            some = [item for item in gathering.items[:MOST_IN_A_TURN] if not item.tied.done()]
            del gathering.items[:MOST_IN_A_TURN]
            await asyncio.gather(*(self._reserve(item) for item in some if item.claim))
            for item in some:
                if item.tied.done():  # its run has left meanwhile
                    self._give_back(item.tie)
            lines += await self._tie([item for item in some if not item.tied.done()])
        return lines

    async def _reserve(self, item: Item) -> None:
        """Only now, so that a worker which is killed while it gathers leaves nothing reserved."""
        assert self._ledger
        assert item.claim
        outcome = await self._ledger.reserve(item.claim)
        if not isinstance(outcome, Refusal):
            item.tie = replace(item.tie, reservation=outcome)
        elif not item.tied.done():
            item.tied.set_result(outcome)

    def _give_back(self, tie: Tie) -> None:
        if tie.reservation and self._ledger:
            self._ledger.settle(tie.reservation, 0)

    async def _tie(self, items: list[Item]) -> list[bytes]:
        append, lines = dict[str, str](), []
        for item in items:
            append[item.page] = append.get(item.page, "") + item.tie.line()
        pages = await self._pages.turn(append, list(append)) if append else {}
        for item in items:
            own, ties = item.tie, entries_in(pages[item.page], Tie)
            first: Tie = next((t for t in ties if (t.call, t.turn) == (own.call, own.turn)), own)
            if first.token == own.token:
                lines.append(item.line)
            else:
                self._give_back(own)
            if not item.tied.done():
                item.tied.set_result(first)
        return lines

    async def create(
        self, gathering: Gathering, lines: list[bytes], is_wanted: Callable[[], bool]
    ) -> None:
        """Where it cannot tell whether the job exists, it leaves that to whoever collects it."""
        token, count, prepared, pause = gathering.token, len(lines), b"", FIRST_RETRY
        seconds = TO_CREATE + gathering.size / 1e6
        for _ in range(_TRIES):
            try:
                prepared = prepared or await self._prepare(gathering, lines, seconds)
                return await self._create_once(token, prepared, count, seconds)
            except ProviderError as error:
                self._reports.refused(error, count)
                if error.cause in WILL_NOT_PASS or (error.lacks_capacity and count > 1):
                    await self._pages.history(token, Over(error.cause, is_free=True))
                    return None
                await asyncio.sleep(min(max(pause, error.retry_after or 0), _LAST_RETRY))
            pause *= 2
            if not is_wanted():
                break
        tries = (await self._pages.history(token)).tries
        await self._pages.history(token, Absent(tries))
        return None

    async def _prepare(self, gathering: Gathering, lines: list[bytes], seconds: float) -> bytes:
        try:
            async with asyncio.timeout(10 * seconds):
                prepared = await self._batches.prepare(gathering.token, gathering.kind, lines)
        except TimeoutError:
            raise ProviderError(Cause.TIMEOUT, "the upload took too long") from None
        lines.clear()
        return prepared

    async def _create_once(self, token: str, prepared: bytes, count: int, seconds: float) -> None:
        """Raises NotCreatedError."""
        now = time.time()
        history = await self._pages.history(token, Creating(now, now + seconds + TO_APPEAR, count))
        if history.ending or history.id:
            return
        if (left := now + seconds - time.time()) < seconds / 2:  # the store or this worker stalled
            raise NotCreatedError(Cause.TIMEOUT, "the store took too long")
        try:
            async with asyncio.timeout(left):
                job_id = await self._batches.create(prepared)
        except NotCreatedError:
            raise
        except (ProviderError, TimeoutError) as error:
            self._reports.in_doubt(as_provider_error(error))
            return
        self._reports.created(job_id, count)
        if (await self._pages.history(token, Created(job_id))).id != job_id:
            with contextlib.suppress(ProviderError, TimeoutError):  # it was given up meanwhile
                async with asyncio.timeout(seconds):
                    await self._batches.cancel(job_id)
