"""One function for each promise. Each yields what breaks it."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from itertools import pairwise

from tests.chaos.spending_checkers import SPENDING_CHECKERS
from worker.kafka.consuming.checkpoint import Checkpoint

LONGEST_SILENCE = 25


def _requests(history):
    """By origin. Those that compaction removed are not among them."""
    return {(r.topic, r.partition, r.offset): r for r in history.inputs}


def _steps(history):
    """Each commit, with its partition and the checkpoint that it replaced."""
    previous = defaultdict(lambda: Checkpoint(0))
    for commit in history.commits:
        tp = commit.topic, commit.partition
        yield tp, previous[tp], commit
        previous[tp] = commit.checkpoint


def _finishes(history):
    """The origin of each request that a commit newly calls finished, with the commit's time."""
    offsets = defaultdict(list)
    for record in history.inputs:
        offsets[record.topic, record.partition].append(record.offset)
    for tp, before, commit in _steps(history):
        now, held = commit.checkpoint, offsets[tp]
        passed = held[bisect_left(held, before.frontier) : bisect_left(held, now.frontier)]
        for offset in {*before.unfinished, *passed} - set(now.unfinished):
            at = bisect_left(held, offset)
            if offset < now.frontier and held[at : at + 1] == [offset]:
                yield (*tp, offset), commit.time


def nothing_lost(history):
    answered = history.first_documents()
    for record in history.inputs:
        if (record.topic, record.partition, record.offset) not in answered:
            yield f"{record.document['id']} has no document"


def no_duplicates(history):
    if history.exactly_once:
        counts = Counter(tuple(r.document["origin"].values()) for r in history.documents)
        yield from (f"{origin} has {n} documents" for origin, n in counts.items() if n > 1)


def no_phantoms(history):
    """No document and no call without a request; one in an aborted transaction is none."""
    for record in history.documents:
        if record.document["id"] not in history.sent:
            yield f"{record.document['id']} was never sent"
    for id in sorted({id for _, id in history.calls} - history.sent.keys()):
        yield f"{id} was run, but never sent"


def right_answers(history):
    """Each is its own request's, on the right topic, and no fault turned it into a failure."""
    requests = _requests(history)
    by_id = {request.document["id"]: request for request in history.inputs}
    for record in history.documents:
        document = record.document
        outcome = document["failure"]["reason"] if document["failure"] else document["value"]
        hopeless = document["id"].startswith("bad")
        expected = ("attempts_exhausted", "failures") if hopeless else (document["id"], "results")
        if (outcome, record.topic.rpartition(".")[2]) != expected:
            yield f"{document['id']} got {outcome} on {record.topic}"
        origin = tuple(document["origin"][part] for part in ("topic", "partition", "offset"))
        # After a fault a producer may write a request twice, and compaction may remove the first.
        request, last = requests.get(origin), by_id.get(document["id"])
        is_compacted = not last or (origin[0].endswith("compacted") and origin[2] < last.offset)
        if not (request.document["id"] == document["id"] if request else is_compacted):
            yield f"{document['id']} did not come from {origin}"
        elif request and record.key != request.key:
            yield f"{document['id']} has the key {record.key}, not {request.key}"


def key_order(history):
    """Of first documents. One transaction shows its two topics at once, in either order."""
    latest, latest_time = {}, {}
    # A request that compaction removed is one that a successor cannot know of, or wait for.
    kept = _requests(history)
    committed = dict(_finishes(history)) if history.exactly_once else {}
    for origin, record in sorted(history.first_documents().items()):
        if origin not in kept or record.key is None:
            continue
        key, id = (*origin[:2], record.key), record.document["id"]
        before = latest.get((key, record.topic), record)
        # A transaction's documents show when it commits, whenever they were written.
        shown = committed.get(origin, math.inf) if history.exactly_once else record.timestamp
        if record.partition != before.partition:
            yield f"{id} is in another partition than an earlier request of {record.key}"
        elif record.offset < before.offset or shown < latest_time.get(key, 0):
            yield f"{id} overtook an earlier request of {record.key}"
        latest[key, record.topic], latest_time[key] = record, shown


def checkpoints_are_backed(history):
    """No commit calls a record finished before its document is in the log."""
    published = history.first_documents()
    for origin, time in _finishes(history):
        document = published.get(origin)
        if document is None or document.timestamp > time:
            yield f"{origin[:2]} offset {origin[2]} was committed before its document"


