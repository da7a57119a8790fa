"""On a real Group, of which only the connection is replaced."""

import asyncio
from types import SimpleNamespace

import pytest
from aiokafka import errors as codes
from aiokafka.cluster import ClusterMetadata

from worker.concurrency.tasks import Supervisor
from worker.kafka.client.group import Group
from worker.kafka.consuming.lease import Lease
from worker.kafka.settings import KafkaSettings
from worker.observe.health import Health


@pytest.mark.parametrize(
    ("is_assigned", "answer", "holds"),
    [
        (True, codes.NoError, True),
        (True, codes.RebalanceInProgressError, True),
        (True, codes.UnknownMemberIdError, False),
        (True, None, False),
        (False, codes.NoError, False),  # the group asks no broker then
    ],
)
async def test_only_the_brokers_own_word_renews_a_lease(jumping_clock, is_assigned, answer, holds):
    async def send(node, request, group):
        return SimpleNamespace(error_code=answer.errno) if answer else await asyncio.Future()

    group = Group("g", SimpleNamespace(settings=KafkaSettings()), Health(), None)
    group._client = SimpleNamespace(send=send, cluster=ClusterMetadata())
    group._coordinator = SimpleNamespace(coordinator_id=0, generation=1, member_id="m")
    group.on_partitions_assigned(set())
    if not is_assigned:
        await group.on_partitions_revoked(set())
    asked = asyncio.Event()
    lease = Lease(group, 30, Supervisor(pytest.fail), asked.set)
    lease.granted()
    assert lease.holds()
    await asyncio.sleep(30)
    assert not lease.holds()
    await asked.wait()
    assert lease.holds() == holds
