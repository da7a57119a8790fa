"""What one run has spent, and whether it may go on. Decisions only: the caller brings the time."""

import math
from asyncio import Future
from collections.abc import Callable
from functools import reduce

from worker.catalog.definition import Limits
from worker.checks.issues import Issue
from worker.formats.durations import format_duration
from worker.providers.calls import Call, Reply
from worker.providers.settings import Price
from worker.runtime.result import Failure, Reason, Stop, Usage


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
    """That of a step's run has an `outer` one, whose limits of calls and cost hold for it too."""

    outer: "Budget | None" = None
    inner: "tuple[Budget, ...]" = ()  # of the runs of steps that are under way
    is_hurried = False  # its `timeout` is the request's, and not the one that the intent has
    # Of an outer one:
    is_paid_for = False  # a step's run has ended that made a call
    on_call_off: tuple[Callable[[], None], ...] = ()
    next_end: "Future[Budget] | None" = None  # for whoever waits for an open call to end
    _called_off: Failure | None = None
    # Of a step's run:
    is_calling = False  # it has been allowed a call that is not counted yet
    is_in_job = False
    reserved = 0.0  # the most that its open call can cost
    outer_ends_at = math.inf  # by this run's clock, on which its own waits do not count

    def __init__(self, limits: Limits, now: float, deadline: float | None) -> None:
        self.attempts = limits.attempts or 0
        self.output_tokens = limits.output_tokens or 0
        self.calls = 0
        self.ends_at = now + (limits.timeout or math.inf)
        self.expires_at = math.inf if deadline is None else deadline
        self.wanted_until = math.inf  # a shared run has more time than its requests may have
        self.limits = limits
        self._timeout = limits.timeout  # as its author wrote it
        self._model_calls = limits.model_calls or math.inf
        self._input: int | None = 0
        self._output: int | None = 0
        self._cost: float | None = None
        self._cost_is_exact = True

    def join(self, outer: "Budget", seconds: float, now: float) -> None:
        """`seconds` are left of the outer `timeout`."""
        self.outer, outer.inner = outer, (*outer.inner, self)
        self._end_by(now + seconds)

    def keep_time_with(self, other: "Budget") -> None:
        """After waiting for its call, the time of which counts for the request."""
        if other.outer is self.outer:
            self._end_by(min(other.outer_ends_at, self.outer_ends_at))

    def _end_by(self, moment: float) -> None:
        assert self.outer
        self.outer_ends_at = moment
        if moment < self.ends_at:
            self.ends_at, self._timeout = moment, self.outer._timeout
            self.is_hurried = self.outer.is_hurried

    def part(self) -> None:
        outer = self.outer
        assert outer
        outer.inner = tuple(one for one in outer.inner if one is not self)
        outer.calls, outer._cost = outer.calls + self.calls, (outer._cost or 0) + (self._cost or 0)

    def call_off(self, failure: Failure) -> None:
        """Its steps have failed, so none of their runs starts another call."""
        self._called_off = failure
        for tell in self.on_call_off:
            tell()

    @property
    def called_off(self) -> Failure | None:
        return self._called_off or (self.outer.called_off if self.outer else None)

    def refuse_if_called_off(self) -> None:
        if failure := self.called_off:
            raise Stop(failure.reason, failure.summary)

    @property
    def around(self) -> "list[Budget]":
        return [self.outer, *self.outer.around] if self.outer else []

    @property
    def is_bound_by_outer(self) -> bool:
        limits = (outer.limits for outer in self.around)
        return any(one.model_calls or one.cost or one.timeout for one in limits)

    @property
    def waits_for_costs(self) -> bool:
        """Whether open calls of other runs may yet use up an outer cost limit."""
        return any(
            outer._spent() < limit <= outer._spent() + outer._reserved()
            for outer in self.around
            if (limit := outer.limits.cost)
        )

    def _taken(self) -> int:
        return self.calls + self.is_calling + sum(one._taken() for one in self.inner)

    def _spent(self) -> float:
        return round((self._cost or 0) + sum(one._spent() for one in self.inner), 12)

    def _reserved(self) -> float:
        return self.reserved + sum(one._reserved() for one in self.inner)

    @property
    def usage(self) -> Usage:
        cost = round(self._cost, 12) if self._cost is not None and self._cost_is_exact else None
        return Usage(self.calls, self._input, self._output, cost)

    @property
    def calls_left(self) -> float:
        return self._model_calls - self.calls

    def time_left(self, now: float) -> float:
        return min(self.ends_at, self.expires_at) - now

    def extend(self, seconds: float) -> None:
        """Waiting for a provider uses up the deadline, but not the time budget."""
        self.ends_at += seconds
        self.outer_ends_at += seconds

    def out_of_time(self) -> Stop:
        if self.expires_at <= self.ends_at:
            return expired()
        limit = format_duration(self._timeout or 0)
        return guardrail("timeout", "timeout", f"The time limit of {limit} (timeout) was reached.")

    def limit_reached(self, now: float) -> Stop | None:
        """Why no other call may start, if none may."""
        if self.time_left(now) <= 0:
            return self.out_of_time()
        budget: Budget | None = self
        while budget:
            if stop := budget._used_up(self.is_calling):
                return stop
            budget = budget.outer
        return None

    def _used_up(self, own_call: bool) -> Stop | None:
        if failure := self._called_off:
            return Stop(failure.reason, failure.summary)
        most, cost = self.limits.model_calls, self.limits.cost
        if most and (self._taken() - own_call if self.inner else self.calls) >= most:
            message = f"The limit of {most} model call{'s' * (most > 1)} (model_calls) was reached."
            return guardrail("model_calls_exhausted", "model_calls", message)
        if cost and (spent := self._spent()) >= cost:
            message = f"The cost limit of {cost:g} was reached: {spent:g} spent."
            return guardrail("cost_exhausted", "cost", message)
        return None

    def check(self, now: float) -> None:
        if stop := self.limit_reached(now):
            raise stop

    def check_room_for(self, items: int) -> None:
        """Of an outer one. Raises Stop, so that no item is paid for unless all can be."""
        for budget in (self, *self.around) if items > 1 else ():
            if (most := budget.limits.model_calls) and budget._taken() + items > most:
                message = f"Its {items:,} items would pass the limit of {most:,} (model_calls)."
                raise guardrail("model_calls_exhausted", "model_calls", message)

    def claim_call(self, now: float) -> None:
        """As `check`. The call counts for runs beside this one from now on."""
        self.check(now)
        self.is_calling = True

    def charge(self, call: Call, reply: Reply, price: Price | None) -> float | None:
        """Counts a call that was answered, and returns its cost where that is known."""
        self.calls, self.is_calling, self.reserved = self.calls + 1, False, 0.0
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
