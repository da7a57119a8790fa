"""Turns any request into a result. A failure is a result too, never an exception."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from worker.catalog.definition import Limits
from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Catalog
from worker.checks.issues import Issue
from worker.checks.shapes import Converter
from worker.concurrency.listeners import Listeners
from worker.errors import IntentDisabledError, IntentNotFoundError, UnknownNameError
from worker.providers.gateway import Gateway
from worker.runtime.budget import Budget
from worker.runtime.calling import Calling, Patience
from worker.runtime.events import Event
from worker.runtime.memory import Memory
from worker.runtime.plan import Plan, reference
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import Origin, Result, Stop, refusal
from worker.runtime.run import Run

log = logging.getLogger(__name__)


class Policy(msgspec.Struct, frozen=True):
    """What one source of requests may run, and how long its requests wait."""

    patience: Patience
    may_run: Callable[[str], bool] | None = None
    has_audit: bool = True


class Engine:
    def __init__(self, catalog: Catalog, scope: Scope, gateway: Gateway) -> None:
        self.catalog = catalog
        self.scope = scope
        self.gateway = gateway
        self.memory: Memory | None = None
        self.events: Listeners[Event] = Listeners()
        self.in_flight: Counter[tuple[str, str]] = Counter()
        self._plans: WeakKeyDictionary[Intent, Plan] = WeakKeyDictionary()
        scope.sources.changes.subscribe(self._forget_plans)

    def _forget_plans(self, _: object) -> None:
        self._plans = WeakKeyDictionary()

    def plan(self, intent: Intent) -> Plan:
        plans = self._plans  # a data source's thread may replace it meanwhile
        plan = plans.get(intent)
        if plan is None:
            plan = plans[intent] = Plan(intent, self.scope, self.gateway)
        return plan

    async def handle(
        self,
        request: Request | InvalidRequest,
        policy: Policy,
        origin: Origin | None = None,
        key: bytes | None = None,
    ) -> tuple[Result[Any], Intent | None]:
        """The result, and the definition that it was asked of. Raises GivenUp at shutdown."""
        if isinstance(request, InvalidRequest):
            return _refused(request, request.stop, None, origin), None
        intent = None
        try:
            snapshot = self.catalog.snapshot
            if policy.may_run and not policy.may_run(request.intent):
                raise refusal("not_allowed", f"This route may not run '{request.intent[:200]}'.")
            intent = snapshot.resolve(
                request.intent, request.version, policy.may_run, key or request.id
            )
            if intent.level == "critical" and not policy.has_audit:
                cause = f"{intent.name} is critical, and this route has no `audit` topic."
                raise refusal("not_allowed", cause)
        except IntentNotFoundError as error:
            stop = refusal("unknown_intent", str(error))
        except IntentDisabledError as error:
            stop = refusal("disabled", str(error))
            intent = snapshot.find(request.intent, request.version)
        except Stop as refused:
            stop = refused
        except Exception as error:  # from a catalog of the user's own
            stop = _crashed("catalog", error, request)
        else:
            return await self.run(intent, request, policy.patience, origin), intent
        return _refused(request, stop, intent, origin), intent

    async def run(
        self,
        intent: Intent,
        request: Request,
        patience: Patience,
        origin: Origin | None = None,
        wanted: Converter | None = None,
        own_limits: Limits | None = None,
    ) -> Result[Any]:
        """`own_limits`, a library caller's, may loosen; those of a request only tighten."""
        began = time.monotonic()
        try:
            plan = self.plan(intent)
        except UnknownNameError as error:  # a catalog of the user's own may hold anything
            return _refused(request, refusal("internal_error", str(error)), intent, origin)
        limits = plan.limits.overridden_by(own_limits) if own_limits else plan.limits
        if request.limits:
            limits = limits.tightened_by(request.limits)
        if limits.cost and (unpriced := plan.unpriced):
            cause = f"A cost limit needs a price for {unpriced}, and the configuration has none."
            return _refused(request, refusal("invalid_request", cause), intent, origin)
        deadline = None if request.deadline is None else began + request.deadline - time.time()
        budget = Budget(limits, began, deadline)
        calling = Calling(
            self.gateway,
            plan,
            budget,
            Patience.NOTHING if intent.level == "ephemeral" else patience,
            request.id,
            self.events.notify,
            timeout_is_own=limits.timeout == plan.limits.timeout,
        )
        run = Run(
            intent, plan, request, budget, calling, self.scope.validators, self.memory, wanted
        )
        value, stop = await self._outcome(run, request, (intent.name, intent.version))
        return Result(
            id=request.id,
            success=stop is None,
            value=run.typed if wanted and not stop else value,
            failure=stop.failure if stop else None,
            intent=plan.ref,
            issues=(*run.issues, *stop.issues) if stop else tuple(run.issues),
            attempts=tuple(run.attempts),
            usage=budget.usage,
            from_memory=run.from_memory,
            duration_ms=round((time.monotonic() - began) * 1000),
            tags=dict(plan.definition.tags),
            context=request.context,
            origin=origin,
            request=request.written if stop else msgspec.UNSET,
        )

    async def _outcome(
        self, run: Run, request: Request, label: tuple[str, str]
    ) -> tuple[Any, Stop | None]:
        self.in_flight[label] += 1
        try:
            return await run.value(), None
        except Stop as stop:
            return None, _with_last_error(stop, run.issues)
        except UnknownNameError as error:
            return None, refusal("internal_error", str(error))
        except asyncio.CancelledError as error:
            task = asyncio.current_task()
            if task is None or task.cancelling():
                raise
            # Nobody cancelled this run: a validator or provider awaited something that was.
            return None, _crashed("run", error, request)
        except Exception as error:
            return None, _crashed("run", error, request)
        finally:
            self.in_flight[label] -= 1


def _crashed(what: str, error: BaseException, request: Request) -> Stop:
    where = {"request_id": request.id, "intent": request.intent}
    log.error("run_crashed", exc_info=error, extra=where)
    cause = f"The {what} raised {type(error).__name__}; the worker's log has the place."
    return Stop("internal_error", cause)


def _with_last_error(stop: Stop, issues: list[Issue]) -> Stop:
    """A limit alone does not say what used it up."""
    summary = stop.failure.summary
    if stop.failure.reason == "model_calls_exhausted" and issues:
        summary = f"{summary} {issues[-1].message}"
    return Stop(stop.failure.reason, summary, *stop.issues)


def _refused(
    request: Request | InvalidRequest, stop: Stop, intent: Intent | None, origin: Origin | None
) -> Result[Any]:
    return Result(
        id=request.id,
        success=False,
        failure=stop.failure,
        intent=reference(intent) if intent else None,
        issues=stop.issues,
        tags=dict(intent.tags) if intent else {},
        context=request.context,
        origin=origin,
        request=request.written,
    )
