"""Follows one job, whichever worker made it, until its results are on their records' pages."""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field

from worker.providers.batches import Batches
from worker.providers.calls import ProviderError
from worker.spending.entries import Returned, page_of
from worker.spending.jobs.history import Absent, Created, Ending, History, Over, Pages
from worker.spending.jobs.reports import Reports, as_provider_error
from worker.spending.journal import MOST_IN_A_TURN

TO_BEGIN = 10.0  # seconds for another worker to begin a job to which it has tied calls
# The time between looks is a tenth of the time that the job has been followed, within these.
FIRST_LOOK, _LAST_LOOK = 0.25, 300.0
_SILENCE = 120.0  # seconds without an answer, or without a line of the results
_MOST_BYTES_IN_A_TURN = 2**20
_AT_ONCE = 8


@dataclass(eq=False)
class Collector:
    _batches: Batches
    _pages: Pages
    _reports: Reports
    _asking: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE))

    async def follow(self, token: str) -> tuple[Ending, int]:
        """Also returns how many calls the job had."""
        began, said = time.monotonic(), None
        while not (history := await self._pages.history(token)).ending:
            try:
                async with self._asking, asyncio.timeout(_SILENCE) as timer:
                    if await self._step(token, history, time.monotonic() - began, timer):
                        continue
            except (ProviderError, TimeoutError) as error:
                if (trouble := as_provider_error(error)).cause is not said:
                    said = trouble.cause
                    self._reports.unreachable(history.id, trouble)
            pause = min(max((time.monotonic() - began) / 10, FIRST_LOOK), _LAST_LOOK)
            await asyncio.sleep(pause)
        return history.ending, history.creating.count if history.creating else 0

    async def _step(self, token: str, history: History, age: float, timer: asyncio.Timeout) -> bool:
        """Whether it has added to the history."""
        if history.id:
            return await self._collect(token, history.id, timer)
        job_id, is_absent = None, age >= TO_BEGIN
        if tried := history.creating:
            since, until, is_known = tried.since, tried.until, self._pages.is_known
            search = await self._batches.find(token, since, until, tried.count, is_known)
            job_id, is_absent = search.job_id, search.is_absent
        if job_id or is_absent:
            await self._pages.history(token, Created(job_id) if job_id else Absent(history.tries))
        return bool(job_id or is_absent)

    async def _collect(self, token: str, job_id: str, timer: asyncio.Timeout) -> bool:
        if not (status := await self._batches.status(job_id)).is_over:
            return False
        over = Over(status.error.cause, not status.is_gone) if status.error else Over()
        if not status.error:
            await self._copy_results(token, job_id, timer)
        if (await self._pages.history(token, over)).ending == over:
            self._reports.ended(job_id, status.error)
            await self._batches.forget(job_id)
        return True

    async def _copy_results(self, token: str, job_id: str, timer: asyncio.Timeout) -> None:
        """All of them: their records may be with other workers, or not yet read again."""
        append, size, loop = dict[str, str](), 0, asyncio.get_running_loop()
        async with contextlib.aclosing(self._batches.results(job_id)) as results:
            async for call_id, raw in results:
                if page := page_of(call_id, token):
                    append[page] = append.get(page, "") + Returned(call_id, raw).line()
                    size += len(raw)
                if len(append) >= MOST_IN_A_TURN or size >= _MOST_BYTES_IN_A_TURN:
                    await self._add(append)
                    append, size = {}, 0
                    timer.reschedule(loop.time() + _SILENCE)
        await self._add(append)

    async def _add(self, lines: dict[str, str]) -> None:
        """A page that is gone was a committed record's, and nobody would delete it again."""
        pages = await self._pages.turn({}, list(lines))
        new = {key: lines[key] for key, page in pages.items() if lines[key] not in page}
        await self._pages.turn(new)
