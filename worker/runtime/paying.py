"""One run's side of the budgets: what it asks of them, and what it does when they refuse."""

import datetime
import time
from math import inf

from msgspec import Struct

from worker.providers.calls import Call
from worker.providers.upstream import Target
from worker.runtime.asking import Asking
from worker.runtime.budget import expired, guardrail
from worker.runtime.result import Stop, refusal
from worker.runtime.retries import LONGEST_IMPATIENT_PAUSE, OUTAGE, Patience, provider_stop
from worker.runtime.waits import Waits
from worker.spending.accounts import UNITS, Budget, Claim, Refusal, units
from worker.spending.drafts import Reservation
from worker.spending.ledger import Ledger
from worker.spending.worst_case import worst_case


class NoRoomError(Exception):
    def __init__(self, claim: Claim, refusal: Refusal) -> None:
        self.claim, self.refusal = claim, refusal


class Purse(Struct, eq=False):
    ledger: Ledger
    _budgets: tuple[Budget, ...]
    _tenant: str | None
    _waits: Waits
    _waited: float = 0.0  # since its last reservation

    def claim(self, cost: float, seconds: float) -> Claim:
        return Claim(self._budgets, self._tenant, units(cost), seconds)

    def claim_for(
        self, target: Target, call: Call, factor: float = 1, seconds: float | None = None
    ) -> Claim:
        """Raises Stop where the request is too large for any period, though others are not.

        By default it stays open for as long as an ordinary call may take.
        """
        if not target.price:  # a catalog of the user's own may hold anything
            raise refusal("internal_error", f"A budget needs a price for {target}.")
        timeout = target.upstream.settings.timeout_for(call.prefix.params)
        seconds = seconds or min(timeout, self._waits.budget.limits.timeout or timeout)
        claim = self.claim(factor * worst_case(call, target.price), seconds)
        for budget in self._budgets:
            if claim.amount > budget.limit:
                bare = Call(call.prefix, (), call.output_tokens)
                if units(factor * worst_case(bare, target.price)) <= budget.limit:
                    raise _over_budget(_too_small(budget, claim))
        return claim

    async def waits_for(self, target: Target, asking: Asking) -> bool:
        """Waits once if the call is known to find no room, so that it takes none of a rate."""
        claim = self.claim_for(target, asking.of(target)[1])
        if refused := self.ledger.refusal(claim):
            await self.wait_out(claim, refused)
        return refused is not None

    async def reserve_when_there_is_room(self, claim: Claim) -> Reservation:
        while True:
            try:
                return await self.reserve(claim)
            except NoRoomError as refused:
                await self.wait_out(claim, refused.refusal)
            if self._waits.budget.time_left(time.monotonic()) <= 0:
                raise self._waits.budget.out_of_time()
            self._waits.start_again_if_outdated()

    async def reserve(self, claim: Claim) -> Reservation:
        """Raises NoRoomError."""
        outcome = await self._waits.excuse(self.ledger.reserve(claim))
        if isinstance(outcome, Refusal):
            raise NoRoomError(claim, outcome)
        self._waited = 0
        return outcome

    async def wait_out(self, claim: Claim, refusal: Refusal) -> None:
        """Returns when it is worth asking again. Raises Stop and GivenUp."""
        waits, began = self._waits, time.monotonic()
        limits, patience, waiter = waits.budget, waits.patience, waits.waiter
        if (seconds := limits.expires_at - began) <= 0:
            raise expired()
        longest = inf if patience is Patience.OUTAGES else LONGEST_IMPATIENT_PAUSE - self._waited
        if patience is Patience.NOTHING:
            longest = min(longest, limits.ends_at - began)
        if refusal.fails or (refusal.why == "spent" and patience is not Patience.OUTAGES):
            raise self._stop(claim, refusal)
        with self.ledger.waiting(claim, refusal, waiter.arrived_at) as has_room:
            await waits.wait(waiter.until("budget", has_room, min(seconds, longest), False))
        self._waited += (waited := time.monotonic() - began)
        if waited >= longest:
            raise self._stop(claim, refusal)

    def _stop(self, claim: Claim, refusal: Refusal) -> Stop:
        cause = why_refused(claim, refusal, self.ledger)
        is_final = refusal.fails or (
            self._waits.patience is Patience.NOTHING and refusal.why != "lost"
        )
        if refusal.account and is_final:
            return _over_budget(cause)
        return provider_stop(OUTAGE, cause)


def _over_budget(cause: str) -> Stop:
    return guardrail("over_budget", "budget", cause)


def _too_small(budget: Budget, claim: Claim) -> str:
    return (
        f"A call could cost {claim.amount / UNITS:g}, which is more than the whole budget "
        f"'{budget.name}' of {budget.settings.cost:g}."
    )


def why_refused(claim: Claim, refusal: Refusal, ledger: Ledger) -> str:
    if not (account := refusal.account):
        return f"The store that holds the budgets is away: {ledger.store.trouble or 'no answer'}."
    budget = account.budget
    if claim.amount > budget.limit:
        return _too_small(budget, claim)
    end = datetime.datetime.fromtimestamp(account.period.end, datetime.UTC)
    name = f"The budget '{budget.name}' of {budget.settings.cost:g} per {budget.settings.per}"
    name += " for each tenant" * bool(budget.settings.each)
    if refusal.why == "lost":
        return f"{name} is closed until {end:%Y-%m-%d %H:%M} UTC: the store lost what was spent."
    when = (
        "while other calls are open" if refusal.why == "busy" else f"until {end:%Y-%m-%d %H:%M} UTC"
    )
    return f"{name} has no room for a call that could cost {claim.amount / UNITS:g}, {when}."
