"""One request on one definition: its terms, and what has been spent and found for it so far."""

import time
from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Struct
from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.checks.issues import Issue
from worker.runtime.budget import Budget
from worker.runtime.checking import Checker
from worker.runtime.events import Event
from worker.runtime.plan import Plan
from worker.runtime.policy import Policy
from worker.runtime.request import Request
from worker.runtime.result import Answerer, Attempt, Result, Stop
from worker.runtime.retries import Patience
from worker.runtime.waiting import Slot, Waiter
from worker.spending.page import Page


class Errand(Struct, eq=False):
    intent: Intent
    plan: Plan
    request: Request
    policy: Policy
    patience: Patience
    budget: Budget
    slot: Slot | None
    waiter: Waiter
    checker: Checker
    emit: Callable[[Event], None]
    page: Page | None = None  # of its record, in the journal
    # For how long from a given moment the result is of use, where the budget does not tell.
    wanted_for: Callable[[float], float] | None = None
    attempts: list[Attempt] = []
    issues: list[Issue] = []
    answered_by: Answerer = "model"
    draft: Any = None  # the last value that fitted the shape
    confidence: float | None = None  # in that value

    @property
    def value(self) -> Any:
        """The draft as the request wants it, once that is accepted."""
        return self.checker.typed if self.request.as_type else self.draft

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
            intent=self.plan.ref,
            issues=(*self.issues, *stop.issues) if stop else tuple(self.issues),
            attempts=tuple(self.attempts),
            usage=self.budget.usage,
            from_memory=not stop and self.answered_by == "memory",
            duration_ms=round((time.monotonic() - began) * 1000),
            tags=dict(self.plan.definition.tags),
            context=request.context,
            tenant=request.tenant or UNSET,
            origin=request.origin,
            request=request.written if stop else UNSET,
        )
