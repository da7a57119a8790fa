"""Each checker passes a sound history, and notices each way of breaking its promise."""

import inspect
import json
from dataclasses import replace

import pytest

from tests.chaos import checkers
from tests.chaos.checkers import CHECKERS, judge
from tests.chaos.history import Checkpoint, Commit, History
from tests.harness.topics import Record

AT_LEAST_ONCE, EXACTLY_ONCE = MODES = "at_least_once", "exactly_once"
REQUESTS, RESULTS, FAILURES = "g.requests", "g.results", "g.failures"
# The id, its partition, offset and key, and when its document was written. Offset 5 holds nothing.
ROWS = [
    ("r-elsewhere", 1, 0, b"k", 5),  # no order holds between partitions,
    ("r-first", 0, 0, b"k", 10),
    ("r-second", 0, 1, b"k", 12),
    ("bad-third", 0, 2, b"k", 14),
    ("r-quick", 0, 4, None, 16),  # nor without a key,
    ("r-last", 0, 7, b"j", 18),
    ("r-slow", 0, 3, None, 30),
    ("r-compacted", 0, 6, b"j", 32),  # nor after a request that compaction removed
]


def record(topic, partition, offset, time, key, document):
    return Record(topic, partition, offset, time, key, {}, json.dumps(document).encode())


def publish(history, id, partition, offset, key, time):
    hopeless = id.startswith("bad")
    topic = FAILURES if hopeless else RESULTS
    document = {
        "id": id,
        "value": None if hopeless else id,
        "failure": {"reason": "attempts_exhausted"} if hopeless else None,
        "issues": [],
        "origin": {"topic": REQUESTS, "partition": partition, "offset": offset},
    }
    history.documents.append(record(topic, 0, len(history.documents), time, key, document))


def commit(history, time, frontier, *unfinished, partition=0):
    history.commits.append(Commit(REQUESTS, partition, time, Checkpoint(frontier, unfinished)))
    history.commits.sort(key=lambda commit: commit.time)


def sound(mode):
    history = History(exactly_once=mode == EXACTLY_ONCE, repeats_allowed=1)
    for id, partition, offset, key, time in ROWS:
        history.sent[id] = 0
        history.calls.append((time, id))
        publish(history, id, partition, offset, key, time)
        if id != "r-compacted":
            history.inputs.append(record(REQUESTS, partition, offset, 0, key, {"id": id}))
    history.inputs.sort(key=lambda record: record.offset)
    history.calls.append((25, "r-slow"))
    commit(history, 20, 8, 3, 6)
    commit(history, 40, 8)
    commit(history, 50, 1, partition=1)
    return history


def answer(history, id):
    return next(record for record in history.documents if record.document["id"] == id)


BROKEN = []


def breaks(checker, *modes):
    """Registers a way of spoiling the sound history, which only this checker should notice."""

    def register(spoil):
        for mode in modes or MODES:
            BROKEN.append(pytest.param(checker, mode, spoil, id=f"{spoil.__name__}-{mode}"))
        return spoil

    return register


@breaks("nothing_lost")
def a_request_has_no_document(history):
    history.sent["r-lost"] = 0
    history.inputs.append(record(REQUESTS, 0, 8, 0, None, {"id": "r-lost"}))


@breaks("no_duplicates", EXACTLY_ONCE)
def a_document_comes_again_later(history):
    history.documents.append(replace(answer(history, "r-first"), offset=99, timestamp=60))


@breaks("no_phantoms")
def an_aborted_request_has_a_document(history):
    publish(history, "aborted-1", 0, 5, None, 19)


@breaks("no_phantoms")
def an_aborted_request_is_run(history):
    history.calls.append((19, "aborted-1"))


@breaks("right_answers")
def a_value_is_another_requests(history):
    answer(history, "r-first").document["value"] = "r-second"


@breaks("right_answers")
def a_fault_becomes_a_failure(history):
    failed = answer(history, "r-quick")
    failed.topic = FAILURES
    failed.document.update(value=None, failure={"reason": "provider_error"})


@breaks("right_answers")
def a_hopeless_request_fails_for_another_reason(history):
    answer(history, "bad-third").document["failure"]["reason"] = "timeout"


@breaks("right_answers")
def a_hopeless_request_succeeds(history):
    passed = answer(history, "bad-third")
    passed.topic = RESULTS
    passed.document.update(value="bad-third", failure=None)


@breaks("right_answers")
def a_result_is_on_the_failures_topic(history):
    answer(history, "r-quick").topic = FAILURES


@breaks("right_answers")
def a_failure_is_on_the_results_topic(history):
    answer(history, "bad-third").topic = RESULTS


@breaks("right_answers")
def a_document_stands_in_for_another_requests(history):
    answer(history, "r-slow").document.update(id="r-quick", value="r-quick")


@breaks("right_answers")
def a_document_of_a_compacted_request_stands_in_for_another(history):
    answer(history, "r-slow").document.update(id="r-compacted", value="r-compacted")


@breaks("right_answers")
def a_repeat_names_an_origin_that_holds_no_request(history):
    publish(history, "r-quick", 0, 5, None, 19)


@breaks("right_answers")
def a_document_loses_its_key(history):
    answer(history, "r-second").key = None


@breaks("key_order")
def a_document_overtakes_within_a_topic(history):
    first, second = answer(history, "r-first"), answer(history, "r-second")
    first.offset, second.offset = second.offset, first.offset


