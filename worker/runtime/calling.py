"""Gets one reply for a run: through the gate, past provider errors, inside the budget."""

import asyncio
import random
import time
from collections.abc import Callable
from enum import Enum, auto

from worker.checks.issues import Issue
from worker.formats.durations import format_duration
from worker.providers.calls import Call, Cause, ProviderError, Reply, Turn
from worker.providers.gate import Ticket, Verdict
from worker.providers.gateway import Caller, Gateway, Target
from worker.runtime.budget import Budget
from worker.runtime.events import Event, ModelCalled
from worker.runtime.plan import Form, Plan
from worker.runtime.result import Stop

_NEEDS_A_PERSON = {Cause.BAD_KEY, Cause.NO_CREDIT, Cause.UNKNOWN_MODEL}
_LONGEST_IMPATIENT_PAUSE = 60.0
_TIMER_SLACK = 0.002  # uvloop rounds to milliseconds, so a timer may fire just before its time
_FIRST_BACKOFF, _LAST_BACKOFF = 0.25, 8.0


class Patience(Enum):
    """What a request waits out when a provider turns it away."""

    NOTHING = auto()  # somebody is waiting for it: such calls count as model calls
    RATE_LIMITS = auto()  # batch work: an outage ends it, with the issue code `outage`
    OUTAGES = auto()  # the backlog is safe in Kafka


def _provider_stop(code: str, message: str) -> Stop:
    return Stop("provider_error", message, Issue(source="provider", code=code, message=message))


def _failed(target: Target, error: ProviderError) -> str:
    return f"The provider {target} failed: {error}."


