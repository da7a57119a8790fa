"""The jobs of one `batch` provider, as the runs of this worker see them."""

import asyncio
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from worker.concurrency.tasks import cancel_and_wait
from worker.providers.batches import Batches
from worker.providers.calls import Call, Cause
from worker.spending.accounts import Claim, Refusal
from worker.spending.entries import Tie
from worker.spending.jobs.collecting import Collector
from worker.spending.jobs.history import Ending, Over, Pages
from worker.spending.jobs.reports import Reports
from worker.spending.jobs.submitting import Gathering, Item, Submitter
from worker.spending.ledger import Ledger
from worker.spending.store import Store

log = logging.getLogger(__name__)
_MOST_BYTES = 16 * 2**20  # of one job, which is in memory twice until it is sent
_TO_FINISH = 5.0  # seconds for a job that is being created when the worker stops
_AFTER_A_CRASH = 30.0


@dataclass(eq=False)
class _Watch:
    task: "asyncio.Task[None]" = field(init=False)
    runs: set["asyncio.Future[Ending]"] = field(default_factory=set)


class Desk:
    def __init__(
        self, reports: Reports, batches: Batches, gather: float, store: Store, ledger: Ledger | None
    ) -> None:
        self.batches = batches
        self.outcomes = reports.outcomes
        self.watches: dict[str, _Watch] = {}  # by token
        self._gather = gather
        self._most_calls = batches.most_calls
        self._submitter = Submitter(batches, Pages(store), ledger, reports)
        self._collector = Collector(batches, Pages(store), reports)
        self._gatherings: dict[str, tuple[Gathering, asyncio.TimerHandle]] = {}  # by kind
        self._submissions: dict[str, asyncio.Task[None]] = {}  # by token

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for _gathering, timer in self._gatherings.values():
            timer.cancel()
        await cancel_and_wait(*(watch.task for watch in self.watches.values()))
        if self._submissions:
            await asyncio.wait(self._submissions.values(), timeout=_TO_FINISH)
        await cancel_and_wait(*self._submissions.values())

    @contextmanager
    def joining(
        self, page: str, digest: str, turn: int, call: Call, claim: Claim | None
    ) -> Iterator["asyncio.Future[Tie | Refusal]"]:
        """Puts a call into the next job. Raises ProviderError for one that must not be sent."""
        kind, loop = self.batches.kind(call), asyncio.get_running_loop()
        while True:
            if kind not in self._gatherings:
                self._open(kind, self._most_calls)
            gathering = self._gatherings[kind][0]
            tie = Tie(digest, turn, gathering.token)
            line = self.batches.line(tie.call_id(page), call)
            if not gathering.items or gathering.size + len(line) <= _MOST_BYTES:
                break
            self._close(kind)
        tied: asyncio.Future[Tie | Refusal] = loop.create_future()
        gathering.items.append(Item(page, tie, line, claim, tied))
        gathering.size += len(line)
        if len(gathering.items) >= gathering.most_calls:
            self._close(kind)
            # However small jobs have become, a backlog makes few, and those that fit are run.
            self._open(kind, min(2 * gathering.most_calls, self.batches.most_calls))
        del gathering, line  # they must not last as long as the wait
        try:
            yield tied
        finally:
            tied.cancel()

    def _open(self, kind: str, most_calls: int) -> None:
        timer = asyncio.get_running_loop().call_later(self._gather, self._close, kind)
        self._gatherings[kind] = Gathering(secrets.token_hex(6), kind, most_calls), timer

    def _close(self, kind: str) -> None:
        gathering, timer = self._gatherings.pop(kind)
        timer.cancel()
        self._submissions[gathering.token] = asyncio.create_task(self._submit(gathering))

    async def _submit(self, gathering: Gathering) -> None:
        token, waiting = gathering.token, [item.tied for item in gathering.items]
        try:
            if lines := await self._submitter.tie(gathering):
                await self._submitter.create(gathering, lines, lambda: token in self.watches)
        except Exception:
            log.exception("batch_crashed")
            await asyncio.sleep(_AFTER_A_CRASH)
            for tied in waiting:
                if not tied.done():
                    tied.set_result(Refusal("away"))
        finally:
            del self._submissions[token]

    @contextmanager
    def watching(self, token: str) -> Iterator["asyncio.Future[Ending]"]:
        """A job is followed for as long as a run waits for it."""
        if (watch := self.watches.get(token)) is None:
            watch = self.watches[token] = _Watch()
            watch.task = asyncio.create_task(self._follow(token, watch))
        watch.runs.add(ended := asyncio.get_running_loop().create_future())
        try:
            yield ended
        finally:
            watch.runs.discard(ended)
            if not watch.runs and self.watches.get(token) is watch:
                self.watches.pop(token).task.cancel()

    async def _follow(self, token: str, watch: _Watch) -> None:
        if submission := self._submissions.get(token):
            await asyncio.wait([submission])
        while True:
            try:
                ending, calls = await self._collector.follow(token)
                break
            except Exception:
                log.exception("batch_crashed")
                await asyncio.sleep(_AFTER_A_CRASH)
        if isinstance(ending, Over) and ending.cause in (Cause.RATE_LIMIT, Cause.BAD_REQUEST):
            # One that alone passes the account's quota of queued tokens would never run, and nor
            # would calls that stay together with one for which the vendor refuses a whole job.
            self._most_calls = min(max(calls // 2, 1), self._most_calls)
        elif isinstance(ending, Over) and calls >= self._most_calls:
            self._most_calls = min(2 * self._most_calls, self.batches.most_calls)
        del self.watches[token]
        for ended in watch.runs:
            if not ended.done():
                ended.set_result(ending)
