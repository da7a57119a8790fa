"""Whether calls may go to one model of one provider, and what a failed call costs its request.

Decisions only: the caller brings the time and does the waiting.
"""

from collections.abc import Hashable
from enum import Enum, auto

import msgspec

from worker.providers.calls import Cause, ProviderError
from worker.providers.pacing import LearntRate

FAILURES_TO_CLOSE = 5
_FIRST_PROBE_AFTER = 0.5
_LAST_PROBE_AFTER = 5.0
_PROBE_OVERDUE_AFTER = 9.0
_NEVER = float("inf")
# With these, the provider did no work and charged nothing.
_AT_THE_DOOR = {
    Cause.UNAVAILABLE,
    Cause.NO_CONNECTION,
    Cause.BAD_KEY,
    Cause.NO_CREDIT,
    Cause.UNKNOWN_MODEL,
}


class Verdict(Enum):
    TURNED_AWAY = auto()  # costs the request nothing; it waits
    SPENT = auto()  # costs a model call, but no attempt
    FATAL = auto()  # the request's own fault: asking again would not help


class Ticket(msgspec.Struct, frozen=True, gc=False):
    request: Hashable
    began: float
    is_probe: bool


class Gate:
    def __init__(self) -> None:
        self.closed = False
        self.last_error: ProviderError | None = None
        self.last_success = -_NEVER
        self.in_flight = 0
        self.paused_until = 0.0  # by a Retry-After
        self._rate = LearntRate()
        self._failing: set[Hashable] = set()
        self._opened_at = -_NEVER
        self._slow_call = 0.0  # seconds: about the longest of the recent successes
        self._probe: Ticket | None = None
        self._probe_at = 0.0
        self._probe_wait = _FIRST_PROBE_AFTER

    def ready_at(self, now: float) -> float:
        """When the next call may start."""
        if not self.closed:
            return max(self.paused_until, self._rate.ready_at(now))
        if self._probe is None:
            return max(self.paused_until, self._probe_at)
        # A probe that hangs must not hide the provider's return for a whole request_timeout.
        # It is left running, because it may only be slow.
        overdue = self._probe.began + max(_PROBE_OVERDUE_AFTER, 2 * self._slow_call)
        return max(self.paused_until, overdue)

    def holding_back(self, now: float) -> ProviderError | None:
        """The error for which an open gate makes calls wait, if there is one."""
        error = self.last_error
        if error and (error.cause is Cause.RATE_LIMIT or self.paused_until > now):
            return error
        return None

    def is_leftover(self, ticket: Ticket) -> bool:
        """The call began before the latest outage ended, so its failure is no news."""
        return ticket.began < self._opened_at

    def admit(self, request: Hashable, now: float) -> Ticket:
        self.in_flight += 1
        ticket = Ticket(request, now, self.closed)
        if self.closed:
            self._probe = ticket
            self._probe_wait = min(self._probe_wait * 2, _LAST_PROBE_AFTER)
            self._probe_at = now + self._probe_wait
        else:
            self._rate.on_sent(now)
        return ticket

    def abandoned(self, ticket: Ticket) -> None:
        """The call ended in a way that says nothing about the provider."""
        self.in_flight -= 1
        if ticket is self._probe:
            self._probe = None

    def succeeded(self, ticket: Ticket, now: float) -> None:
        self.abandoned(ticket)
        self.last_success, self.last_error = now, None
        self._slow_call = max(now - ticket.began, self._slow_call * 0.9)
        self._failing.clear()
        if self.closed:
            self.closed, self._opened_at, self._probe = False, now, None

    def failed(self, ticket: Ticket, error: ProviderError, now: float) -> Verdict:
        if error.cause is Cause.BAD_REQUEST:
            if ticket is self._probe:
                self._probe_at = now  # it tested nothing, so the next need not wait
            self.abandoned(ticket)
            return Verdict.FATAL
        self.abandoned(ticket)
        if self.is_leftover(ticket) and not self.closed and not error.retry_after:
            return Verdict.TURNED_AWAY
        self.last_error = error
        limited = error.cause is Cause.RATE_LIMIT
        if not self.closed:
            if limited:
                self._rate.on_refused(ticket.request, ticket.began, now, bool(error.retry_after))
            else:
                self._count_failure(ticket.request, now)
        # What one request alone is told may be about its input, and holds back only that request.
        if error.retry_after and (limited or len(self._failing) > 1):
            self.paused_until = max(self.paused_until, now + error.retry_after)
        alone = self.last_success <= ticket.began
        if limited or self.closed or ticket.is_probe or (alone and error.cause in _AT_THE_DOOR):
            return Verdict.TURNED_AWAY
        return Verdict.SPENT

    def _count_failure(self, request: Hashable, now: float) -> None:
        self._failing.add(request)
        if len(self._failing) >= FAILURES_TO_CLOSE:
            self.closed = True
            self._probe_wait = _FIRST_PROBE_AFTER
            self._probe_at = now + _FIRST_PROBE_AFTER