class Calling:
    """`timeout_is_own`: the time limit is the intent's, so reaching it in a call is a hang."""

    def __init__(
        self,
        gateway: Gateway,
        plan: Plan,
        budget: Budget,
        patience: Patience,
        request_id: str,
        emit: Callable[[Event], None],
        timeout_is_own: bool,
    ) -> None:
        self.issues: list[Issue] = []  # of calls that were spent on an error
        self._gateway = gateway
        self._plan = plan
        self._budget = budget
        self._patience = patience
        self._request_id = request_id
        self._emit = emit
        self._timeout_is_own = timeout_is_own
        self._caller = Caller(plan.definition.priority)
        self._waited = 0.0  # at an open gate, since the last reply
        self._error: ProviderError | None = None  # what turned it away at an open gate
        self._hangs = 0  # calls that timed out at a closed gate

    async def reply(
        self, first: Target, form_for: Callable[[Target], Form], turns: tuple[Turn, ...]
    ) -> tuple[Target, Form, Reply]:
        """Raises Stop."""
        budget, caller = self._budget, self._caller
        self._waited, self._error, self._hangs = 0.0, None, 0
        caller.failures, caller.has_probed = 0, False
        while True:
            now = time.monotonic()
            budget.check(now)
            if first.lane.tokens or first.fallbacks:
                estimate = Call(form_for(first).prefix, turns, 0).estimate_input_tokens()
                caller.tokens = estimate + min(budget.output_tokens, estimate // 4)
            admitted = self._gateway.enter_now(first, caller, now) or await self._queue(first)
            if admitted is None:
                continue
            target, ticket = admitted
            try:
                form = form_for(target)
                reply = await self._call(
                    target, ticket, Call(form.prefix, turns, budget.output_tokens)
                )
            except ProviderError as error:
                await self._recover(first, target, ticket, error)
            except BaseException:
                self._gateway.abandoned(target, ticket)
                raise
            else:
                caller.has_paid = True
                self._gateway.succeeded(target, ticket)
                return target, form, reply

    async def _queue(self, first: Target) -> tuple[Target, Ticket] | None:
        budget, began = self._budget, time.monotonic()
        serving = first.serving()
        impatient = self._patience is Patience.NOTHING
        if serving is None and self._patience is not Patience.OUTAGES:
            code = "gate_closed" if impatient else "outage"
            raise _provider_stop(code, f"The provider {first} is down: {first.gate.last_error}.")
        longest = budget.time_left(began) if impatient else budget.expires_at - began
        if serving is None:
            self._error = None  # the line that forms after an outage is not a refusal
        else:
            pause = serving.gate.paused_until - began
            if impatient and pause > min(longest, _LONGEST_IMPATIENT_PAUSE):
                raise self._asked_to_wait(serving, pause)
            # A line that moves is no reason to give up on a request that was never turned away.
            if not self._error and serving.gate.last_success > began - self._waited:
                self._waited = 0
            longest = min(longest, self._patience_left(serving))
        admitted = await self._gateway.enter(first, self._caller, max(longest, 0.001))
        self._count_wait(began, serving is not None)
        return admitted

    def _patience_left(self, target: Target) -> float:
        max_wait = target.lane.settings.max_wait
        error = self._error or target.gate.holding_back(time.monotonic())
        if error and self._waited >= max_wait:
            waited = f"{format_duration(max_wait)} (max_wait)"
            message = f"The provider {target} turned the request away for {waited}: {error}."
            raise _provider_stop(error.cause.value, message)
        return max_wait - self._waited if error else max(max_wait, 1)

    def _count_wait(self, began: float, at_open_gate: bool) -> None:
        seconds = time.monotonic() - began
        self._waited += seconds * at_open_gate
        if self._patience is not Patience.NOTHING:
            self._budget.excuse(seconds)

    def _asked_to_wait(self, target: Target, seconds: float) -> Stop:
        error = target.gate.last_error
        message = f"The provider {target} asks for a wait of {seconds:.0f}s: {error}."
        return _provider_stop(error.cause.value if error else "rate_limit", message)

    async def _call(self, target: Target, ticket: Ticket, call: Call) -> Reply:
        lane, budget, began = target.lane, self._budget, time.monotonic()
        allowed = budget.time_left(began)
        if allowed <= 0:
            raise budget.out_of_time()
        waits_out = self._patience is Patience.OUTAGES
        if ticket.is_probe and waits_out:
            # A time limit that is simply too short must not keep a healthy provider's gate closed.
            allowed = min(allowed * 2 ** min(self._hangs, 20), budget.expires_at - began)
        timer = asyncio.timeout(min(allowed + _TIMER_SLACK, lane.settings.request_timeout))
        status, reply, cost = "cancelled", Reply(), None
        try:
            async with timer:
                reply = await lane.provider.complete(call)
            status, cost = "ok", budget.charge(call, reply, target.price)
        except ProviderError as error:
            status = error.cause.value
            raise
        except TimeoutError:
            status = Cause.TIMEOUT.value
            cut_by_budget = allowed < lane.settings.request_timeout and timer.expired()
            in_outage = ticket.is_probe or target.gate.closed
            self._hangs += in_outage
            tightened = not self._timeout_is_own and not (in_outage and waits_out)
            if cut_by_budget and (tightened or budget.expires_at <= time.monotonic()):
                budget.calls += not in_outage  # it says nothing about the provider
                raise budget.out_of_time() from None
            waited = format_duration(round(time.monotonic() - began, 1))
            raise ProviderError(Cause.TIMEOUT, f"no reply in {waited}") from None
        finally:
            self._emit(
                ModelCalled(
                    self._plan.ref,
                    self._request_id,
                    lane.name,
                    target.model,
                    status,
                    time.monotonic() - began,
                    reply.input_tokens,
                    reply.output_tokens,
                    cost,
                    reply.cache_read_tokens,
                )
            )
        if lane.tokens and reply.input_tokens is not None:
            lane.tokens.correct(
                reply.input_tokens + (reply.output_tokens or 0) - self._caller.tokens
            )
        return reply

    async def _recover(
        self, first: Target, target: Target, ticket: Ticket, error: ProviderError
    ) -> None:
        """Returns when the next call may be tried. Raises Stop."""
        caller, now = self._caller, time.monotonic()
        if target.lane.tokens and error.cause is not Cause.TIMEOUT:
            target.lane.tokens.correct(-caller.tokens)
        verdict = self._gateway.failed(target, ticket, error, now)
        caller.failures += 1
        backoff = min(_FIRST_BACKOFF * 2 ** min(caller.failures - 1, 10), _LAST_BACKOFF)
        backoff *= random.uniform(0.75, 1)
        if error.retry_after:
            backoff = max(backoff, error.retry_after + _TIMER_SLACK)
        if verdict is Verdict.TURNED_AWAY and self._patience is not Patience.NOTHING:
            await self._wait_out(target, ticket, error, backoff)
            return
        self._budget.calls += 1
        diverted = first.serving() not in (None, target)
        needs_a_person = error.cause in _NEEDS_A_PERSON and verdict is Verdict.TURNED_AWAY
        if verdict is Verdict.FATAL or (needs_a_person and not diverted):
            raise _provider_stop(error.cause.value, _failed(target, error))
        await self._back_off(target, error, backoff)

    async def _wait_out(
        self, target: Target, ticket: Ticket, error: ProviderError, backoff: float
    ) -> None:
        """After a call that was turned away, and so cost the request nothing."""
        gate, now = target.gate, time.monotonic()
        in_outage = gate.closed or gate.is_leftover(ticket)
        self._count_wait(ticket.began, not in_outage)
        if in_outage:
            self._error = None
            return  # from here on the gate sets the pace
        self._error = error
        if self._is_all_that_is_left(target, error):
            raise _provider_stop("outage", _failed(target, error))
        longest = min(self._patience_left(target), self._budget.expires_at - now)
        await self._gateway.pause(min(backoff, longest + _TIMER_SLACK))
        if gate.closed or gate.is_leftover(ticket):
            self._error = None
            self._count_wait(now, False)
        else:
            self._count_wait(now, True)
            self._patience_left(target)

    async def _back_off(self, target: Target, error: ProviderError, backoff: float) -> None:
        """After a failed call that counted as a model call."""
        budget, now = self._budget, time.monotonic()
        message = _failed(target, error)
        self.issues.append(Issue(source="provider", code=error.cause.value, message=message))
        budget.check(now)
        if target.gate.closed:
            return
        left = budget.time_left(now)
        too_long = (error.retry_after or 0) > min(left, _LONGEST_IMPATIENT_PAUSE)
        if too_long and self._patience is Patience.NOTHING:
            raise self._asked_to_wait(target, backoff)
        # It is not waiting at a gate, so a shutdown lets it finish, unless the pause is a long one.
        self._caller.has_paid = True
        sleep = asyncio.sleep if backoff <= _LAST_BACKOFF else self._gateway.pause
        await sleep(min(backoff, left + _TIMER_SLACK))

    def _is_all_that_is_left(self, target: Target, error: ProviderError) -> bool:
        """Too few requests remain to close the gate, and none of them gets through."""
        return (
            self._patience is Patience.RATE_LIMITS
            and error.cause is not Cause.RATE_LIMIT
            and self._caller.failures >= 4
            and not target.gate.in_flight
            and not self._gateway.is_queueing(target)
            and target.gate.last_success < time.monotonic() - min(self._waited / 2, _LAST_BACKOFF)
        )
