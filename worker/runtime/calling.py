"""Gets one reply for a run: from the journal, a batch job, or an ordinary call."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct

from worker.checks.issues import Issue
from worker.providers.calls import Call, Reply, Turn
from worker.providers.upstream import Target
from worker.runtime.asking import Answered, Asking
from worker.runtime.batching import JobCall, read_whatever_it_takes
from worker.runtime.billing import Bill
from worker.runtime.live import LiveCalls, MayBeAnothersError
from worker.runtime.plan import CallFormat, Plan, Shown
from worker.runtime.pooling import pooled
from worker.runtime.retries import Patience
from worker.runtime.veil import Veil
from worker.runtime.waits import Waits
from worker.spending.jobs.desk import Desk
from worker.spending.page import Page, digest_of

_LOOK_EVERY = 0.1


class ModelCalls(Struct, eq=False):
    """The model calls of one run."""

    waits: Waits
    bill: Bill
    issues: list[Issue]  # the bill's
    plan: Plan
    _live: LiveCalls
    _page: Page | None
    _desks: Mapping[str, Desk]
    _place: str  # of a step's run in its request, so that equal items keep their replies apart
    veil: Veil | None = None  # under `redact`
    used_fallback: bool = False

    async def reply(
        self,
        chosen: Target,
        format_for: Callable[[Target], CallFormat],
        turns: tuple[Turn, ...],
        shown: Sequence[Shown] = (),
        takes_fallback: bool = True,
    ) -> tuple[Target, CallFormat, Reply]:
        """From `chosen`, or a fallback of it. Raises Stop, Superseded and GivenUp."""
        waits, page = self.waits, self._page
        if self.veil:
            turns, shown = await self.veil.cover(turns, shown)
        asking = Asking(format_for, turns, shown, waits.budget.output_tokens)
        waits.caller.takes_fallback = takes_fallback
        # A successor finds a call's job only if it replays the ordinary calls that led to it.
        if page and (page.journal.keeps_all or page.leads_to_job or self._may_use_jobs):
            get = partial(self._while_own, page, chosen, asking)
        else:
            get = partial(self._live.reply, chosen, asking)
        answered = await (pooled(waits, chosen, asking, get) if waits.budget.outer else get())
        waits.caller.has_spent_a_call = True
        self.used_fallback |= answered.target is not chosen
        return answered.target, answered.call_format, answered.reply

    @property
    def _may_use_jobs(self) -> bool:
        return any(map(self._desk, self.plan.chosen))

    def _digest(self, target: Target, call: Call) -> str:
        return digest_of(self._place + target.upstream.name, call)

    def _desk(self, target: Target) -> Desk | None:
        """Somebody waits for an ephemeral intent's result, so it goes into no job."""
        may_wait = self.waits.patience is Patience.OUTAGES
        return self._desks.get(target.upstream.name) if may_wait else None

    async def _while_own(self, page: Page, chosen: Target, asking: Asking) -> Answered:
        """A record that is gone has its run cancelled. One that comes back may have new replies."""
        self._live.page = page
        while True:
            with suppress(MayBeAnothersError):
                return await self._with_journal(page, chosen, asking)
            while not page.is_own():
                await self.waits.pause("outage", _LOOK_EVERY)
            page.was_tried = False

    async def _with_journal(self, page: Page, chosen: Target, asking: Asking) -> Answered:
        waits, desk = self.waits, self._desk(chosen)
        if not page.was_tried:
            await waits.excuse(page.read())
        if desk and not page.is_read:
            await read_whatever_it_takes(page, waits)
        if page.replies and (replayed := self._replay(page, chosen, asking)):
            await waits.take_slot_again()
            return replayed
        got = await (
            self._by_jobs(page, chosen, asking) if desk else self._live.reply(chosen, asking)
        )
        digest = self._digest(got.target, got.call)
        await waits.excuse(page.keep(digest, got.reply, got.turn))
        if got.turn is not None:
            await waits.take_slot_again()
        return got

    def _replay(self, page: Page, chosen: Target, asking: Asking) -> Answered | None:
        self.waits.budget.check(time.monotonic())
        for target in chosen.chain(self.waits.caller):
            call_format, call = asking.of(target)
            if reply := page.replay(self._digest(target, call)):
                self.bill.replayed(target, call, reply)
                return Answered(target, call_format, call, reply)
        return None

    async def _by_jobs(self, page: Page, chosen: Target, asking: Asking) -> Answered:
        """What a job leaves undone goes to the fallback, and from the last into the next job."""
        *earlier, last = chosen.chain(self.waits.caller)
        for target in (*earlier, last):
            if not (desk := self._desk(target)):
                return await self._live.reply(target, asking)
            call_format, call = asking.of(target)
            digest = self._digest(target, call)
            job_call = JobCall(desk, page, target, call, digest, self.waits, self.bill)
            if reply := await job_call.reply(may_divert=target is not last):
                return Answered(target, call_format, call, reply, job_call.turn)
        raise AssertionError
