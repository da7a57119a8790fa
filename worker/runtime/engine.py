"""The one way in: any request becomes a result. A failure is a result too, never an exception."""

import asyncio
import logging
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
from worker.concurrency.tasks import is_own_cancellation
from worker.errors import IntentDisabledError, IntentNotFoundError, UnknownNameError
from worker.providers.gateway import Gateway, GivenUp
from worker.providers.upstream import Caller
from worker.redaction.detectors import DetectorError
from worker.runtime.budget import Budget, expired, total_usage
from worker.runtime.calling import ModelCalls
from worker.runtime.checking import Checker
from worker.runtime.consulting import Consultant
from worker.runtime.events import Event, Finished
from worker.runtime.memory import Memory
from worker.runtime.plan import Plan, reference
from worker.runtime.policy import Policy
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import Failure, Result, Stop, Usage, refusal
from worker.runtime.retries import OUTAGE, TIMER_SLACK, Patience, provider_stop
from worker.runtime.run import Run
from worker.runtime.veil import Veil
from worker.runtime.waiting import Slot, Superseded, Waiter, WaitingRoom

log = logging.getLogger(__name__)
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
        self.events: Listeners[Event] = Listeners()
        self.in_flight: Counter[tuple[str, str]] = Counter()  # by name and version; never zero
        self.waiting = WaitingRoom(gateway)
        self.consultant = Consultant(scope.embeddings, gateway, self.events.notify)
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
    ) -> Handled:
        """Raises GivenUp, and only under a policy that allows it.

        The request leaves its `slot` for as long as it waits for an outage, a hold or a pause.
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
                    result = await self._run(intent, request, policy, slot, spent)
        except Stop as stop:
            result = _refused(request, stop.with_traceback(None), intent)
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
            raise _crashed("catalog", error, request) from None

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
            raise _crashed(f"detector {error.name}", error.error, request) from None
        limits = plan.limits
        if asked := request.limits:
            combine = limits.overridden_by if policy.may_raise_limits else limits.tightened_by
            limits = combine(asked)
        if limits.cost and (unpriced := plan.unpriced):
            cause = f"A cost limit needs a price for {unpriced}, and the configuration has none."
            raise refusal("invalid_request", cause)
        deadline = None if request.deadline is None else began + request.deadline - time.time()
        budget = Budget(limits, began, deadline)
        patience = policy.patience_at(intent.level)
        waiter = self._waiter(intent, request, policy, slot, patience is Patience.OUTAGES)
        caller, emit = Caller(plan.definition.priority), self.events.notify
        calls = ModelCalls(self.gateway, plan, budget, patience, request.id, emit, caller, waiter)
        if intent.redactor:
            calls.veil = Veil(intent.redactor.vault(plan.lookalikes))
        memory = self.memory if plan.remembers and not request.for_model else None
        checker = Checker(intent, plan, request, budget, self.scope.validators)
        run = Run(intent, plan, request, budget, calls, checker, memory, self.consultant)
        label, value, stop = (intent.name, intent.version), None, None
        self.in_flight[label] += 1
        try:
            if policy.is_expendable:
                with self.gateway.expendable(plan.targets):
                    value = await run.value()
            else:
                value = await run.value()
        except Superseded:
            spent += [budget.usage] if budget.calls else []
            return None
        except (Exception, asyncio.CancelledError) as error:
            if (stop := _as_stop(error, run, request, policy)) is None:
                raise
        finally:
            self.in_flight[label] -= 1
            if not self.in_flight[label]:
                del self.in_flight[label]
        if (
            self.waiting.held
            and run.attempts
            and not (stop and stop.failure.reason == "provider_error")
        ):
            waiter.served()
        return Result(
            id=request.id,
            success=stop is None,
            value=value,
            failure=msgspec.structs.replace(stop.failure, draft=run.draft) if stop else None,
            answered_by=None if stop else run.answered_by,
            confidence=run.confidence,
            intent=plan.ref,
            issues=(*run.issues, *stop.issues) if stop else tuple(run.issues),
            attempts=tuple(run.attempts),
            usage=budget.usage,
            from_memory=run.answered_by == "memory",
            duration_ms=round((time.monotonic() - began) * 1000),
            tags=dict(plan.definition.tags),
            context=request.context,
            tenant=request.tenant or msgspec.UNSET,
            origin=request.origin,
            request=request.written if stop else msgspec.UNSET,
        )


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


def _as_stop(error: BaseException, run: Run, request: Request, policy: Policy) -> Stop | None:
    """The failure that a run ended in. None where it is to have no result."""
    match error:
        case Stop(failure=failure) if failure.reason == "model_calls_exhausted" and run.issues:
            # The limit alone does not say what used it up.
            summary = f"{failure.summary} {run.issues[-1].message}"
            return Stop(failure.reason, summary, *error.issues)
        case Stop():
            return error.with_traceback(None)
        case GivenUp():
            cause = "The runtime was closed before the provider answered."
            return None if policy.may_give_up else provider_stop("stopping", cause)
        case UnknownNameError():
            return refusal("internal_error", str(error))
        case DetectorError():
            return _crashed(f"detector {error.name}", error.error, request)
    return None if is_own_cancellation(error) else _crashed("run", error, request)


def _crashed(what: str, error: BaseException, request: Request) -> Stop:
    where = {"request_id": request.id, "intent": request.intent}
    log.error("run_crashed", exc_info=error, extra=where)
    cause = f"The {what} raised {type(error).__name__}; the worker's log has the place."
    return Stop("internal_error", cause)


def _refused(request: Request | InvalidRequest, stop: Stop, intent: Intent | None) -> Result[Any]:
    return Result(
        id=request.id,
        success=False,
        failure=stop.failure,
        intent=reference(intent) if intent else None,
        issues=stop.issues,
        tags=dict(intent.tags) if intent else {},
        context=request.context,
        tenant=request.tenant or msgspec.UNSET,
        origin=request.origin,
        request=request.written,
    )
