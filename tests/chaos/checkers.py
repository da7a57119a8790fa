"""One function for each promise. Each yields what breaks it."""

from bisect import bisect_left
from collections import Counter, defaultdict

from worker.kafka.consuming.checkpoint import Checkpoint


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
    """No document without a request; one in an aborted transaction is none."""
    for record in history.documents:
        if record.document["id"] not in history.sent:
            yield f"{record.document['id']} was never sent"


def right_answers(history):
    """Each is its own request's, on the right topic, and no fault turned it into a failure."""
    for record in history.documents:
        document = record.document
        outcome = document["failure"]["reason"] if document["failure"] else document["value"]
        hopeless = document["id"].startswith("bad")
        expected = ("attempts_exhausted", "failures") if hopeless else (document["id"], "results")
        if (outcome, record.topic.rpartition(".")[2]) != expected:
            yield f"{document['id']} got {outcome} on {record.topic}"


def key_order(history):
    """Of first documents. One transaction shows its two topics at once, in either order."""
    latest_offset, latest_time = {}, {}
    # A request that compaction removed is one that a successor cannot know of, or wait for.
    kept = {(record.topic, record.partition, record.offset) for record in history.inputs}
    for origin, record in sorted(history.first_documents().items()):
        if origin not in kept:
            continue
        key = *origin[:2], record.key
        early = record.offset < latest_offset.get((key, record.topic), -1)
        if not history.exactly_once:
            early |= record.timestamp < latest_time.get(key, 0)
        if record.key is not None and early:
            yield f"{record.document['id']} overtook an earlier request of {record.key}"
        latest_offset[key, record.topic], latest_time[key] = record.offset, record.timestamp


def checkpoints_are_backed(history):
    """No commit calls a record finished before its document is in the log."""
    published, offsets = history.first_documents(), defaultdict(list)
    for record in history.inputs:
        offsets[record.topic, record.partition].append(record.offset)
    previous = defaultdict(lambda: Checkpoint(0))
    for commit in history.commits:
        tp, now = (commit.topic, commit.partition), commit.checkpoint
        before, previous[tp], held = previous[tp], now, offsets[tp]
        passed = held[bisect_left(held, before.frontier) : bisect_left(held, now.frontier)]
        for offset in {*before.unfinished, *passed} - set(now.unfinished):
            at = bisect_left(held, offset)
            if offset < now.frontier and held[at : at + 1] == [offset]:
                document = published.get((*tp, offset))
                if document is None or document.timestamp > commit.time:
                    yield f"{tp} offset {offset} was committed before its document"


def checkpoints_never_regress(history):
    highest = {}
    for commit in history.commits:
        tp, offset = (commit.topic, commit.partition), commit.checkpoint.offset
        if offset < highest.get(tp, 0):
            yield f"{tp} went back from {highest[tp]} to {offset}"
        highest[tp] = offset


def lag_drains(history):
    if history.lag:
        yield f"the lag stayed at {history.lag}"


def no_open_transaction(history):
    yield from (f"a transaction is open on {place}" for place in history.open_transactions)


def repeats_are_bounded(history):
    if (count := len(history.repeats())) > history.repeats_allowed:
        yield f"{count} calls were repeated; the faults explain {history.repeats_allowed}"


def workers_end_cleanly(history):
    yield from history.bad_exits


CHECKERS = (
    nothing_lost,
    no_duplicates,
    no_phantoms,
    right_answers,
    key_order,
    checkpoints_are_backed,
    checkpoints_never_regress,
    lag_drains,
    no_open_transaction,
    repeats_are_bounded,
    workers_end_cleanly,
)


def judge(history):
    """The broken promises by name, each with what broke it."""
    verdicts = {checker.__name__: list(checker(history)) for checker in CHECKERS}
    return {name: faults for name, faults in verdicts.items() if faults}
