"""Gets one reply for a run: queue, call, and after a failure do as `retries.decide` says."""

import asyncio
import math
import random
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from typing import TypeVar

from msgspec import Struct

from worker.checks.issues import Issue
from worker.formats.durations import format_duration
from worker.providers.calls import Call, Cause, ProviderError, Reply, Turn
from worker.providers.circuit import FailureKind, Permit
from worker.providers.gateway import Gateway
from worker.providers.upstream import Caller, Grant, Target
from worker.runtime import retries
from worker.runtime.budget import Budget, expired
from worker.runtime.events import Event, ModelCalled
from worker.runtime.plan import CallFormat, Plan, Shown
from worker.runtime.result import Stop
from worker.runtime.retries import Patience
from worker.runtime.veil import Veil
from worker.runtime.waiting import Superseded, Waiter
from worker.runtime.withholding import content_withheld

T = TypeVar("T")
_NO_REPLY = Reply()
_BACK_EARLY = 1.0  # seconds before a Retry-After ends, to queue with a slot
# As a refusal of every request, this holds the intent, and its backlog stays in Kafka.
NO_LOGPROBS = (
    "the reply has no log-probabilities; set `samples: 3` in learn.confidence, "
    "with a temperature above 0"
)


def lacks_logprobs(reply: Reply) -> bool:
    is_answer = reply.finish == "stop" and bool(reply.text.strip()) and not reply.tool_calls
    return is_answer and not reply.logprobs


def _for_others(error: ProviderError) -> ProviderError:
    """Other requests' failures quote a circuit's last error, and it may quote this one's input."""
    if error.cause is not Cause.SERVER_ERROR and not content_withheld.get():
        return error
    status = re.match(r"HTTP \d{3}", error.detail)
    return ProviderError(error.cause, status[0] if status else "", error.retry_after)


async def in_time(budget: Budget, work: Awaitable[T], *, by_deadline_alone: bool = False) -> T:
    """Raises Stop."""
    now = time.monotonic()
    left = budget.expires_at - now if by_deadline_alone else budget.time_left(now)
    try:
        async with asyncio.timeout(None if left == math.inf else left):
            return await work
    except TimeoutError:
        raise expired() if by_deadline_alone else budget.out_of_time() from None


