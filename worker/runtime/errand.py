"""One request on one definition: its terms, and what has been spent and found for it so far."""

import copy
import time
from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.checks.issues import Issue, errors, summarize
from worker.runtime.attached import Attached
from worker.runtime.budget import Budget
from worker.runtime.checking import Checker
from worker.runtime.events import Event
from worker.runtime.plan import Outline, Plan
from worker.runtime.policy import Policy
from worker.runtime.request import Request
from worker.runtime.result import Answerer, Attempt, Result, StepSummary, Stop, Usage
from worker.runtime.retries import Patience
from worker.runtime.waiting import Slot, Waiter
from worker.spending.page import Page


class BaseErrand(Struct, eq=False):
    intent: Intent
    plan: Outline
    request: Request
    policy: Policy
    patience: Patience
    budget: Budget
    slot: Slot | None
    waiter: Waiter
    checker: Checker
    emit: Callable[[Event], None]
    page: Page | None  # of its record, in the journal
    path: str  # these two as in `Ticket`
    has_paid: bool
    # For how long from a given moment the result is of use, where the budget does not tell.
    wanted_for: Callable[[float], float] | None = None
    attempts: list[Attempt] = []
    issues: list[Issue] = []
    answered_by: Answerer = "model"
    draft: Any = None  # the last value that fitted the shape
    confidence: float | None = None  # in that value
    steps: list[StepSummary] | None = None
    usage_of_steps: Usage | None = None

    @property
    def value(self) -> Any:
        """The draft as the request wants it, once that is accepted."""
        return self.checker.typed if self.request.as_type else self.draft

    @property
    def usage(self) -> Usage:
        return self.usage_of_steps or self.budget.usage

    def refuse_bad_start(self) -> None:
        """Before anything is read or paid for. Raises Stop."""
        if self.budget.time_left(time.monotonic()) <= 0:
            raise self.budget.out_of_time()
        if issues := self.intent.check_input(self.request.input):
            raise Stop("invalid_request", summarize(issues), *issues)
        if self.plan.definition.validators:
            self.checker.find_validators()

    def take(self, attached: Attached) -> None:
        self.request = self.checker.request = replace(self.request, attached=attached)

    async def take_persons_answer(self) -> None:
        await self.accept(self.request.answer, "The `answer`")
        self.answered_by = "person"

    async def accept(self, given: Any, what: str) -> None:
        """For a value that nobody can be asked for again. Raises Stop."""
        value = self.plan.shape.as_shown(copy.deepcopy(given))
        if not (issues := self.plan.shape.check(value)):
            self.draft, issues = value, await self.checker.check(value)
        if errors(issues):
            raise Stop("rejected", f"{what} was not accepted. {summarize(issues)}", *issues)
        self.issues += issues

    async def check(self, value: Any) -> list[Issue]:
        """For a value that was not read from a reply: all checks but the judge."""
        return self.plan.shape.check(value) or await self.checker.check(value)

    def result(self, stop: Stop | None, began: float) -> Result[Any]:
        request = self.request
        return Result(
            id=request.id,
            success=stop is None,
            value=None if stop else self.value,
            failure=replace(stop.failure, draft=self.draft) if stop else None,
            answered_by=None if stop else self.answered_by,
            confidence=self.confidence,
            citations=UNSET if stop else self.checker.citations,
            intent=self.plan.ref,
            steps=UNSET if self.steps is None else tuple(self.steps),
            issues=(*request.attached.warnings, *self.issues, *(stop.issues if stop else ())),
            attempts=tuple(self.attempts),
            usage=self.usage,
            from_memory=not stop and self.answered_by == "memory",
            duration_ms=round((time.monotonic() - began) * 1000),
            tags=dict(self.plan.definition.tags),
            context=request.context,
            tenant=request.tenant or UNSET,
            origin=request.origin,
            request=request.written if stop else UNSET,
        )


class Errand(BaseErrand, eq=False):
    """On a definition that calls a model."""

    plan: Plan
