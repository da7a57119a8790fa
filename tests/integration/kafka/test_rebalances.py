from collections import Counter
from functools import partial

from tests.harness.waiting import wait_for
from worker.kafka.consuming.checkpoint import Checkpoint


def test_a_crash_repeats_only_the_stuck_call_and_none_behind_it(rig, provider, delivery):
    texts = [f"r{n}" for n in range(2000)]
    provider.hold("stuck")
    worker = rig.start()
    rig.send("stuck", *texts, partition=0)
    rig.records(2000)
    wait_for(lambda: worker.metric("intent_consumer_lag", topic=rig.requests) == 1)
    metadata = partial(rig.topics.metadata, rig.group, rig.requests)
    wait_for(lambda: Checkpoint.decode(0, metadata().get(0)).frontier == 2001)
    wait_for(lambda: Checkpoint.decode(0, metadata()[0]).unfinished == (0,))
    worker.kill()
    provider.release()
    rig.start()
    rig.drained()
    assert provider.calls == Counter([*texts, "stuck", "stuck"])
    assert len(rig.records(2001)) == 2001
