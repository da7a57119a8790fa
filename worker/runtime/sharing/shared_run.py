"""A run in a task of its own, which lasts for as long as any request waits for it."""

import asyncio
import copy
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from contextvars import copy_context
from math import inf
from typing import Any, NamedTuple

from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.concurrency.tasks import is_own_cancellation
from worker.providers.gateway import Gateway, GivenUp
from worker.runtime.budget import Budget
from worker.runtime.endings import as_stop
from worker.runtime.errand import Errand
from worker.runtime.events import Event, ModelCalled
from worker.runtime.plan import Plan
from worker.runtime.request import Request
from worker.runtime.result import Stop, Usage
from worker.runtime.sharing.member import Member
from worker.runtime.sharing.slot import SharedSlot
from worker.runtime.sharing.terms import limits_of_run
from worker.runtime.ticket import Ticket
from worker.runtime.waiting import Superseded
from worker.runtime.withholding import content_withheld


class Runner(NamedTuple):
    """How the engine runs any request."""

    gateway: Gateway
    errand: Callable[[Intent, Plan, Request, Ticket, Budget], Errand]
    start: Callable[[Errand], Awaitable[None]]


class SharedRun:
    """On the terms of the request that began it, and in the name of its oldest member."""

    def __init__(self, runner: Runner, founder: Member, on_closed: Callable[[], None]) -> None:
        own = founder.errand
        limits = limits_of_run(own.budget.limits, own.plan.limits)
        budget = Budget(limits, time.monotonic(), None)
        budget.is_hurried = limits.timeout != own.plan.limits.timeout
        self._members = {founder: None}  # oldest first
        self.slot = SharedSlot(self._members)
        ticket = Ticket(
            own.policy,
            self.slot,
            own.page,
            is_outdated=self._is_outdated,
            path=own.path,
            has_paid=own.has_paid,
        )
        self.errand = runner.errand(own.intent, own.plan, own.request, ticket, budget)
        self.errand.emit, self.errand.wanted_for = self._emit, self._wanted_for
        self.terms = founder.terms
        self.founder = self._oldest = founder
        self.is_over = self.was_abandoned = False
        self.error: Stop | Superseded | GivenUp | None = GivenUp()  # unless it gets further
        self._runner = runner
        self._on_closed = on_closed
        self._last_call_failed = self._was_joined = self._is_billed = self._ran_out = False
        self._draft: Any = None
        self._context = copy_context()
        self._task = asyncio.create_task(self._run(), context=self._context)
        self._task.add_done_callback(self._ended)

    async def _run(self) -> None:
        page = self.errand.page
        try:
            self._set_deadline()
            with page.journal.using(page.key) if page else nullcontext():
                await self._runner.start(self.errand)
            self.error = None
        except (Stop, Superseded, GivenUp) as error:
            self.error = error.with_traceback(None)
        except (Exception, asyncio.CancelledError) as error:
            if is_own_cancellation(error):
                raise
            self.error = as_stop(error, self.errand)

    def _ended(self, _: object) -> None:
        self.is_over = True
        if self._was_joined:  # the founder's caller may change the original before others wake
            self._draft = copy.deepcopy(self.errand.draft)
        if not self.was_abandoned:
            self._on_closed()
        for member in self._members:
            member.wake()

    def join(self, member: Member) -> None:
        self._members[member] = None
        self._was_joined = True
        self.slot.joined(member)
        if content_withheld.get():
            self._context.run(content_withheld.set, True)
        budget = self.errand.budget
        budget.expires_at = max(budget.expires_at, member.leaves_at)

    async def part_with(self, member: Member) -> None:
        """After the last, the run has ended."""
        del self._members[member]
        self.slot.parted(member)
        if self.is_over:
            return
        if self._members:
            self._oldest = next(iter(self._members))
            return
        self.was_abandoned, self._ran_out = True, member.time_left(time.monotonic()) <= 0
        self._on_closed()
        self._task.cancel()
        await asyncio.wait([self._task])

    def bill(self, spent: list[Usage]) -> bool:
        """Whether the usage goes to who asks: to the founder, else to the first that has left."""
        if self._is_billed or not self.is_over or self.founder in self._members:
            return False
        self._is_billed, budget = True, self.errand.budget
        spent += [budget.usage] if budget.calls else []
        return True

    def draft_for(self, member: Member) -> Any:
        return self.errand.draft if member is self.founder else copy.deepcopy(self._draft)

    @property
    def is_working(self) -> bool:
        """Whether it does what counts against the `timeout` of a patient request."""
        backs_off = self.errand.waiter.is_backing_off and self.founder.is_patient
        is_busy = self._is_calling or self.errand.checker.is_validating or backs_off
        return is_busy and not (self.slot.is_away or self._is_down)

    @property
    def is_hindered(self) -> bool:
        """Whether it waits for what a less patient request might not."""
        return self.slot.is_away or (self._is_turned_away and not self._is_calling)

    @property
    def _is_calling(self) -> bool:
        return self._task in self._runner.gateway.deadlines.running

    @property
    def _is_down(self) -> bool:
        return all(target.circuit.is_open for target in self.errand.plan.targets)

    @property
    def _is_turned_away(self) -> bool:
        now, targets = time.monotonic(), self.errand.plan.targets
        return self._last_call_failed or any(one.circuit.paused_until > now for one in targets)

    def _set_deadline(self) -> None:
        """A deadline would cut off a call that a later request may want, so as a rule it has none.

        In trouble, though, the time left decides between a wait, a fallback and a failure.
        """
        members = self._members if self._is_turned_away else ()
        budget, now = self.errand.budget, time.monotonic()
        budget.expires_at = max((one.leaves_at for one in members), default=inf)
        budget.wanted_until = now + max((one.time_left(now) for one in members), default=inf)

    def _wanted_for(self, now: float) -> float:
        return min(self._oldest.time_left(now), self.errand.budget.time_left(now))

    def _is_outdated(self) -> bool:
        return any(member.errand.waiter.is_outdated() for member in self._members)

    def _emit(self, event: Event) -> None:
        member = self._oldest
        if isinstance(event, ModelCalled):
            self._last_call_failed = event.status != "ok"
            self._set_deadline()
            if self._ran_out and event.status == "cancelled":  # counted as in any other run
                self.errand.budget.calls += not self._is_down
                event = replace(event, status="timeout")
            if member is not self.founder:
                event = replace(event, request_id=member.errand.request.id)
        member.context.run(member.errand.emit, event)