class ModelCalls(Struct, eq=False):
    """The model calls of one run."""

    _gateway: Gateway
    _plan: Plan
    _budget: Budget
    _patience: Patience
    _request_id: str
    _emit: Callable[[Event], None]
    _caller: Caller
    waiter: Waiter
    veil: Veil | None = None  # under `redact`
    issues: list[Issue] = []  # of failed calls that were not free
    used_fallback: bool = False
    _diverted: tuple[Target, Target, float] | None = None  # from which model to which, and when
    # Since the last reply. Time in an outage does not count toward `max_wait`.
    _waited: float = 0.0
    _turned_away_by: ProviderError | None = None
    _hung_probes: int = 0
    _failing_since: float = 0.0

    async def reply(
        self,
        chosen: Target,
        format_for: Callable[[Target], CallFormat],
        turns: tuple[Turn, ...],
        shown: Sequence[Shown] = (),
        takes_fallback: bool = True,
    ) -> tuple[Target, CallFormat, Reply]:
        """From `chosen`, or a fallback of it. Raises Stop, Superseded and GivenUp."""
        budget, caller, waiter = self._budget, self._caller, self.waiter
        if self.veil:
            turns, shown = await self.veil.cover(turns, shown)
        self._waited, self._turned_away_by, self._hung_probes = 0.0, None, 0
        caller.failures, caller.has_probed, caller.takes_fallback = 0, False, takes_fallback
        if chosen.upstream.tokens or chosen.fallbacks:
            caller.input_tokens = format_for(chosen).call(shown, turns, 0).estimate_input_tokens()
            caller.output_cap = budget.output_tokens
        while True:
            budget.check(now := time.monotonic())
            first = self._first_choice(chosen, now) if chosen.fallbacks else chosen
            if waiter.has_waited and self._may_start_again(first) and waiter.is_outdated():
                raise Superseded
            if waiter.is_held:
                await self._wait(waiter.wait_out_hold(budget.expires_at - now))
                continue
            if (slot := waiter.left_slot) and first.serving(caller):  # a probe needs none
                await self._wait(slot.take_again())
                continue
            admitted = self._gateway.enter_now(first, caller, now) or await self._queue(first)
            if admitted is None:
                continue
            target, permit = admitted
            try:
                call_format = format_for(target)
                call = call_format.call(shown, turns, budget.output_tokens)
                reply = await self._call(target, permit, call)
                if call.prefix.wants_logprobs and lacks_logprobs(reply):
                    budget.calls -= 1  # it is counted again, as a failed call
                    raise ProviderError(Cause.BAD_REQUEST, NO_LOGPROBS)
            except ProviderError as error:
                await self._after_failure(chosen, first, target, permit, error)
            except BaseException:
                self._gateway.abandoned(target, permit)
                raise
            else:
                caller.has_spent_a_call, waiter.answered_call_began = True, permit.began
                self.used_fallback |= target is not chosen
                self._gateway.succeeded(target, permit)
                return target, call_format, reply

    def _first_choice(self, chosen: Target, now: float) -> Target:
        """A fallback, where this request has diverted or its model has asked to be left alone."""
        if not self._caller.takes_fallback:
            return chosen
        circuit, error = chosen.circuit, chosen.circuit.last_error
        if self._diverted and self._diverted[0] is chosen:
            _, fallback, since = self._diverted
            if circuit.last_success <= since and not fallback.circuit.is_open:
                return fallback
        is_down = error is not None and error.cause is not Cause.RATE_LIMIT and not circuit.is_open
        if is_down and circuit.paused_until > now + retries.SECONDS_TO_DIVERT:
            return next((one for one in chosen.fallbacks if not one.circuit.is_open), chosen)
        return chosen

    def _may_start_again(self, first: Target) -> bool:
        """Where that wastes nothing, or where only an edit can end the wait."""
        error = first.circuit.last_error
        is_stuck = error is not None and error.cause is Cause.UNKNOWN_MODEL
        return self.waiter.may_start_again and (is_stuck or not self._caller.has_spent_a_call)

    async def wait_out(self, cause: str, seconds: float, is_brief: bool) -> None:
        """For trouble with something other than a model. Raises Stop, Superseded and GivenUp."""
        if self._patience is Patience.NOTHING or not (
            is_brief or self._patience is Patience.OUTAGES
        ):
            raise retries.provider_stop(retries.OUTAGE, cause)
        seconds = min(seconds, self._budget.expires_at - time.monotonic())
        await self._wait(self.waiter.sleep("outage", seconds + retries.TIMER_SLACK))
        if self.waiter.is_outdated():
            raise Superseded

    async def queue_for(self, work: Callable[[], Awaitable[T]]) -> T:
        """Queues for something other than a model, on the same terms. Raises Stop."""
        if slot := self.waiter.left_slot:
            await self._wait(slot.take_again())
        began, is_patient = time.monotonic(), self._patience is not Patience.NOTHING
        try:
            return await in_time(self._budget, work(), by_deadline_alone=is_patient)
        finally:
            self._count_wait(began, in_outage=True)

    async def _wait(self, wait: Awaitable[None]) -> None:
        began = time.monotonic()
        await wait
        self._count_wait(began, in_outage=True)

    async def _queue(self, first: Target) -> Grant | None:
        """None when it is time to check the limits and to look again."""
        budget, began, serving = self._budget, time.monotonic(), first.serving(self._caller)
        in_outage = serving is None
        impatient = self._patience is Patience.NOTHING
        longest = budget.time_left(began) if impatient else budget.expires_at - began
        if serving:
            circuit = serving.circuit
            if retries.is_too_long(pause := circuit.paused_until - began, self._patience, longest):
                raise retries.asked_to_wait(serving, pause, circuit.last_error)
            # A queue that moves is no reason to give up on a request that was never turned away.
            if not self._turned_away_by and circuit.last_success > began - self._waited:
                self._waited = 0
            longest = min(longest, self._rest_of_max_wait(serving))
            # An outage's Retry-After stops the calls whose failures would open the circuit.
            is_down = circuit.last_error and circuit.last_error.cause is not Cause.RATE_LIMIT
            if is_down and pause > 2 * _BACK_EARLY and self._patience is Patience.OUTAGES:
                in_outage, longest = True, min(longest, pause - _BACK_EARLY)
        elif self._patience is not Patience.OUTAGES:
            message = f"The provider {first} is down: {first.circuit.last_error}."
            raise retries.provider_stop("gate_closed" if impatient else retries.OUTAGE, message)
        with self.waiter.without_slot("outage") if in_outage else nullcontext():
            admitted = await self._gateway.enter(first, self._caller, max(longest, 0.001))
        self._count_wait(began, in_outage=in_outage)
        return admitted

    def _rest_of_max_wait(self, target: Target) -> float:
        """Raises Stop if none is left. It runs out only while the provider refuses calls."""
        max_wait = target.upstream.settings.max_wait
        error = self._turned_away_by or target.circuit.throttled_by(time.monotonic())
        if error and self._waited >= max_wait:
            raise retries.waited_too_long(target, max_wait, error)
        return max_wait - self._waited if error else max(max_wait, 1)

    def _count_wait(self, began: float, *, in_outage: bool) -> None:
        seconds = time.monotonic() - began
        if in_outage:
            self._turned_away_by = None  # the queue that forms afterwards is not a refusal
        else:
            self._waited += seconds
        if self._patience is not Patience.NOTHING:
            self._budget.extend(seconds)

    async def _call(self, target: Target, permit: Permit, call: Call) -> Reply:
        upstream, budget, began = target.upstream, self._budget, time.monotonic()
        allowed = budget.time_left(began)
        request_timeout = upstream.settings.timeout_for(call.prefix.params)
        if allowed <= 0:
            raise budget.out_of_time()
        if permit.is_probe and self._patience is Patience.OUTAGES:
            # A time limit that is simply too short must not keep a healthy model's circuit open.
            allowed = min(allowed * 2 ** min(self._hung_probes, 20), budget.expires_at - began)
        status, reply, cost = "cancelled", _NO_REPLY, None
        timer = self._gateway.deadlines.after(min(allowed + retries.TIMER_SLACK, request_timeout))
        try:
            with timer:
                reply = await upstream.provider.complete(call)
            status, cost = "ok", budget.charge(call, reply, target.price)
        except ProviderError as error:
            status = error.cause.value
            raise
        except TimeoutError:
            status = Cause.TIMEOUT.value
            by_budget = allowed < request_timeout and timer.has_expired
            raise self._timed_out(target, permit, by_budget, time.monotonic() - began) from None
        finally:
            called = ModelCalled(
                self._plan.ref,
                self._request_id,
                upstream.name,
                target.model,
                status,
                time.monotonic() - began,
                reply.input_tokens,
                reply.output_tokens,
                cost,
                reply.cache_read_tokens,
                reply.finish_reason,
            )
            self._emit(called)
        if upstream.tokens:
            upstream.settle_tokens(self._caller, reply)
        return reply

    def _timed_out(
        self, target: Target, permit: Permit, by_budget: bool, seconds: float
    ) -> Stop | ProviderError:
        """It is the provider's fault, unless the request's own deadline or limit cut it short."""
        budget, in_outage = self._budget, permit.is_probe or target.circuit.is_open
        self._hung_probes += in_outage
        waits_it_out = in_outage and self._patience is Patience.OUTAGES
        by_own_limit = budget.limits.timeout != self._plan.limits.timeout and not waits_it_out
        if by_budget and (by_own_limit or budget.expires_at <= time.monotonic()):
            budget.calls += not in_outage
            return budget.out_of_time()
        return ProviderError(Cause.TIMEOUT, f"no reply in {format_duration(round(seconds, 1))}")

    def _waits_despite(
        self, chosen: Target, target: Target, permit: Permit, error: ProviderError
    ) -> bool:
        """Whether a bad request waits: in a hold, or for the model that a fallback stood in for."""
        if error.blames_input and target is not chosen and self._patience is Patience.OUTAGES:
            self._caller.takes_fallback = False
            return True
        return self.waiter.refused(target, error, permit.began)

    async def _after_failure(
        self, chosen: Target, first: Target, target: Target, permit: Permit, error: ProviderError
    ) -> None:
        """Returns when the next call may be tried."""
        budget, caller, circuit = self._budget, self._caller, target.circuit
        target.upstream.settle_tokens(caller, error)
        kind = self._gateway.failed(target, permit, _for_others(error))
        if error.lacks_capacity and kind is FailureKind.TRANSIENT:
            kind = FailureKind.TURNED_AWAY  # although other calls have found room
        if kind is FailureKind.PERMANENT and self._waits_despite(chosen, target, permit, error):
            self._count_wait(permit.began, in_outage=True)
            return
        self._failing_since = self._failing_since if caller.failures else permit.began
        caller.failures += 1
        if is_free := retries.is_free(kind, self._patience):
            self._turned_away_by = error
            self._count_wait(permit.began, in_outage=circuit.met_outage(permit))
        else:
            budget.calls += 1
        now = time.monotonic()
        chain = chosen.chain(caller)
        later = chain[chain.index(target) + 1 :] if target in chain else []
        fallback = next((one for one in later if not one.circuit.is_open), None)
        if not fallback and error.cause is not Cause.RATE_LIMIT:
            self._diverted = None  # every model has failed it, so it starts from the first again
        situation = retries.Situation(
            target=str(target),
            patience=self._patience,
            kind=kind,
            failures=caller.failures,
            jitter=random.uniform(0.75, 1),
            waited=self._waited,
            max_wait=target.upstream.settings.max_wait,
            ends_at=now + budget.time_left(now),
            expires_at=budget.expires_at,
            limit_reached=budget.limit_reached(now),
            circuit_is_open=circuit.is_open,
            met_outage=circuit.met_outage(permit),
            fallback_serves=first.serving(caller) not in (None, target),
            is_alone=not circuit.in_flight and not target.has_queue,
            last_success=circuit.last_success,
            has_fallback=bool(fallback),
            failing_since=self._failing_since,
            calls_left=budget.calls_left,
        )
        step, issue = retries.decide(situation, error, now), retries.failure_issue(target, error)
        if not is_free and not (isinstance(step, Stop) and issue in step.issues):
            self.issues.append(issue)
        match step:
            case Stop():
                raise step
            case retries.Divert() if fallback:
                self._diverted = chosen, fallback, now
            case retries.Retry(seconds, outlasts_drain) if not circuit.is_open:
                caller.has_spent_a_call = True
                await self._gateway.pause(seconds, outlasts_drain=outlasts_drain)
            case retries.Wait(seconds) if not situation.met_outage:
                is_busy = error.cause is Cause.RATE_LIMIT
                with nullcontext() if is_busy else self.waiter.without_slot("outage"):
                    await self._gateway.pause(seconds)
                self._count_wait(now, in_outage=circuit.met_outage(permit))
                if self._turned_away_by:
                    self._rest_of_max_wait(target)
