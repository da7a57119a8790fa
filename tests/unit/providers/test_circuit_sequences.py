import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.providers.calls import Cause, ProviderError
from worker.providers.circuit import Circuit, FailureKind


def fail(circuit, request, cause, now):
    return circuit.failed(circuit.admit(request, now), ProviderError(cause), now)


def open_circuit():
    circuit = Circuit()
    for request in range(5):
        fail(circuit, request, Cause.UNAVAILABLE, 0)
    return circuit


@pytest.mark.parametrize(
    ("cause", "alone", "beside_a_success", "when_open", "opens"),
    [
        ("rate_limit", "TURNED_AWAY", "TURNED_AWAY", "TURNED_AWAY", False),
        ("unavailable", "TURNED_AWAY", "TRANSIENT", "TURNED_AWAY", True),
        ("no_connection", "TURNED_AWAY", "TRANSIENT", "TURNED_AWAY", True),
        ("bad_key", "TURNED_AWAY", "TRANSIENT", "TURNED_AWAY", True),
        ("no_credit", "TURNED_AWAY", "TRANSIENT", "TURNED_AWAY", True),
        ("unknown_model", "TURNED_AWAY", "TRANSIENT", "TURNED_AWAY", True),
        ("server_error", "TRANSIENT", "TRANSIENT", "TURNED_AWAY", True),
        ("timeout", "TRANSIENT", "TRANSIENT", "TURNED_AWAY", True),
        ("bad_request", "PERMANENT", "PERMANENT", "PERMANENT", False),
    ],
)
def test_what_each_cause_costs(cause, alone, beside_a_success, when_open, opens):
    circuit = Circuit()
    assert {fail(circuit, request, cause, 0).name for request in range(4)} == {alone}
    assert not circuit.is_open
    fail(circuit, 4, cause, 0)
    assert circuit.is_open is opens
    assert fail(open_circuit(), 9, cause, 1).name == when_open
    circuit = Circuit()
    permit = circuit.admit(1, 0)
    circuit.succeeded(circuit.admit(2, 0), 1)
    assert circuit.failed(permit, ProviderError(cause), 2).name == beside_a_success


def test_calls_that_hung_in_an_outage_do_not_open_the_circuit_again_after_it():
    circuit = open_circuit()
    hung = [circuit.admit(request, 10 * request) for request in range(1, 9)]
    circuit.succeeded(circuit.admit(9, 90), 91)
    verdicts = {circuit.failed(permit, ProviderError(Cause.TIMEOUT), 300) for permit in hung}
    assert (verdicts, circuit.is_open, circuit.in_flight) == ({FailureKind.TURNED_AWAY}, False, 0)


def test_a_slow_model_gets_longer_to_answer_its_probe():
    circuit = Circuit()
    circuit.succeeded(circuit.admit(0, 0), 60)
    for request in range(6):
        fail(circuit, request, Cause.UNAVAILABLE, 70)
    circuit.admit(7, 100)
    assert circuit.ready_at(101) == 220


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 7), st.none() | st.sampled_from(Cause)), max_size=60))
def test_only_five_requests_open_a_circuit_and_a_call_is_never_far_off(calls):
    circuit, now, failing = Circuit(), 0.0, set()
    for request, cause in calls:
        assert circuit.ready_at(now) - now <= 10
        now = max(now, circuit.ready_at(now)) + 0.01
        if cause is None:
            circuit.succeeded(circuit.admit(request, now), now)
            failing.clear()
        else:
            fail(circuit, request, cause, now)
            failing |= set() if cause in (Cause.RATE_LIMIT, Cause.BAD_REQUEST) else {request}
        assert (circuit.is_open, circuit.in_flight) == (len(failing) >= 5, 0)
