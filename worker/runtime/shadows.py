"""Runs a share of live requests a second time, to compare. It makes way for them.

The second run is on a shadow version or, to audit a specialist's answer, on the model.
"""

import asyncio
import logging
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from worker.catalog.intent import Intent
from worker.catalog.snapshot import Snapshot
from worker.formats.strictjson import identity
from worker.providers.gateway import GivenUp
from worker.runtime.engine import Engine
from worker.runtime.events import Shadowed
from worker.runtime.policy import SHADOW
from worker.runtime.request import Request
from worker.runtime.result import Result

log = logging.getLogger(__name__)
# With these a version has said nothing about the input, so there is nothing to compare.
_NO_VERDICT = {"provider_error", "expired", "not_allowed", "disabled", "over_budget"}


def _has_verdict(result: Result[Any]) -> bool:
    spent_on_errors = result.outcome == "model_calls_exhausted" and not result.attempts
    return result.outcome not in _NO_VERDICT and not (
        spent_on_errors and any(issue.source == "provider" for issue in result.issues)
    )


def agree(one: Result[Any], other: Result[Any]) -> bool:
    """Both accepted equal values, or neither accepted any."""
    return one.success == other.success and identity(one.value) == identity(other.value)


@dataclass(eq=False)
class Shadows:
    _engine: Engine
    _max_running: int
    _report: Callable[[Shadowed], None]
    _may_run: Callable[[str], bool] | None = None  # as in the live policy, for a shadow's steps
    _running: set[asyncio.Task[None]] = field(default_factory=set)

    def follow(
        self, request: Request, live: Result[Any], ran: Intent, of_step: Snapshot | None = None
    ) -> None:
        """After the live run, so that the two never compete for one request's turn."""
        specialist = live.answered_by == "specialist" and ran.learn and ran.learn.specialist
        if specialist and random.random() < specialist.audit:
            self._start(replace(request, definition=ran, for_model=True), live)
        snapshot, is_pinned = of_step or self._engine.catalog.snapshot, request.version is not None
        if not snapshot.has_shadows or is_pinned or live.outcome == "invalid_request":
            return
        for intent in snapshot.shadows(request.intent, request.canary_key):
            if _has_verdict(live) and request.answer is UNSET:
                self._start(replace(request, definition=intent), live)

    def _start(self, request: Request, live: Result[Any]) -> None:
        if len(self._running) < self._max_running:
            task = asyncio.create_task(self._run(request, live))
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    async def _run(self, request: Request, live: Result[Any]) -> None:
        try:
            result, _ = await self._engine.submit(request, replace(SHADOW, may_run=self._may_run))
            is_audit = request.for_model
            # A model that gave no value has not contradicted the specialist, unless it says why.
            has_view = result.success or result.outcome == "abstained"
            if has_view if is_audit else _has_verdict(result):
                event = Shadowed(live, result, agree(live, result), request.key, is_audit)
                self._engine.events.notify(event)
                self._report(event)
        except GivenUp:
            pass
        except Exception:
            log.exception("shadow_crashed", extra={"request_id": request.id})

    def drop_all(self) -> None:
        self._max_running = 0
        for task in self._running:
            task.cancel()