def outputs_match_results(history):
    """A result has the outputs whose conditions it meets before it is committed, and no other."""
    found, committed = history.outputs_by_place(), dict(reversed(list(_finishes(history))))
    for origin, record in history.first_documents().items():
        id = record.document["value"]
        if id and origin[0] == history.topic_with_outputs:
            for output in ("all", "odd") if id[-1] in "13579" else ("all",):
                written = found.pop((origin, output), [])
                if not written or written[0].timestamp > committed.get(origin, math.inf):
                    yield f"{id} was not on the output {output} when it was committed"
                elif any((one.key, one.document["id"]) != (record.key, id) for one in written):
                    yield f"{id} has another key or value on the output {output}"
                elif history.exactly_once and len(written) > 1:
                    yield f"{id} is {len(written)} times on the output {output}"
    yield from (f"{origin} should not be on the output {output}" for origin, output in found)


def outputs_in_key_order(history):
    latest, kept = {}, _requests(history)
    for (origin, output), (record, *_) in sorted(history.outputs_by_place().items()):
        if origin not in kept:
            continue
        key = *origin[:2], record.key, output
        before, latest[key] = latest.get(key, record), record
        if record.key and (record.partition != before.partition or record.offset < before.offset):
            yield f"{record.document['id']} overtook an earlier one on the output {output}"


def checkpoints_never_regress(history):
    """Beyond its offset only an at_least_once checkpoint may claim less, in order to fit."""
    for tp, before, commit in _steps(history):
        now = commit.checkpoint
        # The lowest offset that it newly calls unfinished.
        lowest = min({*now.unfinished} - {*before.unfinished}, default=now.frontier)
        if now.offset < before.offset:
            yield f"{tp} went back from {before.offset} to {now.offset}"
        elif history.exactly_once and lowest < before.frontier:
            yield f"{tp} forgot records that were finished, at offset {now.offset}"


def lag_drains(history):
    if history.lag:
        yield f"the lag stayed at {history.lag}"


def no_open_transaction(history):
    yield from (f"a transaction is open on {place}" for place in history.open_transactions)


def repeats_are_bounded(history):
    if (count := len(history.repeats())) > history.repeats_allowed:
        yield f"{count} calls were repeated; the faults explain {history.repeats_allowed}"


def silences(history):
    """(seconds, end, partition) for each time that a partition had work and showed no document.

    The time in which no worker could have worked does not count.
    """
    if history.exactly_once:
        shown = dict(_finishes(history))
    else:
        shown = {origin: record.timestamp for origin, record in history.first_documents().items()}
    spans = defaultdict(list)
    for origin, request in _requests(history).items():
        ended = shown[origin] / 1000 if origin in shown else history.ended
        spans[origin[:2]].append((ended, history.sent.get(request.document["id"], ended)))
    for tp, own in spans.items():
        own.sort(reverse=True)
        waiting_since = math.inf
        for (end, sent), (before, _) in pairwise([*own, (-math.inf, 0)]):
            waiting_since = min(waiting_since, sent)
            if end - (start := max(before, waiting_since)) > 0.5:
                excused = sum(max(0, min(end, z) - max(start, a)) for a, z in history.standstills)
                yield end - start - excused, end, tp


def silence_is_bounded(history):
    for seconds, end, tp in silences(history):
        if seconds > LONGEST_SILENCE:
            yield f"{tp} was silent for {seconds:.0f} s, after {history.fault_before(end)}"


def workers_end_cleanly(history):
    yield from history.bad_exits


CHECKERS = (
    nothing_lost,
    no_duplicates,
    no_phantoms,
    right_answers,
    key_order,
    checkpoints_are_backed,
    outputs_match_results,
    outputs_in_key_order,
    checkpoints_never_regress,
    lag_drains,
    no_open_transaction,
    repeats_are_bounded,
    silence_is_bounded,
    workers_end_cleanly,
)


def judge(history):
    """The broken promises by name, each with what broke it."""
    checkers = CHECKERS + (SPENDING_CHECKERS if history.spending else ())
    verdicts = {checker.__name__: list(checker(history)) for checker in checkers}
    return {name: faults for name, faults in verdicts.items() if faults}
