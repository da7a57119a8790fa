"""Counts each call of a run: against its limits, in the budgets, and for observers."""

import time
from collections.abc import Callable

from msgspec import Struct

from worker.checks.issues import Issue
from worker.providers.calls import Call, Cause, ProviderError, Reply
from worker.providers.upstream import Target
from worker.runtime.budget import Budget
from worker.runtime.events import Event, ModelCalled, Replayed
from worker.runtime.paying import Purse
from worker.runtime.result import IntentRef
from worker.spending.drafts import Reservation
from worker.spending.worst_case import may_be_billed

# As a refusal of every request, this holds the intent, and its backlog stays in Kafka.
NO_LOGPROBS = (
    "the reply has no log-probabilities; set `samples: 3` in learn.confidence, "
    "with a temperature above 0"
)


def lacks_logprobs(reply: Reply) -> bool:
    is_answer = reply.finish == "stop" and bool(reply.text.strip()) and not reply.tool_calls
    return is_answer and not reply.logprobs


class Bill(Struct, eq=False):
    """`once` names a settlement that another worker might make too."""

    _intent: IntentRef
    _request_id: str
    _budget: Budget
    _emit: Callable[[Event], None]
    purse: Purse | None = None  # where a budget covers the intent
    issues: list[Issue] = []  # of failed calls that were not free

    def answered(
        self,
        target: Target,
        call: Call,
        reply: Reply,
        began: float,
        reservation: Reservation | None,
        once: str = "",
    ) -> None:
        """Raises ProviderError for a reply that is paid for, but of no use."""
        cost = self._budget.charge(call, reply, target.price)
        if reservation:
            # No call is empty: some gateways write zeros where they have no counts.
            self.settle(reservation, cost if reply.input_tokens else None, once)
        called = ModelCalled(
            self._intent,
            self._request_id,
            target.upstream.name,
            target.model,
            "ok",
            time.monotonic() - began,
            reply.input_tokens,
            reply.output_tokens,
            cost,
            reply.cache_read_tokens,
            reply.finish_reason,
        )
        self._emit(called)
        if call.prefix.wants_logprobs and lacks_logprobs(reply):
            self._budget.calls -= 1  # it is counted again, as a failed call
            raise ProviderError(Cause.BAD_REQUEST, NO_LOGPROBS)

    def failed(
        self,
        target: Target,
        error: ProviderError | None,
        began: float,
        reservation: Reservation | None,
        once: str = "",
    ) -> None:
        """Without an error, it was cancelled."""
        self.settle(reservation, None if error is None or may_be_billed(error) else 0, once)
        status, seconds = error.cause.value if error else "cancelled", time.monotonic() - began
        model = target.upstream.name, target.model
        self._emit(ModelCalled(self._intent, self._request_id, *model, status, seconds))

    def replayed(self, target: Target, call: Call, reply: Reply) -> None:
        """The document's usage has it, since no earlier one was committed. The budgets had it."""
        self._budget.charge(call, reply, target.price)
        self._emit(Replayed(self._intent, self._request_id))

    def settle(self, reservation: Reservation | None, cost: float | None, once: str = "") -> None:
        if reservation and self.purse:
            self.purse.ledger.settle(reservation, cost, once)
