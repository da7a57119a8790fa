"""Puts together the run of one request on one definition, and makes a result of its end."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import msgspec

from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Catalog
from worker.concurrency.allowance import Allowance, Share
from worker.concurrency.listeners import Listeners
from worker.errors import UnknownNameError
from worker.providers.gateway import Gateway
from worker.providers.upstream import Caller
from worker.redaction.detectors import DetectorError
from worker.runtime.attached import attach, needs_of
from worker.runtime.billing import Bill
from worker.runtime.budget import Budget, expired, total_usage
from worker.runtime.calling import ModelCalls
from worker.runtime.checking import Checker
from worker.runtime.consulting import Consultant
from worker.runtime.endings import as_stop, crashed, refused
from worker.runtime.errand import BaseErrand, Errand
from worker.runtime.events import Event
from worker.runtime.fetching import Fetcher
from worker.runtime.live import LiveCalls
from worker.runtime.memory import Memory
from worker.runtime.paying import Purse
from worker.runtime.plan import Outline, Plan
from worker.runtime.pooling import unless_called_off
from worker.runtime.refusals import paused
from worker.runtime.request import Request
from worker.runtime.result import Result, Stop, refusal
from worker.runtime.retries import TIMER_SLACK, Patience
from worker.runtime.run import Run
from worker.runtime.sharing.joining import Sharing, may_share
from worker.runtime.sharing.shared_run import Runner
from worker.runtime.steps.pipeline import Pipeline, Span, StepRunner, no_span
from worker.runtime.steps.plan import StepsPlan
from worker.runtime.ticket import Ticket, differs
from worker.runtime.veil import Veil
from worker.runtime.waiting import Superseded, Waiter, WaitingRoom
from worker.runtime.waits import Waits
from worker.spending.office import Office

E = TypeVar("E", bound=BaseErrand)


class Runs:
    """Holds all that runs share."""

    def __init__(self, catalog: Catalog, scope: Scope, gateway: Gateway) -> None:
        self.catalog = catalog
        self.scope = scope
        self.gateway = gateway
        self.memory: Memory | None = None
        self.office = Office()
        self.fetcher = Fetcher()
        self.step_span: Span = no_span
        self._allowance = Allowance()
        self.events: Listeners[Event] = Listeners()
        self.in_flight: Counter[tuple[str, str]] = Counter()  # by name and version; never zero
        self.waiting = WaitingRoom(gateway)
        self.consultant = Consultant(scope.embeddings, gateway, self.events.notify)
        self._sharing = Sharing(Runner(gateway, partial(self._errand, Errand), self._start))
        self._plans: WeakKeyDictionary[Intent, Plan | StepsPlan] = WeakKeyDictionary()
        scope.sources.changes.subscribe_weakly(self._forget_plans)  # a catalog keeps the scope

    def _forget_plans(self, _: object) -> None:
        self._plans = WeakKeyDictionary()

    def outline(self, intent: Intent) -> Plan | StepsPlan:
        plans = self._plans  # a data source's thread may replace it meanwhile
        plan = plans.get(intent)
        if plan is None and intent.steps:
            plan = plans[intent] = StepsPlan(intent, self.scope, self.plan)
        elif plan is None:
            plan = plans[intent] = Plan(intent, self.scope, self.gateway)
        return plan

    def plan(self, intent: Intent) -> Plan:
        """Of one that has no steps."""
        plan = self.outline(intent)
        assert isinstance(plan, Plan)
        return plan

    def plans(self, intent: Intent) -> list[Plan]:
        """Of all that may call a model for it."""
        return [self.plan(leaf) for leaf in intent.leaves]

    def _waiter(self, intent: Intent, ticket: Ticket, waits: bool) -> Waiter:
        now, slot = time.monotonic(), ticket.slot
        is_outdated = ticket.is_outdated or partial(differs, intent, ticket.current)
        return Waiter(self.waiting, self.catalog, intent, slot, now, is_outdated, waits, waits)

    async def _wait_while_paused(self, intent: Intent, request: Request, ticket: Ticket) -> None:
        if ticket.policy.patience is not Patience.OUTAGES:
            raise paused(intent)
        seconds = math.inf if request.deadline is None else request.deadline - time.time()
        if seconds <= 0:
            raise expired()
        waiter = self._waiter(intent, ticket, waits=True)
        await waiter.sleep("paused", seconds + TIMER_SLACK)

    async def _run(self, intent: Intent, request: Request, ticket: Ticket) -> Result[Any]:
        """Raises Stop only for a request that cannot start.

        With Superseded and GivenUp, what it has paid for is left in the ticket.
        """
        began = time.monotonic()
        try:
            plan = self.outline(intent)
        except UnknownNameError as error:  # a catalog of the user's own may hold anything
            raise refusal("internal_error", str(error)) from None
        except DetectorError as error:  # on an example
            raise crashed(f"detector {error.name}", error.error, request) from None
        budget = _budget(plan, request, ticket, began)
        errand = self._errand(
            BaseErrand if intent.steps else Errand, intent, plan, request, ticket, budget
        )
        label, stop, share = (intent.name, intent.version), None, None
        self.in_flight[label] += 1
        try:
            errand.refuse_bad_start()
            if request.attachments:
                share = Share(ticket.policy.allowance or self._allowance, ticket.slot)
                await self._read_attachments(errand, share)
            if not isinstance(errand, Errand):
                await self._run_steps(errand, ticket)
            elif self.memory and may_share(errand):
                await self._sharing.take_part(errand, ticket.spent)
            else:
                await self._start(errand)
        except (Exception, asyncio.CancelledError) as error:
            if isinstance(error, Superseded) or (stop := as_stop(error, errand)) is None:
                ticket.spent += [errand.usage] if errand.usage.model_calls else []
                raise
        finally:
            if share:
                share.release()
            if ticket.outer:
                budget.part()
                ticket.seconds = budget.outer_ends_at - time.monotonic()
            self.in_flight[label] -= 1
            if not self.in_flight[label]:
                del self.in_flight[label]
        return errand.result(stop, began)

    async def _run_step(self, intent: Intent, request: Request, ticket: Ticket) -> Result[Any]:
        """Raises Superseded and GivenUp."""
        assert ticket.outer
        assert ticket.is_outdated
        try:
            while intent.paused:
                async with unless_called_off(ticket.outer):
                    await self._wait_while_paused(intent, request, ticket)
                if ticket.is_outdated():
                    raise Superseded
            result = await self._run(intent, request, ticket)
        except Stop as stop:
            result = refused(request, stop.with_traceback(None), intent)
        return with_spent(result, ticket) if ticket.spent else result

    def _errand(
        self,
        kind: type[E],
        intent: Intent,
        plan: Outline,
        request: Request,
        ticket: Ticket,
        budget: Budget,
    ) -> E:
        policy = ticket.policy
        patience, emit = policy.patience_at(intent.level), self.events.notify
        waiter = self._waiter(intent, ticket, patience is Patience.OUTAGES)
        checker = Checker(intent, plan, request, budget, self.scope.validators)
        terms = request, policy, patience, budget, ticket.slot
        return kind(
            intent, plan, *terms, waiter, checker, emit, ticket.page, ticket.path, ticket.has_paid
        )

    def _waits(self, errand: BaseErrand) -> Waits:
        caller = Caller(errand.plan.definition.priority, time.monotonic(), errand.slot)
        caller.has_spent_a_call = errand.has_paid
        return Waits(self.gateway, errand.budget, errand.patience, caller, errand.waiter)

    async def _read_attachments(self, errand: BaseErrand, share: Share) -> None:
        request, intent = errand.request, errand.intent
        documents = request.attached.documents or await self.fetcher.read(  # a step has them
            request.attachments, needs_of(intent), self._waits(errand), share
        )
        errand.take(attach(documents, intent))

    def _run_steps(self, errand: BaseErrand, ticket: Ticket) -> Awaitable[None]:
        if errand.request.answer is not msgspec.UNSET:
            return errand.take_persons_answer()
        assert isinstance(errand.plan, StepsPlan)
        allowance = ticket.policy.allowance or self._allowance
        waits, has_memory = self._waits(errand), bool(self.memory)
        runner = StepRunner(self._run_step, self.step_span, allowance, waits, has_memory)
        return Pipeline(errand, errand.plan, ticket, runner).answer()

    def _start(self, errand: Errand) -> Awaitable[None]:
        """The run of one request, or of all that share it."""
        intent, plan, request = errand.intent, errand.plan, errand.request
        waits, ledger = self._waits(errand), self.office.ledger
        bill = Bill(plan.ref, request.id, errand.budget, errand.emit)
        if ledger and (budgets := ledger.covering(intent.name, *request.step_of)):
            bill.purse = Purse(ledger, budgets, request.tenant, waits)
        live, desks = LiveCalls(waits, bill), self.office.desks
        calls = ModelCalls(waits, bill, bill.issues, plan, live, errand.page, desks, errand.path)
        if intent.redactor:
            calls.veil = Veil(intent.redactor.vault(plan.lookalikes))
        memory = self.memory if plan.remembers and not request.for_model else None
        run = Run(errand, calls, memory, self.consultant)
        return self._expendably(run, plan) if errand.policy.is_expendable else run.answer()

    async def _expendably(self, run: Run, plan: Plan) -> None:
        with self.gateway.expendable(plan.targets):
            await run.answer()


def _budget(plan: Outline, request: Request, ticket: Ticket, now: float) -> Budget:
    """Raises Stop."""
    limits = plan.limits
    if asked := request.limits:
        combine = limits.overridden_by if ticket.policy.may_raise_limits else limits.tightened_by
        limits = combine(asked)
    if limits.cost and (unpriced := plan.unpriced):
        cause = f"A cost limit needs a price for {unpriced}, and the configuration has none."
        raise refusal("invalid_request", cause)
    deadline = None if request.deadline is None else now + request.deadline - time.time()
    budget = Budget(limits, now, deadline)
    budget.is_hurried = limits.timeout != plan.limits.timeout
    if ticket.outer:
        budget.join(ticket.outer, ticket.seconds, now)
    return budget


def with_spent(result: Result[Any], ticket: Ticket) -> Result[Any]:
    return msgspec.structs.replace(result, usage=total_usage([*ticket.spent, result.usage]))
