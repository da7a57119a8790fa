import random

import pytest

from worker.kafka.consuming.checkpoint import Checkpoint, Mark
from worker.kafka.consuming.lookahead import Lookahead
from worker.kafka.consuming.partition import Job, Partition
from worker.records.record import TopicPartition

chance = random.Random(1)
GAPS = {
    "none": lambda: 1,
    "transaction markers": lambda: 2,
    "regular and wide": lambda: 20_000,
    "a busy neighbour": lambda: chance.randint(1, 20),
    "rare and wide": lambda: chance.randint(1, 100_000),
}


def read_ahead(gap, size):
    partition = Partition(TopicPartition("in", 0))
    partition.restore(None, Checkpoint(10**12, (), Mark(2**55, 900, 10**12, 64)))
    lookahead = Lookahead(partition, size)
    while lookahead.has_room:
        partition.progress.take(offset := partition.progress.frontier + gap() - 1)
        partition.add(Job(partition, offset, None, 0, 0))
        lookahead.took()
    return partition, lookahead


@pytest.mark.parametrize("size", [256, 1024, 4096])
@pytest.mark.parametrize("gaps", GAPS)
def test_the_checkpoint_fits_whichever_records_finish(gaps, size):
    progress = read_ahead(GAPS[gaps], size)[0].progress
    assert progress.open
    for share in (0, 0.1, 0.3, 0.5, 0.7):
        done = {offset for offset in progress.open if chance.random() < share}
        assert len(progress.checkpoint(done).encode()) <= size - 48  # as `exactly_once` needs


@pytest.mark.parametrize("gaps", ["none", "transaction markers"])
def test_the_default_checkpoint_has_room_for_the_default_max_held(gaps):
    assert len(read_ahead(GAPS[gaps], 4096)[0].progress.open) >= 10_000


def test_reading_goes_on_once_some_have_finished():
    partition, lookahead = read_ahead(GAPS["a busy neighbour"], 1024)
    jobs = list(partition.progress.open.values())
    for job in jobs[: len(jobs) // 10]:
        partition.remove(job)
        lookahead.finished()
    assert lookahead.has_room
