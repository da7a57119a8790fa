"""Partitions that move between workers while calls are in flight."""

import signal
from collections import Counter

import pytest

from tests.harness.waiting import wait_for

pytestmark = pytest.mark.slow

PARTITIONS = range(4)


@pytest.fixture
def rig(rig, delivery):
    rig.create(rig.requests, len(PARTITIONS))
    rig.configure(kafka={"session_timeout": "4s"})
    return rig


def send_to_each(rig, provider, count):
    texts = {p: [f"p{p}-{n}" for n in range(count)] for p in PARTITIONS}
    for partition, own in texts.items():
        provider.hold(*own)
        rig.send(*own, partition=partition)
    return [text for own in texts.values() for text in own]


def owned(worker):
    return {int(name.rpartition("-")[2]) for name in worker.partitions() or ()}


def settle(*workers):
    def each_has_one_owner():
        shares = [owned(worker) for worker in workers]
        return all(shares) and sorted(p for share in shares for p in share) == list(PARTITIONS)

    wait_for(each_has_one_owner, "the group to settle")


def ids(rig):
    rig.drained()
    return Counter(record.document["id"] for record in rig.records())


def test_a_join_repeats_only_the_calls_on_partitions_that_move(rig, provider):
    first = rig.start()
    texts = send_to_each(rig, provider, 5)
    wait_for(lambda: provider.total() == 20)
    second = rig.start()
    settle(first, second)
    wait_for(lambda: provider.total() == 30)
    moved = owned(second)

    third = rig.start()
    settle(first, second, third)
    assert len(owned(third)) == 1
    wait_for(lambda: provider.total() == 35)
    provider.release()
    assert ids(rig) == Counter(texts)
    moves = {p: (p in moved) + (p in owned(third)) for p in PARTITIONS}
    assert provider.calls == {text: 1 + moves[int(text[1])] for text in texts}


def test_a_worker_that_leaves_by_sigterm_repeats_nothing_though_another_joins(rig, provider):
    first, second = rig.start(), rig.start()
    settle(first, second)
    texts = send_to_each(rig, provider, 5)
    wait_for(lambda: provider.total() == 20)
    staying, leaving = owned(first), owned(second)
    first.signal(signal.SIGTERM)
    second.signal(signal.SIGTERM)
    wait_for(lambda: first.events("stopping") and second.events("stopping"))

    assert owned(rig.start()) == set()
    assert (owned(first), owned(second)) == (staying, leaving)
    provider.release()
    assert (first.process.wait(60), second.process.wait(60)) == (0, 0)
    assert ids(rig) == provider.calls == Counter(texts)


def test_members_that_come_and_go_at_the_cap_neither_pin_a_commit_nor_lose_a_record(rig, provider):
    """The route is full at each revoke, with fetched records that it has not yet started."""
    rig.route(concurrency=8)
    first = rig.start()
    texts = send_to_each(rig, provider, 30)
    wait_for(lambda: provider.total() == 8)
    for _ in range(2):
        visitor = rig.start()
        settle(first, visitor)
        # Work on partitions that left has given its room to those that stayed.
        wait_for(
            lambda v=visitor: v.metric("intent_in_flight") == first.metric("intent_in_flight") == 8
        )
        visitor.kill()
        settle(first)
        assert first.metric("intent_in_flight") <= 8

    provider.release()
    assert ids(rig) == Counter(texts)


def test_a_frozen_worker_wakes_to_one_owner_each_and_publishes_nothing_twice(rig, provider):
    first, second = rig.start(), rig.start()
    settle(first, second)
    texts = send_to_each(rig, provider, 5)
    wait_for(lambda: provider.total() == 20)
    assignments = len(first.events("partitions_assigned"))
    first.signal(signal.SIGSTOP)
    provider.release()  # its answers now wait in its sockets
    settle(second)
    assert ids(rig) == Counter(texts)

    first.signal(signal.SIGCONT)
    wait_for(lambda: len(first.events("partitions_assigned")) > assignments)
    settle(first, second)
    later = send_to_each(rig, provider, 6)
    provider.release()
    assert ids(rig) == Counter(texts + later)


@pytest.mark.parametrize("has_rebalanced", [False, True])
def test_a_group_that_the_brokers_have_forgotten_is_reported(rig, has_rebalanced):
    first = rig.start()
    if has_rebalanced:
        settle(first, second := rig.start())
        second.stop()
    settle(first)
    assert not first.events("group_went_back")

    def is_deleted():  # which is refused while it has a member
        return not rig.topics.admin.delete_consumer_groups([rig.group])[rig.group].exception()

    with first.frozen():
        wait_for(is_deleted)
    (report,) = wait_for(lambda: first.events("group_went_back"))
    assert (report["group"], report["generation"]) == (rig.group, 1)
    assert report["before"] >= (3 if has_rebalanced else 1)


def test_a_checkpoint_never_passes_the_log_end_while_heads_finish_in_rebalances(rig, provider):
    rig.configure(kafka={"commit_interval": "1ms"})
    first = rig.start()
    texts = send_to_each(rig, provider, 3)
    wait_for(lambda: provider.total() == 12)
    second = rig.launch()
    for text in reversed(texts):
        provider.release(text)
        assert all(at <= end for at, end in rig.topics.committed(rig.group, rig.requests).values())
    settle(first, second)
    assert ids(rig).keys() == set(texts)
    assert not first.events("checkpoint_beyond_log") + second.events("checkpoint_beyond_log")
