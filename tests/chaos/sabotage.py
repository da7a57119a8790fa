"""A worker with one part broken on purpose, to show that a checker can fail.

python -m tests.chaos.sabotage NAME serve --config FILE
"""

import asyncio
import sys
import uuid

from msgspec.structs import replace

from worker.app import process
from worker.cli import main
from worker.kafka import handling
from worker.kafka.client import protocol
from worker.kafka.consuming import partition, progress
from worker.kafka.consuming.checkpoint import Checkpoint
from worker.kafka.publishing import exactly_once
from worker.kafka.route import Route
from worker.records import outputs
from worker.records.record import Outgoing
from worker.spending.ledger import Ledger
from worker.spending.page import Page


def commit_what_was_only_read():
    progress.Progress.checkpoint = lambda self, done=(): Checkpoint(self.frontier)


def start_over_after_a_crash():
    Checkpoint.decode = lambda offset, metadata: Checkpoint(0)


def ignore_keys():
    partition.Partition.add = lambda self, job: (
        setattr(job, "key", None) or self.progress.open.update({job.offset: job})
    )


def read_aborted_records():
    protocol.READ_COMMITTED = 0


def garble_answers():
    publish = handling.publications
    handling.publications = lambda route, result, *rest: publish(
        route, replace(result, value="other"), *rest
    )


def forget_an_output():
    written = outputs.Outputs.written
    outputs.Outputs.written = lambda self, values, writers: written(self, values[:1], writers)


def stop_before_transaction_markers():
    progress.Progress.passed = lambda self, offset: None


def leave_a_transaction_open():
    flush, strays = exactly_once.ExactlyOnce._flush, []

    async def flush_and_begin(self, partitions, seconds):
        await flush(self, partitions, seconds)
        topic = self._route.settings.results
        strays.append(stray := self._route.cluster.producer(uuid.uuid4().hex))
        await stray.open([topic])
        await stray.begin()
        await stray.send_all(topic, [Outgoing(None, b"{}")], 1000)

    exactly_once.ExactlyOnce._flush = lambda self, partitions, seconds: (
        flush_and_begin if self._route.health.phase == "stopping" else flush
    )(self, partitions, seconds)


def doze_at_first():
    keep_taking = Route._keep_taking

    async def doze_and_take(self):
        await asyncio.sleep(35)
        await keep_taking(self)

    Route._keep_taking = doze_and_take


def crash_at_sigterm():
    end = process._exit
    process._exit = lambda status: end(70)


def settle_for_half():
    settle = Ledger.settle
    Ledger.settle = lambda self, reservation, cost, once="": settle(
        self, reservation, cost and cost / 2, once
    )


def replay_nothing():
    Page.replay = lambda self, digest: None


# Each with the delivery mode to run it in, and the checkers that must notice.
SABOTAGES = {
    commit_what_was_only_read: ("at_least_once", {"nothing_lost", "checkpoints_are_backed"}),
    start_over_after_a_crash: (
        "exactly_once",
        {"no_duplicates", "checkpoints_never_regress", "repeats_are_bounded"},
    ),
    ignore_keys: ("at_least_once", {"key_order", "outputs_in_key_order"}),
    forget_an_output: ("at_least_once", {"outputs_match_results"}),
    read_aborted_records: ("at_least_once", {"no_phantoms"}),
    garble_answers: ("at_least_once", {"right_answers"}),
    stop_before_transaction_markers: ("at_least_once", {"lag_drains"}),
    leave_a_transaction_open: ("exactly_once", {"no_open_transaction"}),
    doze_at_first: ("at_least_once", {"silence_is_bounded"}),
    crash_at_sigterm: ("at_least_once", {"workers_end_cleanly"}),
}
SPENDING_SABOTAGES = {
    settle_for_half: ("at_least_once", {"ledger_covers_the_bill"}),
    replay_nothing: ("at_least_once", {"replies_are_paid_once"}),
}
SHOW_AFTER_A_CRASH = (commit_what_was_only_read, start_over_after_a_crash, replay_nothing)

if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
