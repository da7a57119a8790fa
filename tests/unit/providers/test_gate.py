import pytest

from worker.providers.calls import ProviderError
from worker.providers.gate import Gate, Verdict

AT_THE_DOOR = ["unavailable", "no_connection", "bad_key", "no_credit", "unknown_model"]


def fail(gate, request, cause="unavailable", now=10, retry_after=None):
    return gate.failed(gate.admit(request, now), ProviderError(cause, "", retry_after), now)


def closed_gate():
    gate = Gate()
    for request in range(5):
        fail(gate, request)
    return gate


@pytest.mark.parametrize(
    ("cause", "requests", "closed"),
    [
        *((cause, "abcde", True) for cause in [*AT_THE_DOOR, "server_error", "timeout"]),
        ("unavailable", "abcd" * 9, False),
        ("rate_limit", "abcdefgh", False),
        ("bad_request", "abcdefgh", False),
    ],
)
def test_five_different_failing_requests_close_a_gate(cause, requests, closed):
    gate = Gate()
    for request in requests:
        fail(gate, request, cause)
    assert gate.closed is closed


def test_a_success_starts_the_count_again():
    gate = Gate()
    for request in range(20):
        fail(gate, request)
        if request % 4 == 3:
            gate.succeeded(gate.admit("fine", 10), 10)
        assert not gate.closed


@pytest.mark.parametrize(
    ("cause", "alone", "among_successes", "when_closed"),
    [
        *((cause, "TURNED_AWAY", "SPENT", "TURNED_AWAY") for cause in AT_THE_DOOR),
        ("rate_limit", "TURNED_AWAY", "TURNED_AWAY", "TURNED_AWAY"),
        ("server_error", "SPENT", "SPENT", "TURNED_AWAY"),
        ("timeout", "SPENT", "SPENT", "TURNED_AWAY"),
        ("bad_request", "FATAL", "FATAL", "FATAL"),
    ],
)
def test_what_a_failed_call_costs(cause, alone, among_successes, when_closed):
    assert fail(Gate(), "a", cause) is Verdict[alone]
    assert fail(closed_gate(), "a", cause, 11) is Verdict[when_closed]
    gate = Gate()
    ticket = gate.admit("a", 1)
    gate.succeeded(gate.admit("b", 1), 2)
    assert gate.failed(ticket, ProviderError(cause), 3) is Verdict[among_successes]


def test_probes_back_off_and_one_success_opens_the_gate():
    gate, times = closed_gate(), [10]
    for request in range(6):
        times.append(gate.ready_at(times[-1]))
        fail(gate, request, now=times[-1])
    assert times[1:] == [10.5, 11.5, 13.5, 17.5, 22.5, 27.5]
    gate.succeeded(gate.admit("a", 33), 34)
    assert (gate.closed, gate.ready_at(34)) == (False, 34)


def test_a_probe_that_hangs_holds_the_next_back_for_nine_seconds():
    gate = closed_gate()
    gate.admit("a", 11)
    assert gate.ready_at(12) == 20


@pytest.mark.parametrize(
    ("cause", "requests", "ready"),
    [("rate_limit", "a", 40), ("unavailable", "ab", 40), ("unavailable", "aa", 10)],
)
def test_retry_after_pauses_the_gate_unless_it_may_be_about_one_input(cause, requests, ready):
    gate = Gate()
    for request in requests:
        fail(gate, request, cause, retry_after=30)
    assert gate.ready_at(10) == ready
