"""One reply by ordinary calls: queue, call, and after a failure do as `retries.decide` says."""

import random
import re
import time
from contextlib import nullcontext

from msgspec import Struct

from worker.formats.durations import format_duration
from worker.providers.calls import Call, Cause, ProviderError, Reply
from worker.providers.circuit import FailureKind, Permit
from worker.providers.upstream import Target
from worker.runtime import retries
from worker.runtime.asking import Answered, Asking
from worker.runtime.billing import Bill
from worker.runtime.paying import NoRoomError
from worker.runtime.result import Stop
from worker.runtime.retries import Patience
from worker.runtime.waits import Waits
from worker.runtime.withholding import content_withheld
from worker.spending.page import Page

_NOT_SENT = ProviderError(Cause.NO_CONNECTION)


def _for_others(error: ProviderError) -> ProviderError:
    """Other requests' failures quote a circuit's last error, and it may quote this one's input."""
    if error.cause is not Cause.SERVER_ERROR and not content_withheld.get():
        return error
    status = re.match(r"HTTP \d{3}", error.detail)
    return ProviderError(error.cause, status[0] if status else "", error.retry_after)


class MayBeAnothersError(Exception):
    """No call was made, since another worker may have taken the record over."""


class LiveCalls(Struct, eq=False):
    """The ordinary calls of one run."""

    _waits: Waits
    _bill: Bill
    page: Page | None = None  # set where the journal keeps its replies
    _diverted: tuple[Target, Target, float] | None = None  # from which model to which, and when
    _hung_probes: int = 0
    _failing_since: float = 0.0

    async def reply(self, chosen: Target, asking: Asking) -> Answered:
        """From `chosen`, or a fallback of it. Raises Stop, Superseded and GivenUp."""
        waits, purse = self._waits, self._bill.purse
        gateway, budget, caller, waiter = waits.gateway, waits.budget, waits.caller, waits.waiter
        waits.waited, waits.turned_away_by, self._hung_probes = 0.0, None, 0
        caller.failures, caller.has_probed = 0, False
        if chosen.upstream.tokens or chosen.fallbacks:
            caller.input_tokens = asking.of(chosen)[1].estimate_input_tokens()
            caller.output_cap = budget.output_tokens
        while True:
            budget.claim_call(now := time.monotonic())
            first = self._first_choice(chosen, now) if chosen.fallbacks else chosen
            if waiter.has_waited:
                error = first.circuit.last_error
                waits.start_again_if_outdated(bool(error and error.cause is Cause.UNKNOWN_MODEL))
            if waiter.is_held:
                await waits.wait_out_hold()
                continue
            if purse and await purse.waits_for(first.serving(caller) or first, asking):
                continue
            if waiter.left_slot and first.serving(caller):  # a probe needs none
                await waits.take_slot_again()
                continue
            admitted = gateway.enter_now(first, caller, now) or await waits.queue(first)
            if admitted is None:
                continue
            target, permit = admitted
            try:
                call_format, call = asking.of(target)
                reply = await self._call(target, permit, call)
            except ProviderError as error:
                await self._after_failure(chosen, first, target, permit, error)
            except NoRoomError as refused:
                target.upstream.settle_tokens(caller, _NOT_SENT)
                gateway.abandoned(target, permit)
                assert purse
                await purse.wait_out(refused.claim, refused.refusal)
            except BaseException:
                gateway.abandoned(target, permit)
                raise
            else:
                waiter.answered_call_began = permit.began
                gateway.succeeded(target, permit)
                return Answered(target, call_format, call, reply)

    def _first_choice(self, chosen: Target, now: float) -> Target:
        """A fallback, where this request has diverted or its model has asked to be left alone."""
        if not self._waits.caller.takes_fallback:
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

    async def _call(self, target: Target, permit: Permit, call: Call) -> Reply:
        """Raises ProviderError, NoRoomError and Stop."""
        waits, bill, upstream = self._waits, self._bill, target.upstream
        budget, purse = waits.budget, bill.purse
        budget.refuse_if_called_off()  # while it queued
        reservation = await purse.reserve(purse.claim_for(target, call)) if purse else None
        allowed = budget.time_left(began := time.monotonic())
        request_timeout = upstream.settings.timeout_for(call.prefix.params)
        if allowed <= 0:
            bill.settle(reservation, 0)
            raise budget.out_of_time()
        if self.page and not self.page.is_own():
            bill.settle(reservation, 0)
            raise MayBeAnothersError
        if permit.is_probe and waits.patience is Patience.OUTAGES:
            # A time limit that is simply too short must not keep a healthy model's circuit open.
            allowed = min(allowed * 2 ** min(self._hung_probes, 20), budget.expires_at - began)
        timer = waits.gateway.deadlines.after(min(allowed + retries.TIMER_SLACK, request_timeout))
        try:
            with timer:
                reply = await upstream.provider.complete(call)
        except ProviderError as error:
            bill.failed(target, error, began, reservation)
            raise
        except TimeoutError:
            bill.failed(target, ProviderError(Cause.TIMEOUT), began, reservation)
            by_budget = allowed < request_timeout and timer.has_expired
            raise self._timed_out(target, permit, by_budget, time.monotonic() - began) from None
        except BaseException:
            bill.failed(target, None, began, reservation)
            raise
        bill.answered(target, call, reply, began, reservation)
        if upstream.tokens:
            upstream.settle_tokens(waits.caller, reply)
        return reply

    def _timed_out(
        self, target: Target, permit: Permit, by_budget: bool, seconds: float
    ) -> Stop | ProviderError:
        """It is the provider's fault, unless the request's own deadline or limit cut it short."""
        budget, in_outage = self._waits.budget, permit.is_probe or target.circuit.is_open
        self._hung_probes += in_outage
        waits_it_out = in_outage and self._waits.patience is Patience.OUTAGES
        by_own_limit = budget.is_hurried and not waits_it_out
        if by_budget and (by_own_limit or budget.expires_at <= time.monotonic()):
            budget.calls += not in_outage
            return budget.out_of_time()
        return ProviderError(Cause.TIMEOUT, f"no reply in {format_duration(round(seconds, 1))}")

    def _waits_despite(
        self, chosen: Target, target: Target, permit: Permit, error: ProviderError
    ) -> bool:
        """Whether a bad request waits: in a hold, or for the model that a fallback stood in for."""
        if error.blames_input and target is not chosen and self._waits.patience is Patience.OUTAGES:
            self._waits.caller.takes_fallback = False
            return True
        return self._waits.refused(target, error, permit.began)

    async def _after_failure(
        self, chosen: Target, first: Target, target: Target, permit: Permit, error: ProviderError
    ) -> None:
        """Returns when the next call may be tried."""
        waits, circuit = self._waits, target.circuit
        budget, caller = waits.budget, waits.caller
        target.upstream.settle_tokens(caller, error)
        kind = waits.gateway.failed(target, permit, _for_others(error))
        if error.lacks_capacity and kind is FailureKind.TRANSIENT:
            kind = FailureKind.TURNED_AWAY  # although other calls have found room
        if kind is FailureKind.PERMANENT and self._waits_despite(chosen, target, permit, error):
            waits.count(permit.began, in_outage=True)
            return
        self._failing_since = self._failing_since if caller.failures else permit.began
        caller.failures += 1
        if is_free := retries.is_free(kind, waits.patience):
            waits.turned_away_by = error
            waits.count(permit.began, in_outage=circuit.met_outage(permit))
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
            patience=waits.patience,
            kind=kind,
            failures=caller.failures,
            jitter=random.uniform(0.75, 1),
            waited=waits.waited,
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
            wanted_until=budget.wanted_until,
        )
        step, issue = retries.decide(situation, error, now), retries.failure_issue(target, error)
        if not is_free and not (isinstance(step, Stop) and issue in step.issues):
            self._bill.issues.append(issue)
        match step:
            case Stop():
                raise step
            case retries.Divert() if fallback:
                self._diverted = chosen, fallback, now
            case retries.Retry(seconds, outlasts_drain) if not circuit.is_open:
                caller.has_spent_a_call = True
                await waits.back_off(seconds, outlasts_drain)
            case retries.Wait(seconds) if not situation.met_outage:
                is_busy = error.cause is Cause.RATE_LIMIT
                with nullcontext() if is_busy else waits.waiter.without_slot("outage"):
                    await waits.gateway.pause(seconds)
                waits.count(now, in_outage=circuit.met_outage(permit))
                if waits.turned_away_by:
                    waits.rest_of_max_wait(target)
