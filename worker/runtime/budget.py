"""What one run has spent, and whether it may go on. Decisions only: the caller brings the time."""

import math
from functools import reduce

from worker.catalog.definition import Limits
from worker.checks.issues import Issue
from worker.formats.durations import format_duration
from worker.providers.calls import Call, Reply
from worker.providers.settings import Price
from worker.runtime.result import Reason, Stop, Usage


def guardrail(reason: Reason, limit: str, message: str) -> Stop:
    return Stop(reason, message, Issue(source="guardrail", code=limit, message=message))


def expired() -> Stop:
    return guardrail("expired", "deadline", "The request's deadline has passed.")


def add_known(total: int | None, more: int | None) -> int | None:
    """A count that a provider left out is unknown, not zero, and so is any sum with it."""
    return None if total is None or more is None else total + more


def total_usage(parts: list[Usage]) -> Usage:
    # A part whose calls all failed has no cost, which does not make the sum unknown.
    costs = [part.cost for part in parts if part.cost is not None or part.input_tokens != 0]
    calls = sum(part.model_calls for part in parts)
    return Usage(
        calls,
        reduce(add_known, (part.input_tokens for part in parts)),
        reduce(add_known, (part.output_tokens for part in parts)),
        None if None in costs or (calls and not costs) else round(sum(filter(None, costs)), 12),
    )


class Budget:
    def __init__(self, limits: Limits, now: float, deadline: float | None) -> None:
        assert limits.attempts
        assert limits.model_calls
        assert limits.output_tokens
        self.attempts = limits.attempts
        self.output_tokens = limits.output_tokens
        self.calls = 0
        self.ends_at = now + (limits.timeout or math.inf)
        self.expires_at = math.inf if deadline is None else deadline
        self.wanted_until = math.inf  # a shared run has more time than its requests may have
        self.limits = limits
        self._model_calls = limits.model_calls
        self._input: int | None = 0
        self._output: int | None = 0
        self._cost: float | None = None
        self._cost_is_exact = True

    @property
    def usage(self) -> Usage:
        cost = round(self._cost, 12) if self._cost is not None and self._cost_is_exact else None
        return Usage(self.calls, self._input, self._output, cost)

    @property
    def calls_left(self) -> int:
        return self._model_calls - self.calls

    def time_left(self, now: float) -> float:
        return min(self.ends_at, self.expires_at) - now

    def extend(self, seconds: float) -> None:
        """Waiting for a provider uses up the deadline, but not the time budget."""
        self.ends_at += seconds

    def out_of_time(self) -> Stop:
        if self.expires_at <= self.ends_at:
            return expired()
        limit = format_duration(self.limits.timeout or 0)
        return guardrail("timeout", "timeout", f"The time limit of {limit} (timeout) was reached.")

    def limit_reached(self, now: float) -> Stop | None:
        """Why no other call may start, if none may."""
        if self.time_left(now) <= 0:
            return self.out_of_time()
        if self.calls >= self._model_calls:
            calls = f"{self._model_calls} model call{'s' * (self._model_calls > 1)}"
            message = f"The limit of {calls} (model_calls) was reached."
            return guardrail("model_calls_exhausted", "model_calls", message)
        if self.limits.cost and round(self._cost or 0, 12) >= self.limits.cost:
            message = f"The cost limit of {self.limits.cost:g} was reached: {self._cost:g} spent."
            return guardrail("cost_exhausted", "cost", message)
        return None

    def check(self, now: float) -> None:
        if stop := self.limit_reached(now):
            raise stop

    def charge(self, call: Call, reply: Reply, price: Price | None) -> float | None:
        """Counts a call that was answered, and returns its cost where that is known."""
        self.calls += 1
        self._input = add_known(self._input, reply.input_tokens)
        self._output = add_known(self._output, reply.output_tokens)
        cost = price.of(reply) if price else None
        counted = cost
        if cost is None:
            self._cost_is_exact = False
            if price:  # a provider that hides its usage must not switch the limit off
                tokens = call.estimate_input_tokens(), len(reply.text) // 4 + 1
                counted = price.of(Reply("", "stop", *tokens, price_factor=reply.price_factor))
        self._cost = (self._cost or 0) + (counted or 0)
        return cost
