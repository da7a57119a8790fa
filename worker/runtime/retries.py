"""What a request does after a failed model call: wait, try again or stop. No I/O and no clock."""

from enum import Enum, auto
from math import inf

import msgspec

from worker.checks.issues import Issue
from worker.formats.durations import format_duration
from worker.providers.calls import NEEDS_A_PERSON, Cause, ProviderError
from worker.providers.circuit import FailureKind
from worker.runtime.result import Stop

TIMER_SLACK = 0.002  # uvloop rounds to milliseconds, so a timer may fire just before its time
FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 8.0
LONGEST_IMPATIENT_PAUSE = 60.0
# A request goes to the fallback by itself after this many failed calls, or seconds.
_FAILURES_TO_DIVERT, SECONDS_TO_DIVERT = 4, 10.0
OUTAGE = "outage"  # the code of the issue that ends a run under Patience.RATE_LIMITS


class Patience(Enum):
    """What a request waits out, at no cost to its limits, when a provider turns it away."""

    NOTHING = auto()  # somebody is waiting for the result
    RATE_LIMITS = auto()  # a file of work, which an outage should stop
    OUTAGES = auto()  # the backlog is safe in Kafka


class Situation(msgspec.Struct, frozen=True, kw_only=True):
    """The request and the model that it called, with the failed call already accounted for."""

    target: str  # PROVIDER/MODEL
    patience: Patience
    kind: FailureKind
    failures: int  # consecutive failed calls of this request
    jitter: float  # drawn from 0.75 to 1, so that requests do not all return at once
    waited: float  # seconds for which it has been turned away by a model that is up
    max_wait: float
    ends_at: float  # by its time limit or its deadline
    expires_at: float  # by its deadline alone
    limit_reached: Stop | None
    circuit_is_open: bool
    met_outage: bool  # the circuit has been open at some time during the call
    fallback_serves: bool  # the circuits send the next call to another model
    is_alone: bool  # no other request calls this model or queues for it
    last_success: float  # of any request at this model
    has_fallback: bool = False  # one whose circuit is closed
    failing_since: float = 0  # when its first failed call began
    calls_left: float = inf
    wanted_until: float = inf  # as in `Budget`


class Wait(msgspec.Struct, frozen=True):
    """Call again after a pause that does not count against the time limit."""

    seconds: float


class Retry(msgspec.Struct, frozen=True):
    """Call again after a pause that counts against the time limit."""

    seconds: float
    outlasts_drain: bool = True  # else a worker that stops leaves the request for the next


class Divert(msgspec.Struct, frozen=True):
    """Call the fallback. Only this request does: the circuit stays closed."""


def is_free(kind: FailureKind, patience: Patience) -> bool:
    """Whether a failed call counts against none of the request's limits."""
    return kind is FailureKind.TURNED_AWAY and patience is not Patience.NOTHING


def decide(state: Situation, error: ProviderError, now: float) -> Wait | Retry | Divert | Stop:
    """In an outage there is no pause here: the circuit sets the pace."""
    backoff = min(FIRST_BACKOFF * 2 ** min(state.failures - 1, 10), LONGEST_BACKOFF) * state.jitter
    if error.retry_after:
        backoff = max(backoff, error.retry_after + TIMER_SLACK)
    if _seems_down(state, error, now + backoff):
        return Divert()

    if is_free(state.kind, state.patience):
        if state.met_outage:
            return Wait(0)
        if _is_unnoticed_outage(state, error, now):
            return provider_stop(OUTAGE, failure_issue(state.target, error).message)
        if state.waited >= state.max_wait:
            return waited_too_long(state.target, state.max_wait, error)
        longest = min(state.max_wait - state.waited, state.expires_at - now)
        return Wait(min(backoff, longest + TIMER_SLACK))

    needs_a_person = state.kind is FailureKind.TURNED_AWAY and error.cause in NEEDS_A_PERSON
    if state.kind is FailureKind.PERMANENT or (needs_a_person and not state.fallback_serves):
        return provider_stop(error.cause, failure_issue(state.target, error).message)
    if state.limit_reached:
        return state.limit_reached
    if state.circuit_is_open:
        return Retry(0)
    if is_too_long(error.retry_after or 0, state.patience, state.ends_at - now):
        return asked_to_wait(state.target, backoff, error)
    return Retry(min(backoff, state.ends_at - now + TIMER_SLACK), backoff <= LONGEST_BACKOFF)


def _seems_down(state: Situation, error: ProviderError, next_call_at: float) -> bool:
    """On a quiet route too few requests fail to open the circuit, and none succeeds either."""
    if state.kind is FailureKind.PERMANENT or error.cause is Cause.RATE_LIMIT:
        return False
    if not state.has_fallback or state.met_outage or state.last_success > state.failing_since:
        return False
    return state.limit_reached is None and (
        error.cause in NEEDS_A_PERSON
        or state.failures >= _FAILURES_TO_DIVERT
        or next_call_at > min(state.failing_since + SECONDS_TO_DIVERT, state.ends_at)
        or next_call_at > state.wanted_until
        or (state.calls_left == 1 and not is_free(state.kind, state.patience))
    )


def _is_unnoticed_outage(state: Situation, error: ProviderError, now: float) -> bool:
    """Too few requests of a batch remain to open the circuit, and none of them gets through."""
    recently = now - min(state.waited / 2, LONGEST_BACKOFF)  # the second half of its wait
    return (
        state.patience is Patience.RATE_LIMITS
        and error.cause is not Cause.RATE_LIMIT
        and state.failures >= 4
        and state.is_alone
        and state.last_success < recently
    )


def is_too_long(retry_after: float, patience: Patience, time_left: float) -> bool:
    """Whether to fail at once, rather than keep somebody waiting for a provider's Retry-After."""
    return patience is Patience.NOTHING and retry_after > min(time_left, LONGEST_IMPATIENT_PAUSE)


def failure_issue(target: object, error: ProviderError) -> Issue:
    message = f"The provider {target} failed: {error}."
    return Issue(source="provider", code=error.cause.value, message=message)


def provider_stop(code: str, message: str) -> Stop:
    issue = Issue(source="provider", code=str(code), message=message)
    return Stop("provider_error", message, issue)


def waited_too_long(target: object, max_wait: float, error: ProviderError) -> Stop:
    waited = f"{format_duration(max_wait)} (max_wait)"
    message = f"The provider {target} turned the request away for {waited}: {error}."
    return provider_stop(error.cause, message)


def asked_to_wait(target: object, seconds: float, error: ProviderError | None) -> Stop:
    message = f"The provider {target} asks for a wait of {seconds:.0f}s: {error}."
    return provider_stop(error.cause if error else Cause.RATE_LIMIT, message)
