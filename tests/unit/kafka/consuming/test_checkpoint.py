import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from worker.kafka.consuming.checkpoint import Checkpoint, Mark, UnreadableCheckpointError
from worker.kafka.consuming.progress import Progress

seeded = settings(derandomize=True, max_examples=200, deadline=None)


@pytest.mark.parametrize(
    ("offset", "metadata", "checkpoint"),
    [
        (17, "iw1:K2kyDQAR", Checkpoint(17)),
        (5, "iw1:cUPLwwAFAqUCAftD", Checkpoint(9000, (5, 6, 300))),
        (0, "iw1:ai86wwFjYBwFgwoAAA==", Checkpoint(400, tuple(range(0, 400, 2)))),
    ],
)
def test_format_1_as_it_is_stored(offset, metadata, checkpoint):
    assert Checkpoint.decode(offset, metadata) == checkpoint


@pytest.mark.parametrize("metadata", [None, "", "set by another tool"])
def test_a_commit_of_another_program_is_a_plain_offset(metadata):
    assert Checkpoint.decode(40, metadata) == Checkpoint(40)


@pytest.mark.parametrize(
    ("offset", "metadata", "cause"),
    [
        (5, "iw2:AAAA", "iw2, is newer"),
        (5, "iw1:", "damaged"),
        (5, "iw1:not base64", "damaged"),
        (5, Checkpoint(9000, (5, 6, 300)).encode()[:-4], "damaged"),
        (6, Checkpoint(9000, (5, 6, 300)).encode(), "made for offset 5, not 6"),
    ],
)
def test_one_of_ours_that_cannot_be_trusted_says_why(offset, metadata, cause):
    with pytest.raises(UnreadableCheckpointError, match=cause):
        Checkpoint.decode(offset, metadata)


def test_a_thousand_stragglers_over_millions_of_offsets_fit_a_brokers_limit():
    stragglers = sorted(random.Random(1).sample(range(10**12, 10**12 + 2_000_000), 1000))
    assert len(Checkpoint(10**12 + 2_000_000, tuple(stragglers)).encode()) < 4096


def finished(checkpoint, offsets):
    return {o for o in offsets if o < checkpoint.frontier and o not in checkpoint.unfinished}


@seeded
@given(st.sets(st.integers(0, 300), min_size=1), st.integers(0, 2**62))
def test_it_survives_storing_and_a_halved_one_only_claims_less(offsets, base):
    checkpoint = Checkpoint.of(base + 302, [base + offset for offset in sorted(offsets)])
    assert Checkpoint.decode(checkpoint.offset, checkpoint.encode()) == checkpoint
    everything = range(base, base + 302)
    assert finished(checkpoint.halved(), everything) < finished(checkpoint, everything)
    assert checkpoint.halved().offset == checkpoint.offset


@seeded
@given(st.sets(st.integers(0, 80), min_size=1), st.randoms(use_true_random=False))
def test_over_any_crashes_and_handovers_each_record_is_finished_exactly_once(log, chance):
    """Two workers take turns at a log with gaps, and store a checkpoint with each finish."""
    stored, published, skipped = Checkpoint(0), [], {o for o in log if chance.random() < 0.2}
    workers = [Progress(stored), Progress(stored)]
    owner = workers[0]
    for step in range(400):
        action = chance.choice("rrrffhc") if step < 150 else "rf"[step % 2]
        if action == "r":
            offset = min((o for o in log if o >= owner.next_wanted), default=None)
            if offset is None:
                owner.passed(max(log) + 2)
            elif owner.take(offset) and offset not in skipped:
                owner.open[offset] = offset
        elif action == "f" and owner.open:
            done = {chance.choice(list(owner.open))}
            least = chance.random() < 0.5
            stored = owner.least_checkpoint(stored, done) if least else owner.checkpoint(done)
            published += [owner.open.pop(offset) for offset in done]
        elif action == "h":
            owner = chance.choice(workers)
            for offset in owner.merge(stored):
                del owner.open[offset]
        elif action == "c":
            crashed = workers.index(owner)
            owner = workers[crashed] = Progress(stored)
        assert finished(stored, log) - skipped == set(published)
    assert sorted(published) == sorted(log - skipped)
    assert owner.checkpoint() == Checkpoint(max(log) + 2)


@pytest.mark.parametrize("unfinished", [(), (3, 5), tuple(range(0, 4000, 2))])
@pytest.mark.parametrize("mark", [Mark(2**56 - 1, 2**31 - 1, 2**62, 5000), Mark(began_with=1)])
def test_a_mark_comes_back(unfinished, mark):
    checkpoint = Checkpoint(5000, unfinished, mark)
    assert Checkpoint.decode(checkpoint.offset, checkpoint.encode()) == checkpoint
    assert len(Checkpoint(2**62, (), mark).encode()) <= 64  # the least that a limit shrinks to
