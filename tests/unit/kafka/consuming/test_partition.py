import random

import pytest

from worker.kafka.consuming.checkpoint import Checkpoint, Mark
from worker.kafka.consuming.partition import Change, Job, Partition, State
from worker.records.record import TopicPartition

# A row for each state, and a column for each change. A dot leaves the state as it is.
STATES = """
            ASSIGNED   RESTORED  WRITE_FAILED  WRITE_SUCCEEDED  DECODING_FAILED  REVOKED   RELEASED
RELEASED    RESTORING  .         .             .                .                .         .
RESTORING   .          ACTIVE    .             .                .                RELEASED  RELEASED
ACTIVE      RESTORING  .         BLOCKED       .                HALTED           DRAINING  RELEASED
BLOCKED     RESTORING  .         .             ACTIVE           .                DRAINING  RELEASED
HALTED      RESTORING  ACTIVE    BLOCKED       .                .                DRAINING  RELEASED
DRAINING    RESTORING  .         .             .                .                .         RELEASED
"""


def partition_in(state=State.RESTORING):
    partition = Partition(TopicPartition("in", 0))
    partition.state = state
    return partition


def take(partition, offset, key=None):
    assert partition.progress.take(offset)
    partition.add(job := Job(partition, offset, key, 0, 0))
    return job


def test_each_change_in_each_state():
    def after(state, change):
        (partition := partition_in(state)).on(change)
        return "." if partition.state is state else partition.state.name

    rows = [[state.name, *(after(state, change) for change in Change)] for state in State]
    assert [[change.name for change in Change], *rows] == [
        line.split() for line in STATES.strip().splitlines()
    ]


def test_only_an_active_partition_takes_and_only_an_owned_one_publishes():
    assert [state for state in State if partition_in(state).takes] == [State.ACTIVE]
    silent = {state for state in State if not partition_in(state).publishes}
    assert silent == {State.RELEASED, State.RESTORING}


@pytest.mark.parametrize(
    ("stored", "wanted", "is_committed"),
    [(None, 7, False), (Checkpoint(3), 3, True), (Checkpoint(9, (4,)), 4, True)],
)
def test_a_new_partition_begins_at_its_checkpoint_or_else_the_first_offset(
    stored, wanted, is_committed
):
    partition = partition_in()
    assert not partition.has_position
    assert partition.restore(stored, stored or Checkpoint(7)) == []
    assert (partition.progress.next_wanted, partition.is_committed) == (wanted, is_committed)


@pytest.mark.parametrize(
    ("stored", "done", "wanted"),
    [(None, [], 3), (Checkpoint(0), [], 3), (Checkpoint(9, (1, 5)), [0, 2], 5)],
)
def test_a_partition_that_comes_back_learns_what_another_worker_finished(stored, done, wanted):
    partition = partition_in()
    partition.restore(None, Checkpoint(0))
    jobs = [take(partition, offset) for offset in range(3)]
    assert partition.restore(stored, stored or Checkpoint(0)) == [jobs[offset] for offset in done]
    assert partition.progress.next_wanted == wanted


def test_after_a_cut_the_old_checkpoint_counts_only_below_it_until_it_is_replaced():
    before, now = Mark(1, 0), Mark(1, 1, 5)
    partition, old = partition_in(), Checkpoint(9, (2, 7), before)
    partition.restore(old, old)
    progress = partition.progress
    partition.cut(5, before, now)
    partition.committed(progress, old)  # it was under way
    assert (
        partition.after_cut(old, now) == partition.progress.checkpoint() == Checkpoint(5, (2,), now)
    )
    assert partition.stored is None
    later = Checkpoint(9, (), now)
    assert partition.after_cut(later, now) == later


@pytest.mark.parametrize("seed", range(5))
def test_a_job_is_ready_when_it_has_run_and_is_the_first_of_its_key(seed):
    chance, partition, jobs = random.Random(seed), partition_in(), []
    for offset in range(300):
        if not jobs or (step := chance.random()) < 0.35:
            jobs.append(take(partition, offset, chance.choice([None, b"", b"a", b"b"])))
        elif step < 0.7:
            (job := chance.choice(jobs)).documents = ["a document"]
            partition.mark_ready(job)
        else:
            partition.remove(job := jobs.pop(chance.randrange(len(jobs))))
            assert not partition.holds(job)
        first_of = {job.key: job for job in reversed(jobs)}
        ready = [
            job for job in jobs if job.documents and (job.key is None or first_of[job.key] is job)
        ]
        assert partition.ready == {job.offset: job for job in ready}
