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
_LAST_PROBE_AFTER = 8.0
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
        self._probing = False
        self._probe_at = 0.0
        self._probe_wait = _FIRST_PROBE_AFTER

    def ready_at(self, now: float) -> float:
        """When the next call may start; infinity while a probe is out."""
        if self.closed:
            return _NEVER if self._probing else max(self._probe_at, self.paused_until)
        return max(self.paused_until, self._rate.ready_at(now))

    def admit(self, request: Hashable, now: float) -> Ticket:
        self.in_flight += 1
        if self.closed:
            self._probing = True
        else:
            self._rate.on_sent(now)
        return Ticket(request, now, self.closed)

    def abandoned(self, ticket: Ticket) -> None:
        """The call ended in a way that says nothing about the provider."""
        self.in_flight -= 1
        if ticket.is_probe:
            self._probing = False

    def succeeded(self, ticket: Ticket, now: float) -> None:
        self.abandoned(ticket)
        self.last_success, self.last_error = now, None
        self._failing.clear()
        self.closed = False

    def failed(self, ticket: Ticket, error: ProviderError, now: float) -> Verdict:
        self.abandoned(ticket)
        if error.cause is Cause.BAD_REQUEST:
            return Verdict.FATAL
        self.last_error = error
        limited = error.cause is Cause.RATE_LIMIT
        alone = self.last_success <= ticket.began
        if error.retry_after and (limited or self.closed):
            self.paused_until = max(self.paused_until, now + error.retry_after)
        if self.closed:
            if ticket.is_probe:
                self._probe_wait = min(self._probe_wait * 2, _LAST_PROBE_AFTER)
                self._probe_at = max(now, ticket.began + self._probe_wait)
        elif limited:
            self._rate.on_refused(ticket.request, ticket.began, now)
        else:
            self._failing.add(ticket.request)
            if len(self._failing) >= FAILURES_TO_CLOSE:
                self.closed = True
                self._probe_wait = _FIRST_PROBE_AFTER
                self._probe_at = now + max(_FIRST_PROBE_AFTER, error.retry_after or 0)
        if limited or self.closed or (alone and error.cause in _AT_THE_DOOR):
            return Verdict.TURNED_AWAY
        return Verdict.SPENT
