"""Workers of this version and of 0.1.0 in one group, on each other's checkpoints."""

import os
import subprocess
from collections import Counter

import pytest

from tests.conftest import unavailable
from tests.harness.release import release_folder
from tests.harness.waiting import wait_for
from worker.kafka.consuming.checkpoint import UNMARKED, Checkpoint


@pytest.fixture
def released():
    try:
        folder = release_folder()
    except (subprocess.CalledProcessError, FileNotFoundError):
        unavailable("needs git, and a clone whose history reaches back to version 0.1.0")
    return {"env": os.environ | {"PYTHONPATH": str(folder)}, "program": ("-P", "-m", "worker")}


def test_a_rolling_upgrade_and_its_rollback_repeat_nothing(rig, provider, delivery, released):
    def checkpoints():
        offsets = rig.topics.committed(rig.group, rig.requests)
        metadata = rig.topics.metadata(rig.group, rig.requests)
        try:
            return [Checkpoint.decode(offsets[n][0], metadata[n]) for n in range(2)]
        except ValueError:  # a commit came between the two reads
            return checkpoints()

    rig.create(rig.requests, 2)
    rig.route(start="latest")
    rig.configure(shutdown_timeout="2s")
    provider.hold("open0", "open1")
    former, sent = None, []
    for step, options in enumerate((released, {}, released)):
        worker = rig.start(**options)
        if former:
            wait_for(lambda worker=worker: worker.partitions())
            assert former.stop() == 0
            wait_for(lambda worker=worker: len(worker.partitions()) == 2)
        for partition in range(2):
            texts = [f"open{partition}"] * (not step) + [f"r{step}{partition}"]
            rig.send(*texts, partition=partition)
            sent += texts
        wait_for(lambda step=step: {one.frontier for one in checkpoints()} == {step + 2})
        assert {(one.unfinished, one.mark != UNMARKED) for one in checkpoints()} == {
            ((0,), step == 1)
        }
        former = worker
    provider.release()
    rig.drained()
    assert Counter(record.document["id"] for record in rig.records(8)) == Counter(sent)
    assert {count for text, count in provider.calls.items() if text[0] == "r"} == {1}
    assert not any(worker.events("checkpoint_unreadable") for worker in rig.workers)
