"""The waits of one run, and what they cost it: its deadline always, its time limit seldom."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import TypeVar

from msgspec import Struct

from worker.providers.calls import Cause, ProviderError
from worker.providers.gateway import Gateway
from worker.providers.upstream import Caller, Grant, Target
from worker.runtime import retries
from worker.runtime.budget import Budget, expired
from worker.runtime.retries import Patience
from worker.runtime.waiting import Superseded, Waiter, WaitsFor

T = TypeVar("T")
_BACK_EARLY = 1.0  # seconds before a Retry-After ends, to queue with a slot


async def in_time(budget: Budget, work: Awaitable[T], *, by_deadline_alone: bool = False) -> T:
    """Raises Stop."""
    now = time.monotonic()
    left = budget.expires_at - now if by_deadline_alone else budget.time_left(now)
    try:
        async with asyncio.timeout(None if left == math.inf else left):
            return await work
    except TimeoutError:
        raise expired() if by_deadline_alone else budget.out_of_time() from None


class Waits(Struct, eq=False):
    gateway: Gateway
    budget: Budget
    patience: Patience
    caller: Caller
    waiter: Waiter
    # Since the last reply. Time in an outage does not count toward `max_wait`.
    waited: float = 0.0
    turned_away_by: ProviderError | None = None

    def start_again_if_outdated(self, even_after_a_call: bool = False) -> None:
        """Raises Superseded, where that wastes nothing or only an edit can end the wait."""
        waiter, is_free = self.waiter, even_after_a_call or not self.caller.has_spent_a_call
        if waiter.has_waited and waiter.may_start_again and is_free and waiter.is_outdated():
            raise Superseded

    async def until(self, waits_for: WaitsFor, outcome: "asyncio.Future[T]") -> T:
        """Without its slot. Raises Stop and GivenUp."""
        while not outcome.done():
            await self.pause(waits_for, math.inf, outcome)
        return outcome.result()

    async def pause(
        self,
        waits_for: WaitsFor,
        seconds: float,
        outcome: "asyncio.Future[T] | None" = None,
        outlasts_drain: bool = False,
    ) -> None:
        if (left := self.budget.expires_at - time.monotonic()) <= 0:
            raise expired()
        await self.wait(self.waiter.until(waits_for, outcome, min(seconds, left), outlasts_drain))

    async def back_off(self, seconds: float, outlasts_drain: bool) -> None:
        """After a failed call that was not free. Raises GivenUp."""
        self.waiter.is_backing_off = True
        try:
            await self.gateway.pause(seconds, outlasts_drain=outlasts_drain)
        finally:
            self.waiter.is_backing_off = False

    def refused(self, target: Target, error: ProviderError, call_began: float) -> bool:
        """As `Waiter.refused`. The items of a request that has failed count toward no hold."""
        return not self.budget.called_off and self.waiter.refused(target, error, call_began)

    async def wait_out_hold(self) -> None:
        await self.wait(self.waiter.wait_out_hold(self.budget.expires_at - time.monotonic()))

    async def take_slot_again(self) -> None:
        if slot := self.waiter.left_slot:
            await self.wait(slot.take_again())

    async def excuse(self, work: Awaitable[T]) -> T:
        """For the store: the time that it takes is not the request's, whatever its patience."""
        began = time.monotonic()
        outcome = await work
        self.budget.extend(time.monotonic() - began)
        return outcome

    async def wait_out(self, cause: str, seconds: float, is_brief: bool) -> None:
        """For trouble with something other than a model. Raises Stop, Superseded and GivenUp."""
        if self.patience is Patience.NOTHING or not (is_brief or self.patience is Patience.OUTAGES):
            raise retries.provider_stop(retries.OUTAGE, cause)
        seconds = min(seconds, self.budget.expires_at - time.monotonic())
        await self.wait(self.waiter.sleep("outage", seconds + retries.TIMER_SLACK))
        if self.waiter.is_outdated():
            raise Superseded

    async def queue_for(self, work: Callable[[], Awaitable[T]]) -> T:
        """Queues for something other than a model, on the same terms. Raises Stop."""
        await self.take_slot_again()
        began, is_patient = time.monotonic(), self.patience is not Patience.NOTHING
        try:
            return await in_time(self.budget, work(), by_deadline_alone=is_patient)
        finally:
            self.count(began, in_outage=True)

    async def wait(self, wait: Awaitable[None]) -> None:
        began = time.monotonic()
        await wait
        self.count(began, in_outage=True)

    async def queue(self, first: Target) -> Grant | None:
        """None when it is time to check the limits and to look again."""
        budget, began, serving = self.budget, time.monotonic(), first.serving(self.caller)
        in_outage = serving is None
        impatient = self.patience is Patience.NOTHING
        longest = budget.time_left(began) if impatient else budget.expires_at - began
        if serving:
            circuit = serving.circuit
            if retries.is_too_long(pause := circuit.paused_until - began, self.patience, longest):
                raise retries.asked_to_wait(serving, pause, circuit.last_error)
            # A queue that moves is no reason to give up on a request that was never turned away.
            if not self.turned_away_by and circuit.last_success > began - self.waited:
                self.waited = 0
            longest = min(longest, self.rest_of_max_wait(serving))
            # An outage's Retry-After stops the calls whose failures would open the circuit.
            is_down = circuit.last_error and circuit.last_error.cause is not Cause.RATE_LIMIT
            if is_down and pause > 2 * _BACK_EARLY and self.patience is Patience.OUTAGES:
                in_outage, longest = True, min(longest, pause - _BACK_EARLY)
        elif self.patience is not Patience.OUTAGES:
            message = f"The provider {first} is down: {first.circuit.last_error}."
            raise retries.provider_stop("gate_closed" if impatient else retries.OUTAGE, message)
        with self.waiter.without_slot("outage") if in_outage else nullcontext():
            admitted = await self.gateway.enter(first, self.caller, max(longest, 0.001))
        self.count(began, in_outage=in_outage)
        return admitted

    def rest_of_max_wait(self, target: Target) -> float:
        """Raises Stop if none is left. It runs out only while the provider refuses calls."""
        max_wait = target.upstream.settings.max_wait
        error = self.turned_away_by or target.circuit.throttled_by(time.monotonic())
        if error and self.waited >= max_wait:
            raise retries.waited_too_long(target, max_wait, error)
        return max_wait - self.waited if error else max(max_wait, 1)

    def count(self, began: float, *, in_outage: bool) -> None:
        seconds = time.monotonic() - began
        if in_outage:
            self.turned_away_by = None  # the queue that forms afterwards is not a refusal
        else:
            self.waited += seconds
        if self.patience is not Patience.NOTHING:
            self.budget.extend(seconds)