@breaks("key_order")
def a_key_is_spread_over_partitions(history):
    answer(history, "r-second").partition = 1


@breaks("key_order", AT_LEAST_ONCE)
def a_failure_is_written_before_an_earlier_result(history):
    answer(history, "bad-third").timestamp = 11


@breaks("key_order", EXACTLY_ONCE)
def a_failure_is_committed_before_an_earlier_result(history):
    a_failure_is_written_before_an_earlier_result(history)
    commit(history, 11, 3, 1)


@breaks("checkpoints_are_backed")
def the_offset_passes_a_record_before_its_document(history):
    commit(history, 9, 1)


@breaks("checkpoints_are_backed")
def a_record_beyond_the_offset_is_called_finished_before_its_document(history):
    commit(history, 15, 5, 3)


@breaks("checkpoints_are_backed")
def a_straggler_is_struck_off_before_its_document(history):
    commit(history, 29, 8, 6)


def with_outputs(history):
    """Returns those of r-first and r-second, which share a key."""
    history.topic_with_outputs = REQUESTS
    for one in history.documents:
        if one.topic == RESULTS:
            value = {key: one.document[key] for key in ("id", "origin")}
            history.outputs.append(record("g.all", 0, one.offset, one.timestamp, one.key, value))
    assert not judge(history)
    return history.outputs[1:3]


@breaks("outputs_match_results")
def an_output_is_missing(history):
    first, _ = with_outputs(history)
    history.outputs.remove(first)


@breaks("outputs_match_results")
def an_output_comes_after_its_commit(history):
    with_outputs(history)[1].timestamp = 21


@breaks("outputs_match_results")
def an_output_loses_its_key(history):
    with_outputs(history)[0].key = None


@breaks("outputs_match_results")
def an_output_ignores_its_condition(history):
    first, _ = with_outputs(history)
    history.outputs.append(replace(first, topic="g.odd"))


@breaks("outputs_match_results", EXACTLY_ONCE)
def an_output_comes_twice(history):
    first, _ = with_outputs(history)
    history.outputs.append(replace(first, offset=99))


@breaks("outputs_in_key_order")
def an_output_overtakes(history):
    first, second = with_outputs(history)
    first.offset, second.offset = second.offset, first.offset


@breaks("checkpoints_never_regress")
def the_offset_goes_back(history):
    commit(history, 45, 7)


@breaks("checkpoints_never_regress", EXACTLY_ONCE)
def the_frontier_goes_back(history):
    commit(history, 25, 5, 3)


@breaks("checkpoints_never_regress", EXACTLY_ONCE)
def a_finished_record_becomes_a_straggler(history):
    commit(history, 25, 8, 3, 4, 6)


@breaks("lag_drains")
def a_lag_stays(history):
    history.lag = 1


@breaks("lag_drains")
def the_offset_is_beyond_the_log(history):
    history.lag = -1


@breaks("no_open_transaction")
def a_transaction_stays_open(history):
    history.open_transactions.append((RESULTS, 0))


@breaks("repeats_are_bounded")
def one_call_too_many_is_repeated(history):
    history.calls.append((26, "r-slow"))


@breaks("silence_is_bounded")
def a_request_waits_for_half_a_minute(history):
    history.sent["r-first"] = -30


@pytest.mark.parametrize("mode", MODES)
def test_the_time_in_which_nothing_can_work_is_no_silence(mode):
    a_request_waits_for_half_a_minute(history := sound(mode))
    history.standstills.append((-40, -20))
    assert judge(history) == {}


@breaks("workers_end_cleanly")
def a_worker_crashes(history):
    history.bad_exits.append("worker-0.log ended with status 70")


@pytest.mark.parametrize("mode", MODES)
def test_a_sound_history_passes_every_checker(mode):
    assert judge(sound(mode)) == {}


@pytest.mark.parametrize(("checker", "mode", "spoil"), BROKEN)
def test_a_broken_promise_fails_its_checker_and_no_other(checker, mode, spoil):
    history = sound(mode)
    spoil(history)
    assert judge(history).keys() == {checker}


@pytest.mark.parametrize("mode", MODES)
def test_a_committed_request_without_a_document_is_both_lost_and_unbacked(mode):
    history = sound(mode)
    history.documents.remove(answer(history, "r-slow"))
    assert judge(history).keys() == {"nothing_lost", "checkpoints_are_backed"}


@pytest.mark.parametrize(
    ("mode", "change"),
    [
        (AT_LEAST_ONCE, a_document_comes_again_later),
        (AT_LEAST_ONCE, the_frontier_goes_back),
        (EXACTLY_ONCE, a_failure_is_written_before_an_earlier_result),
    ],
)
def test_what_only_the_other_mode_promises_is_no_fault(mode, change):
    history = sound(mode)
    change(history)
    assert judge(history) == {}


def test_a_request_that_its_producer_wrote_twice_has_two_documents():
    history = sound(AT_LEAST_ONCE)
    history.inputs.append(record(REQUESTS, 0, 8, 0, None, {"id": "r-quick"}))
    publish(history, "r-quick", 0, 8, None, 19)
    assert judge(history) == {}


def test_every_checker_is_consulted_and_has_a_broken_history():
    defined = {
        name
        for name, function in inspect.getmembers(checkers, inspect.isfunction)
        if function.__module__ == checkers.__name__ and not name.startswith("_")
    }
    consulted = {checker.__name__ for checker in CHECKERS}
    assert defined - {"judge", "silences"} == consulted == {case.values[0] for case in BROKEN}
