"""The promises of a run with the journal and a budget. Each yields what breaks it."""

from bisect import bisect_left
from collections import defaultdict

TO_KEEP = 0.5  # seconds for a reply to get from the provider into the journal
TO_RECOVER = 4.0  # seconds for workers to come back to the store, and to tell it what it lost


def _is_near(time, spans, before=0.0, after=0.0):
    return any(start - before <= time <= end + after for start, end in spans)


def _written_twice(history):
    """After a fault a producer may write a request again, and two records are two requests."""
    origins = defaultdict(set)
    for record in history.inputs:
        origins[record.document["id"]].add((record.topic, record.partition, record.offset))
    for origin, record in history.first_documents().items():
        origins[record.document["id"]].add(origin)
    return {id for id, own in origins.items() if len(own) > 1}


def _timed_out(history):
    """The provider may have sent a reply for which the run no longer waited."""
    documents = (record.document for record in history.documents)
    return {one["id"] for one in documents if any(i["code"] == "timeout" for i in one["issues"])}


def ledger_covers_the_bill(history):
    """At each reading while the store is up, and at the end."""
    spending = history.spending
    for reading in spending.readings:
        time, billed, spent = reading
        is_recovering = _is_near(time, spending.outages, after=TO_RECOVER)
        if spent < billed and (reading is spending.readings[-1] or not is_recovering):
            yield f"the ledger had {spent:g} of {billed:g}, after {history.fault_before(time)}"


def replies_are_paid_once(history):
    """If a worker had the time to keep one, and the store was up both to take and to give it."""
    spending, kept = history.spending, defaultdict(list)

    def is_away(time):
        return _is_near(time, spending.outages, TO_KEEP, TO_RECOVER)

    for time, id in sorted(spending.replies):
        kept[id].append(time)
    excused = _written_twice(history) | _timed_out(history)
    for called, id in history.calls:
        for replied in kept[id][: bisect_left(kept[id], called - TO_KEEP)]:
            is_upset = _is_near(replied, spending.upsets, TO_KEEP, TO_KEEP)
            if not (id in excused or is_upset or is_away(replied) or is_away(called)):
                fault, seconds = history.fault_before(called), called - replied
                yield f"{id} was paid for again {seconds:.1f} s after its reply, after {fault}"
                break


SPENDING_CHECKERS = (ledger_covers_the_bill, replies_are_paid_once)
