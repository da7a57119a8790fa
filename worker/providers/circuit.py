"""The circuit breaker of one model of one provider. No I/O: the caller brings the time.

While the circuit is open the model counts as down, and only probes go out. Log events and the
issue code `gate_closed` call an open circuit a closed gate.
"""

from collections.abc import Hashable
from enum import Enum, auto
from math import inf

import msgspec

from worker.providers.calls import Cause, ProviderError
from worker.providers.pacing.learnt import LearntRate

FAILURES_TO_OPEN = 5  # of different requests, so that one bad input cannot open it
_FIRST_PROBE_AFTER = 0.5
_LAST_PROBE_AFTER = 5.0
_PROBE_OVERDUE_AFTER = 9.0
# With these, the provider did not start on the request.
_NOT_SERVED = {
    Cause.UNAVAILABLE,
    Cause.NO_CONNECTION,
    Cause.BAD_KEY,
    Cause.NO_CREDIT,
    Cause.UNKNOWN_MODEL,
}


class FailureKind(Enum):
    TURNED_AWAY = auto()  # the provider is busy or down, whatever the request
    TRANSIENT = auto()  # this call failed while others succeed; the next may work
    PERMANENT = auto()  # the request's own fault: asking again would not help


class Permit(msgspec.Struct, frozen=True, gc=False):
    """For one call. It is handed back to `succeeded`, `failed` or `abandoned`."""

    request: Hashable
    began: float
    is_probe: bool


class Circuit:
    def __init__(self) -> None:
        self.is_open = False
        self.last_error: ProviderError | None = None
        self.last_success = -inf
        self.in_flight = 0
        self.paused_until = 0.0  # by a Retry-After
        self.learnt = LearntRate()
        self._failing: set[Hashable] = set()  # requests, since the last success
        self._recovered_at = -inf
        self._slow_call = 0.0  # seconds: about the longest of the recent successes
        self._probe: Permit | None = None
        self._probe_at = 0.0
        self._probe_wait = _FIRST_PROBE_AFTER

    def ready_at(self, now: float) -> float:
        """When the next call may start."""
        if not self.is_open:
            return max(self.paused_until, self.learnt.ready_at(now))
        if self._probe is None:
            return max(self.paused_until, self._probe_at)
        # A probe that hangs must not hide the provider's return for a whole request_timeout.
        # It is left running, because it may only be slow.
        overdue = self._probe.began + max(_PROBE_OVERDUE_AFTER, 2 * self._slow_call)
        return max(self.paused_until, overdue)

    def throttled_by(self, now: float) -> ProviderError | None:
        """The rate limit or Retry-After for which calls wait although the model is up."""
        error = self.last_error
        if error and (error.cause is Cause.RATE_LIMIT or self.paused_until > now):
            return error
        return None

    def met_outage(self, permit: Permit) -> bool:
        """Whether the circuit is open, or has been at some time since the call began."""
        return self.is_open or permit.began < self._recovered_at

    def admit(self, request: Hashable, now: float) -> Permit:
        self.in_flight += 1
        permit = Permit(request, now, self.is_open)
        if self.is_open:
            self._probe = permit
            self._probe_wait = min(self._probe_wait * 2, _LAST_PROBE_AFTER)
            self._probe_at = now + self._probe_wait
        else:
            self.learnt.on_sent(now)
        return permit

    def abandoned(self, permit: Permit) -> None:
        """The call ended in a way that says nothing about the provider."""
        self.in_flight -= 1
        if permit is self._probe:
            self._probe = None

    def succeeded(self, permit: Permit, now: float) -> None:
        self.abandoned(permit)
        self.last_success, self.last_error = now, None
        self._slow_call = max(now - permit.began, self._slow_call * 0.9)
        self._failing.clear()
        if self.is_open:
            self.is_open, self._recovered_at, self._probe = False, now, None

    def failed(self, permit: Permit, error: ProviderError, now: float) -> FailureKind:
        if error.cause is Cause.BAD_REQUEST:
            if permit is self._probe:
                self._probe_at = now  # it tested nothing, so the next need not wait
            self.abandoned(permit)
            return FailureKind.PERMANENT
        self.abandoned(permit)
        if self.met_outage(permit) and not self.is_open and not error.retry_after:
            return FailureKind.TURNED_AWAY  # a late failure from an outage that is over
        self.last_error = error
        limited = error.cause is Cause.RATE_LIMIT
        if not self.is_open:
            if limited:
                self.learnt.on_refused(permit.request, permit.began, now, bool(error.retry_after))
            else:
                self._count_failure(permit.request, now)
        # What one request alone is told may be about its input, and holds back only that request.
        if error.retry_after and (limited or len(self._failing) > 1):
            self.paused_until = max(self.paused_until, now + error.retry_after)
        seems_down = error.cause in _NOT_SERVED and self.last_success <= permit.began
        if limited or seems_down or self.is_open or permit.is_probe:
            return FailureKind.TURNED_AWAY
        return FailureKind.TRANSIENT

    def _count_failure(self, request: Hashable, now: float) -> None:
        self._failing.add(request)
        if len(self._failing) >= FAILURES_TO_OPEN:
            self.is_open = True
            self._probe_wait = _FIRST_PROBE_AFTER
            self._probe_at = now + _FIRST_PROBE_AFTER
