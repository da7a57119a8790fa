"""The one way in: any request becomes a result. A failure is a result too, never an exception."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import msgspec

from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Catalog
from worker.checks.issues import summarize
from worker.concurrency.listeners import Listeners
from worker.errors import IntentDisabledError, IntentNotFoundError, UnknownNameError
from worker.providers.gateway import Gateway
from worker.providers.upstream import Caller
from worker.redaction.detectors import DetectorError
from worker.runtime.billing import Bill
from worker.runtime.budget import Budget, expired, total_usage
from worker.runtime.calling import ModelCalls
from worker.runtime.checking import Checker
from worker.runtime.consulting import Consultant
from worker.runtime.endings import as_stop, crashed, refused
from worker.runtime.errand import Errand
from worker.runtime.events import Event, Finished
from worker.runtime.live import LiveCalls
from worker.runtime.memory import Memory
from worker.runtime.paying import Purse
from worker.runtime.plan import Plan
from worker.runtime.policy import Policy
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import Failure, Result, Stop, Usage, refusal
from worker.runtime.retries import OUTAGE, TIMER_SLACK, Patience
from worker.runtime.run import Run
from worker.runtime.sharing.joining import Sharing, may_share
from worker.runtime.sharing.shared_run import Runner
from worker.runtime.veil import Veil
from worker.runtime.waiting import Slot, Superseded, Waiter, WaitingRoom
from worker.runtime.waits import Waits
from worker.spending.office import Office
from worker.spending.page import Page

# Given the definition that is about to run: what the caller must wait for first, if anything.
Hindrance = Callable[[Intent], Awaitable[None] | None]


class Handled(NamedTuple):
    result: Result[Any]
    intent: Intent | None  # the definition that the request named, if there is one

    @property
    def outage(self) -> str | None:
        """The cause, if the run was cut short because its provider is down."""
        last = self.result.issues[-1:]
        return next((i.message for i in last if (i.source, i.code) == ("provider", OUTAGE)), None)


class Engine:
    def __init__(self, catalog: Catalog, scope: Scope, gateway: Gateway) -> None:
        self.catalog = catalog
        self.scope = scope
        self.gateway = gateway
        self.memory: Memory | None = None
        self.office = Office()
        self.events: Listeners[Event] = Listeners()
        self.in_flight: Counter[tuple[str, str]] = Counter()  # by name and version; never zero
        self.waiting = WaitingRoom(gateway)
        self.consultant = Consultant(scope.embeddings, gateway, self.events.notify)
        self._sharing = Sharing(Runner(gateway, self._errand, self._start))
        self._plans: WeakKeyDictionary[Intent, Plan] = WeakKeyDictionary()
        scope.sources.changes.subscribe_weakly(self._forget_plans)  # a catalog keeps the scope

    def _forget_plans(self, _: object) -> None:
        self._plans = WeakKeyDictionary()

    def plan(self, intent: Intent) -> Plan:
        plans = self._plans  # a data source's thread may replace it meanwhile
        plan = plans.get(intent)
        if plan is None:
            plan = plans[intent] = Plan(intent, self.scope, self.gateway)
        return plan

    async def submit(
        self,
        request: Request | InvalidRequest,
        policy: Policy,
        slot: Slot | None = None,
        hindrance: Hindrance | None = None,
        page: Page | None = None,
    ) -> Handled:
        """Raises GivenUp, and only under a policy that allows it.

        The request leaves its `slot` for as long as it waits for something that may last. Only
        one with a `page` in the journal has its replies kept, and goes into batch jobs.
        """
        intent, result, spent = None, None, list[Usage]()
        try:
            if isinstance(request, InvalidRequest):
                raise request.stop
            while result is None:  # after a long wait, on the definition that it gets then
                intent = None
                intent, disabled = self._resolve(request, policy)
                _refuse_unless_allowed(request, policy, intent, disabled)
                if intent.paused and not request.definition:
                    await self._wait_while_paused(intent, request, policy, slot)
                elif hindrance and (wait := hindrance(intent)):
                    await wait
                elif slot and slot.is_left:
                    await slot.take_again()
                else:
                    result = await self._run(intent, request, policy, slot, page, spent)
        except Stop as stop:
            result = refused(request, stop.with_traceback(None), intent)
        if spent:
            result = msgspec.structs.replace(result, usage=total_usage([*spent, result.usage]))
        if policy.reports_finished:
            self.events.notify(Finished(result))
        return Handled(result, intent)

    def refusal_of(self, request: Request, policy: Policy) -> Failure | None:
        """Why it would fail with no call made, as far as its intent and its input tell."""
        try:
            intent, disabled = self._resolve(request, policy)
            _refuse_unless_allowed(request, policy, intent, disabled)
        except Stop as stop:
            return stop.failure
        issues = intent.check_input(request.input)
        return Failure("invalid_request", summarize(issues)) if issues else None

    def _resolve(self, request: Request, policy: Policy) -> tuple[Intent, str | None]:
        """The definition, and why it is disabled if it is. Raises Stop."""
        if request.definition:
            return request.definition, None
        name, may_run = request.intent, policy.may_run
        if may_run and not may_run(name):
            raise refusal("not_allowed", f"This route may not run '{name[:200]}'.")
        try:
            snapshot = self.catalog.snapshot
            return snapshot.resolve(name, request.version, may_run, request.canary_key), None
        except IntentNotFoundError as error:
            raise refusal("unknown_intent", str(error)) from None
        except IntentDisabledError as error:
            return snapshot.find(name, request.version), str(error)
        except Exception as error:  # from a catalog of the user's own
            raise crashed("catalog", error, request) from None

    def _is_outdated(self, intent: Intent, request: Request, policy: Policy) -> bool:
        try:
            now, disabled = self._resolve(request, policy)
        except Stop:
            return True
        is_edited = now.fingerprint != intent.fingerprint or now.paused != intent.paused
        return is_edited or bool(disabled)

    def _waiter(
        self, intent: Intent, request: Request, policy: Policy, slot: Slot | None, waits: bool
    ) -> Waiter:
        is_outdated = partial(self._is_outdated, intent, request, policy)
        now = time.monotonic()
        return Waiter(self.waiting, self.catalog, intent, slot, now, is_outdated, waits, waits)

    async def _wait_while_paused(
        self, intent: Intent, request: Request, policy: Policy, slot: Slot | None
    ) -> None:
        if policy.patience is not Patience.OUTAGES:
            raise refusal("disabled", f"{intent.name} version {intent.version} is paused.")
        seconds = math.inf if request.deadline is None else request.deadline - time.time()
        if seconds <= 0:
            raise expired()
        waiter = self._waiter(intent, request, policy, slot, waits=True)
        await waiter.sleep("paused", seconds + TIMER_SLACK)

    async def _run(
        self,
        intent: Intent,
        request: Request,
        policy: Policy,
        slot: Slot | None,
        page: Page | None,
        spent: list[Usage],
    ) -> Result[Any] | None:
        """Raises Stop only for a request that cannot start.

        None where it is to start again. What it has paid for by then is added to `spent`.
        """
        began = time.monotonic()
        try:
            plan = self.plan(intent)
        except UnknownNameError as error:  # a catalog of the user's own may hold anything
            raise refusal("internal_error", str(error)) from None
        except DetectorError as error:  # on an example
            raise crashed(f"detector {error.name}", error.error, request) from None
        limits = plan.limits
        if asked := request.limits:
            combine = limits.overridden_by if policy.may_raise_limits else limits.tightened_by
            limits = combine(asked)
        if limits.cost and (unpriced := plan.unpriced):
            cause = f"A cost limit needs a price for {unpriced}, and the configuration has none."
            raise refusal("invalid_request", cause)
        deadline = None if request.deadline is None else began + request.deadline - time.time()
        errand = self._errand(intent, plan, request, policy, Budget(limits, began, deadline), slot)
        errand.page, label, stop = page, (intent.name, intent.version), None
        self.in_flight[label] += 1
        try:
            if self.memory and may_share(errand):
                await self._sharing.take_part(errand, spent)
            else:
                await self._start(errand)
        except Superseded:
            spent += [errand.budget.usage] if errand.budget.calls else []
            return None
        except (Exception, asyncio.CancelledError) as error:
            if (stop := as_stop(error, errand)) is None:
                raise
        finally:
            self.in_flight[label] -= 1
            if not self.in_flight[label]:
                del self.in_flight[label]
        return errand.result(stop, began)

    def _errand(
        self,
        intent: Intent,
        plan: Plan,
        request: Request,
        policy: Policy,
        budget: Budget,
        slot: Slot | None,
    ) -> Errand:
        patience, emit = policy.patience_at(intent.level), self.events.notify
        waiter = self._waiter(intent, request, policy, slot, patience is Patience.OUTAGES)
        checker = Checker(intent, plan, request, budget, self.scope.validators)
        return Errand(intent, plan, request, policy, patience, budget, slot, waiter, checker, emit)

    def _start(self, errand: Errand) -> Awaitable[None]:
        """The run of one request, or of all that share it."""
        intent, plan, request, ledger = (
            errand.intent,
            errand.plan,
            errand.request,
            self.office.ledger,
        )
        caller = Caller(plan.definition.priority, time.monotonic(), errand.slot)
        waits = Waits(self.gateway, errand.budget, errand.patience, caller, errand.waiter)
        bill = Bill(plan.ref, request.id, errand.budget, errand.emit)
        if ledger and (budgets := ledger.covering(intent.name)):
            bill.purse = Purse(ledger, budgets, request.tenant, waits)
        live = LiveCalls(waits, plan, bill)
        calls = ModelCalls(waits, bill, bill.issues, plan, live, errand.page, self.office.desks)
        if intent.redactor:
            calls.veil = Veil(intent.redactor.vault(plan.lookalikes))
        memory = self.memory if plan.remembers and not request.for_model else None
        run = Run(errand, calls, memory, self.consultant)
        return self._expendably(run, plan) if errand.policy.is_expendable else run.answer()

    async def _expendably(self, run: Run, plan: Plan) -> None:
        with self.gateway.expendable(plan.targets):
            await run.answer()


def _refuse_unless_allowed(
    request: Request, policy: Policy, intent: Intent, disabled: str | None
) -> None:
    if disabled:
        raise refusal("disabled", disabled)
    if intent.level == "critical" and not policy.has_audit:
        cause = f"{intent.name} is critical, and this route has no `audit` topic."
        raise refusal("not_allowed", cause)
    takes = policy.takes_answer
    if request.answer is not msgspec.UNSET and not (takes and takes(request.origin)):
        cause = "Only a route with `accept_answers: true`, or a `retry` topic, takes an `answer`."
        raise refusal("not_allowed", cause)
