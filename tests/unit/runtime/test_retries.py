from math import inf

import pytest

from worker.providers.circuit import FailureKind
from worker.runtime.result import Stop
from worker.runtime.retries import TIMER_SLACK, Patience, Retry, Situation, Wait, decide
from worker.testing import error

NOW = 1000
USUAL = {
    "target": "default/m",
    "patience": Patience.NOTHING,
    "kind": FailureKind.TRANSIENT,
    "failures": 1,
    "jitter": 1,
    "waited": 0,
    "max_wait": 300,
    "ends_at": NOW + 100,
    "expires_at": inf,
    "limit_reached": None,
    "circuit_is_open": False,
    "met_outage": False,
    "fallback_serves": False,
    "is_alone": True,
    "last_success": 0,
}
TURNED_AWAY = {"kind": FailureKind.TURNED_AWAY}
KAFKA = TURNED_AWAY | {"patience": Patience.OUTAGES}
BATCH = TURNED_AWAY | {"patience": Patience.RATE_LIMITS, "failures": 4, "waited": 2}
SPENT = {"limit_reached": Stop("model_calls_exhausted", "No call is left.")}


@pytest.fixture
def no_backoff():
    """Replaces the fixture of that name."""


def decision(state, cause, retry_after=None):
    return decide(Situation(**USUAL | state), error(cause, retry_after), NOW)


@pytest.mark.parametrize(
    ("state", "failure", "step"),
    [
        ({}, ["server_error"], Retry(0.25)),
        ({"failures": 3, "jitter": 0.75}, ["server_error"], Retry(0.75)),
        ({"failures": 5000}, ["server_error"], Retry(8)),
        ({"failures": 6, "ends_at": NOW + 1}, ["server_error"], Retry(1 + TIMER_SLACK)),
        ({"circuit_is_open": True}, ["timeout", 90], Retry(0)),
        ({"patience": Patience.OUTAGES}, ["server_error", 90], Retry(90 + TIMER_SLACK, False)),
        (
            {"patience": Patience.OUTAGES, "ends_at": NOW + 5},
            ["server_error", 30],
            Retry(5 + TIMER_SLACK, outlasts_drain=False),
        ),
        (TURNED_AWAY, ["rate_limit", 60], Retry(60 + TIMER_SLACK, False)),
        (TURNED_AWAY | {"failures": 6}, ["rate_limit", 1], Retry(8)),
        (TURNED_AWAY | {"fallback_serves": True}, ["bad_key"], Retry(0.25)),
        (KAFKA, ["bad_key"], Wait(0.25)),
        (KAFKA | SPENT, ["rate_limit", 200], Wait(200 + TIMER_SLACK)),
        (KAFKA | {"waited": 290}, ["rate_limit", 200], Wait(10 + TIMER_SLACK)),
        (KAFKA | {"expires_at": NOW + 5}, ["rate_limit", 200], Wait(5 + TIMER_SLACK)),
        (KAFKA | {"met_outage": True, "waited": 999}, ["unavailable", 200], Wait(0)),
        # Each lacks one sign of an outage.
        (BATCH, ["rate_limit"], Wait(2)),
        (BATCH | {"failures": 3}, ["unavailable"], Wait(1)),
        (BATCH | {"is_alone": False}, ["unavailable"], Wait(2)),
        (BATCH | {"last_success": NOW - 1}, ["unavailable"], Wait(2)),
        (BATCH | KAFKA, ["unavailable"], Wait(2)),
    ],
)
def test_how_long_a_request_pauses_and_whether_that_counts(state, failure, step):
    assert decision(state, *failure) == step


@pytest.mark.parametrize(
    ("state", "failure", "codes", "words"),
    [
        ({"kind": FailureKind.PERMANENT} | SPENT, ["bad_request"], ["bad_request"], "failed"),
        (KAFKA | {"kind": FailureKind.PERMANENT}, ["bad_request"], ["bad_request"], "failed"),
        *((TURNED_AWAY, [c], [c], "failed") for c in ("bad_key", "no_credit", "unknown_model")),
        (SPENT | {"circuit_is_open": True}, ["server_error"], [], "No call is left"),
        (TURNED_AWAY, ["rate_limit", 61], ["rate_limit"], "a wait of 61s"),
        (TURNED_AWAY | {"ends_at": NOW + 4}, ["rate_limit", 5], ["rate_limit"], "a wait of 5s"),
        (KAFKA | {"waited": 300}, ["rate_limit"], ["rate_limit"], "(max_wait)"),
        (BATCH, ["unavailable"], ["outage"], "default/m failed"),
    ],
)
def test_when_a_request_stops_and_with_what_cause(state, failure, codes, words):
    stop = decision(state, *failure)
    assert [issue.code for issue in stop.issues] == codes
    assert words in stop.failure.summary
