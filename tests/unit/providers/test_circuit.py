import pytest

from worker.providers.calls import ProviderError
from worker.providers.circuit import Circuit, FailureKind

UNCHARGED = ["unavailable", "no_connection", "bad_key", "no_credit", "unknown_model"]


def fail(circuit, request, cause="unavailable", now=10, retry_after=None):
    return circuit.failed(circuit.admit(request, now), ProviderError(cause, "", retry_after), now)


def open_circuit():
    circuit = Circuit()
    for request in range(5):
        fail(circuit, request)
    return circuit


@pytest.mark.parametrize(
    ("cause", "requests", "is_open"),
    [
        *((cause, "abcde", True) for cause in [*UNCHARGED, "server_error", "timeout"]),
        ("unavailable", "abcd" * 9, False),
        ("rate_limit", "abcdefgh", False),
        ("bad_request", "abcdefgh", False),
    ],
)
def test_five_different_failing_requests_open_a_circuit(cause, requests, is_open):
    circuit = Circuit()
    for request in requests:
        fail(circuit, request, cause)
    assert circuit.is_open is is_open


def test_a_success_starts_the_count_again():
    circuit = Circuit()
    for request in range(20):
        fail(circuit, request)
        if request % 4 == 3:
            circuit.succeeded(circuit.admit("fine", 10), 10)
        assert not circuit.is_open


@pytest.mark.parametrize(
    ("cause", "alone", "among_successes", "when_open"),
    [
        *((cause, "TURNED_AWAY", "TRANSIENT", "TURNED_AWAY") for cause in UNCHARGED),
        ("rate_limit", "TURNED_AWAY", "TURNED_AWAY", "TURNED_AWAY"),
        ("server_error", "TRANSIENT", "TRANSIENT", "TURNED_AWAY"),
        ("timeout", "TRANSIENT", "TRANSIENT", "TURNED_AWAY"),
        ("bad_request", "PERMANENT", "PERMANENT", "PERMANENT"),
    ],
)
def test_what_a_failed_call_costs(cause, alone, among_successes, when_open):
    assert fail(Circuit(), "a", cause) is FailureKind[alone]
    assert fail(open_circuit(), "a", cause, 11) is FailureKind[when_open]
    circuit = Circuit()
    permit = circuit.admit("a", 1)
    circuit.succeeded(circuit.admit("b", 1), 2)
    assert circuit.failed(permit, ProviderError(cause), 3) is FailureKind[among_successes]


def test_probes_back_off_and_one_success_closes_the_circuit():
    circuit, times = open_circuit(), [10]
    for request in range(6):
        times.append(circuit.ready_at(times[-1]))
        fail(circuit, request, now=times[-1])
    assert times[1:] == [10.5, 11.5, 13.5, 17.5, 22.5, 27.5]
    circuit.succeeded(circuit.admit("a", 33), 34)
    assert (circuit.is_open, circuit.ready_at(34)) == (False, 34)


def test_a_probe_that_hangs_holds_the_next_back_for_nine_seconds():
    circuit = open_circuit()
    circuit.admit("a", 11)
    assert circuit.ready_at(12) == 20


@pytest.mark.parametrize(
    ("cause", "requests", "ready"),
    [("rate_limit", "a", 40), ("unavailable", "ab", 40), ("unavailable", "aa", 10)],
)
def test_retry_after_pauses_all_calls_unless_it_may_be_about_one_input(cause, requests, ready):
    circuit = Circuit()
    for request in requests:
        fail(circuit, request, cause, retry_after=30)
    assert circuit.ready_at(10) == ready
