"""Which broker is asked and believed, with connections that answer as the test says."""

import asyncio
import time
from collections import UserDict
from types import SimpleNamespace

import pytest
from aiokafka.errors import KafkaError
from aiokafka.protocol.group import HeartbeatRequest

from worker.kafka.client import internals, lines
from worker.kafka.client.cluster import Cluster
from worker.kafka.settings import KafkaSettings

HEARTBEAT = HeartbeatRequest("g", 1, "m")


def view(nodes=(1, 2, 3), epoch=0, cluster_id="ours"):
    topic = 0, "t", b"i" * 16, False, [(0, 0, nodes[0], epoch)], 0
    brokers = [(node, f"node{node}", 9092, None) for node in nodes]
    return SimpleNamespace(API_VERSION=10, cluster_id=cluster_id, brokers=brokers, topics=[topic])


@pytest.fixture
async def hosts(jumping_clock, monkeypatch):
    """What each answers to everything. None if it is frozen; one that is missing refuses."""
    hosts = UserDict({name: view() for name in ("bootstrap", "node1", "node2", "node3")})
    hosts.connections = []

    class Connection:
        renew_at, is_dead = float("inf"), False

        def __init__(self, host, port, **_):
            self.host, self.closed = host, asyncio.Event()
            hosts.connections.append(self)

        def connected(self):
            return not self.closed.is_set()

        async def connect(self):
            if self.host not in hosts:
                self.closed.set()
                raise ConnectionRefusedError
            await self.send(None)

        async def send(self, request):
            if self.is_dead or hosts.get(self.host) is None:
                await self.closed.wait()
                raise KafkaError
            return hosts[self.host]

    monkeypatch.setattr(lines, "_Connection", Connection)
    monkeypatch.setattr(internals, "abort", lambda connection: connection.closed.set())
    return hosts


@pytest.fixture
async def client(hosts):
    client = await Cluster(KafkaSettings(bootstrap_servers="bootstrap:9092")).connect(None)
    client.set_topics(["t"])
    yield client
    await client.close()
    assert len(asyncio.all_tasks()) == 1


@pytest.mark.parametrize("is_connected", [False, True])
async def test_a_wait_ends_when_the_others_stop_listing_the_broker(hosts, client, is_connected):
    if is_connected:
        await client.send(1, HEARTBEAT)
    hosts["node1"] = hosts["bootstrap"] = None
    waiting = asyncio.create_task(client.send(1, HEARTBEAT))
    await asyncio.sleep(6)
    assert (await client.send(2, HEARTBEAT), waiting.done()) == (hosts["node2"], False)
    hosts["node2"] = hosts["node3"] = view((2, 3), 1)
    await asyncio.sleep(2)
    assert isinstance(waiting.exception(), KafkaError)


@pytest.mark.parametrize("is_transactional", [True, False])
async def test_a_transaction_stops_waiting_for_a_live_broker_once_another_is_lost(
    hosts, client, is_transactional
):
    """That broker may be waiting for the transaction's coordinator, which has frozen."""
    client.is_transactional = is_transactional
    await client.send(2, HEARTBEAT)
    hosts.connections[-1].is_dead = True
    hosts["node1"] = hosts["bootstrap"] = None
    waiting = asyncio.create_task(client.send(2, HEARTBEAT))
    await asyncio.sleep(6)
    assert not waiting.done()
    hosts["node2"] = hosts["node3"] = view((2, 3), 1)
    await asyncio.sleep(4)
    assert waiting.done() == is_transactional
    await asyncio.gather(waiting, return_exceptions=True)


@pytest.mark.parametrize("past", ["none", "restarted", "one of many"])
async def test_a_dead_connection_to_a_live_broker_is_found_out_by_another(hosts, client, past):
    """Also where that broker is not among those that are asked for the cluster's state."""
    nodes = range(1, 8 if past == "one of many" else 4)
    hosts.update({f"node{node}": view(nodes) for node in nodes})
    await asyncio.sleep(20)
    node = nodes[-1]
    if past == "restarted":
        answer = hosts.pop(f"node{node}")
        for connection in hosts.connections:
            if connection.host == f"node{node}":
                connection.closed.set()
        assert not await client.ready(node)
        hosts[f"node{node}"] = answer
    await client.send(node, HEARTBEAT)
    await asyncio.sleep(2)
    for connection in hosts.connections:
        connection.is_dead = True
    began = time.monotonic()
    with pytest.raises(KafkaError):
        await client.send(node, HEARTBEAT)
    assert time.monotonic() - began < 15
    assert await client.send(node, HEARTBEAT)


async def test_a_broker_that_is_cut_off_from_the_rest_is_not_believed_for_long(hosts, client):
    hosts["node2"] = hosts["node3"] = view((2, 3), 1)
    await asyncio.sleep(15)
    for _ in range(100):
        assert client.brokers.view.brokers.keys() == {2, 3}
        await asyncio.sleep(1)


async def test_no_view_replaces_a_later_one(hosts, client):
    hosts["node2"] = view(epoch=1)
    await asyncio.sleep(20)
    for _ in range(20):
        assert await client.force_metadata_update()
        assert client.brokers.view.topics["t"].leaders[0] == (1, 1)


async def test_brokers_that_have_all_moved_are_found_by_the_configured_address(hosts, client):
    hosts["node1"] = view((7,), cluster_id="theirs")
    del hosts["node2"], hosts["node3"]
    hosts["bootstrap"] = hosts["node4"] = view((4,))
    assert await client.force_metadata_update()
    assert client.brokers.view.brokers.keys() == {4}


async def test_a_broker_that_returns_is_found_while_the_others_still_hang(hosts, client):
    hosts.update(node1=None, node2=None, bootstrap=None)
    del hosts["node3"]
    refreshed, began = client.force_metadata_update(), time.monotonic()
    await asyncio.sleep(4)
    hosts["node3"] = view((3,), 1)
    assert await refreshed
    assert time.monotonic() - began < 6
