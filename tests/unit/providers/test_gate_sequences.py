import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.providers.calls import Cause, ProviderError
from worker.providers.gate import Gate, Verdict


def fail(gate, request, cause, now):
    return gate.failed(gate.admit(request, now), ProviderError(cause), now)


def closed_gate():
    gate = Gate()
    for request in range(5):
        fail(gate, request, Cause.UNAVAILABLE, 0)
    return gate


@pytest.mark.parametrize(
    ("cause", "alone", "beside_a_success", "when_closed", "closes"),
    [
        ("rate_limit", "TURNED_AWAY", "TURNED_AWAY", "TURNED_AWAY", False),
        ("unavailable", "TURNED_AWAY", "SPENT", "TURNED_AWAY", True),
        ("no_connection", "TURNED_AWAY", "SPENT", "TURNED_AWAY", True),
        ("bad_key", "TURNED_AWAY", "SPENT", "TURNED_AWAY", True),
        ("no_credit", "TURNED_AWAY", "SPENT", "TURNED_AWAY", True),
        ("unknown_model", "TURNED_AWAY", "SPENT", "TURNED_AWAY", True),
        ("server_error", "SPENT", "SPENT", "TURNED_AWAY", True),
        ("timeout", "SPENT", "SPENT", "TURNED_AWAY", True),
        ("bad_request", "FATAL", "FATAL", "FATAL", False),
    ],
)
def test_what_each_cause_costs(cause, alone, beside_a_success, when_closed, closes):
    gate = Gate()
    assert {fail(gate, request, cause, 0).name for request in range(4)} == {alone}
    assert not gate.closed
    fail(gate, 4, cause, 0)
    assert gate.closed is closes
    assert fail(closed_gate(), 9, cause, 1).name == when_closed
    gate = Gate()
    ticket = gate.admit(1, 0)
    gate.succeeded(gate.admit(2, 0), 1)
    assert gate.failed(ticket, ProviderError(cause), 2).name == beside_a_success


def test_calls_that_hung_in_an_outage_do_not_close_the_gate_again_after_it():
    gate = closed_gate()
    hung = [gate.admit(request, 10 * request) for request in range(1, 9)]
    gate.succeeded(gate.admit(9, 90), 91)
    verdicts = {gate.failed(ticket, ProviderError(Cause.TIMEOUT), 300) for ticket in hung}
    assert (verdicts, gate.closed, gate.in_flight) == ({Verdict.TURNED_AWAY}, False, 0)


def test_a_slow_model_gets_longer_to_answer_its_probe():
    gate = Gate()
    gate.succeeded(gate.admit(0, 0), 60)
    for request in range(6):
        fail(gate, request, Cause.UNAVAILABLE, 70)
    gate.admit(7, 100)
    assert gate.ready_at(101) == 220


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 7), st.none() | st.sampled_from(Cause)), max_size=60))
def test_only_five_requests_close_a_gate_and_a_call_is_never_far_off(calls):
    gate, now, failing = Gate(), 0.0, set()
    for request, cause in calls:
        assert gate.ready_at(now) - now <= 10
        now = max(now, gate.ready_at(now)) + 0.01
        if cause is None:
            gate.succeeded(gate.admit(request, now), now)
            failing.clear()
        else:
            fail(gate, request, cause, now)
            failing |= set() if cause in (Cause.RATE_LIMIT, Cause.BAD_REQUEST) else {request}
        assert (gate.closed, gate.in_flight) == (len(failing) >= 5, 0)
