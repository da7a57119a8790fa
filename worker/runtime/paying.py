"""One run's side of the budgets: what it asks of them, and what it does when they refuse."""

import datetime
import time

from msgspec import Struct

from worker.providers.calls import Call
from worker.providers.upstream import Target
from worker.runtime.budget import Budget as Limits
from worker.runtime.budget import guardrail
from worker.runtime.result import Stop
from worker.runtime.retries import OUTAGE, TIMER_SLACK, Patience, provider_stop
from worker.runtime.waiting import Waiter
from worker.spending.accounts import UNITS, Budget, Claim, Refusal, units
from worker.spending.drafts import Reservation
from worker.spending.ledger import Ledger
from worker.spending.worst_case import worst_case

_LONGEST_WAIT_OF_A_FILE = 60.0  # seconds, after which `batch` and `eval` stop as in an outage


class NoRoomError(Exception):
    def __init__(self, claim: Claim, refusal: Refusal) -> None:
        self.claim, self.refusal = claim, refusal


class Purse(Struct, eq=False):
    ledger: Ledger
    _budgets: tuple[Budget, ...]
    _tenant: str | None
    _limits: Limits
    _patience: Patience
    _waiter: Waiter
    _waited: float = 0.0  # since its last reservation

    def claim(self, target: Target, cost: float, seconds: float | None = None) -> Claim:
        """`seconds` is how long it stays open. Default: as long as an ordinary call may take."""
        timeout = target.upstream.settings.request_timeout
        seconds = seconds or min(timeout, self._limits.limits.timeout or timeout)
        return Claim(self._budgets, self._tenant, units(cost), seconds)

    def claim_for(
        self, target: Target, call: Call, factor: float = 1, seconds: float | None = None
    ) -> Claim:
        """Raises Stop where the request is too large for any period, though others are not."""
        assert target.price
        claim = self.claim(target, factor * worst_case(call, target.price), seconds)
        for budget in self._budgets:
            if claim.amount > budget.limit:
                bare = Call(call.prefix, (), call.output_tokens)
                if units(factor * worst_case(bare, target.price)) <= budget.limit:
                    raise _over_budget(_too_small(budget, claim))
        return claim

    async def reserve(self, claim: Claim) -> Reservation:
        """Raises NoRoomError. The time that the store takes is not the request's."""
        began = time.monotonic()
        outcome = await self.ledger.reserve(claim)
        self._limits.extend(time.monotonic() - began)
        if isinstance(outcome, Refusal):
            raise NoRoomError(claim, outcome)
        self._waited = 0
        return outcome

    async def wait_out(self, claim: Claim, refusal: Refusal) -> None:
        """Returns when it is worth asking again. Raises Stop and GivenUp."""
        limits, began = self._limits, time.monotonic()
        seconds = limits.expires_at - began
        if self._patience is Patience.NOTHING:
            seconds = limits.time_left(began)
        elif self._patience is Patience.RATE_LIMITS:
            seconds = min(seconds, _LONGEST_WAIT_OF_A_FILE - self._waited)
        if refusal.fails or (refusal.why == "spent" and self._patience is not Patience.OUTAGES):
            raise self._stop(claim, refusal)
        with self.ledger.waiting(claim, refusal, self._waiter.arrived_at) as has_room:
            await self._waiter.until("budget", has_room, seconds + TIMER_SLACK)
        self._waited += (waited := time.monotonic() - began)
        if self._patience is not Patience.NOTHING:
            limits.extend(waited)
        if waited >= seconds and began + waited < limits.expires_at:
            raise self._stop(claim, refusal)

    def _stop(self, claim: Claim, refusal: Refusal) -> Stop:
        cause = why_refused(claim, refusal, self.ledger)
        is_final = refusal.fails or (self._patience is Patience.NOTHING and refusal.why != "lost")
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
    when = "while other calls are open" if refusal.why == "busy" else f"until {end:%Y-%m-%d %H:%M} UTC"
    return f"{name} has no room for a call that could cost {claim.amount / UNITS:g}, {when}."
