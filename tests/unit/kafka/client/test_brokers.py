"""Which broker is asked and believed, with connections that answer as the test says."""

import asyncio
import contextlib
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
SLOW_WRITE = SimpleNamespace(API_KEY=0, seconds=20)


def view(nodes=(1, 2, 3), epoch=0, cluster_id="ours"):
    topic = 0, "t", b"i" * 16, False, [(0, 0, nodes[0], epoch)], 0
    brokers = [(node, f"node{node}", 9092, None) for node in nodes]
    return SimpleNamespace(API_VERSION=10, cluster_id=cluster_id, brokers=brokers, topics=[topic])


@pytest.fixture
async def hosts(jumping_clock, monkeypatch):
    """What each answers to everything. None if it is frozen; one that is missing refuses."""
    hosts = UserDict({name: view() for name in ("bootstrap", "node1", "node2", "node3")})
    hosts.connections, hosts.full = [], set()  # those that take no further connection
    hosts.forgets_after = float("inf")  # a firewall, when a connection is idle

    class Connection:
        renew_at, is_dead = float("inf"), False

        def __init__(self, host, port, max_idle_ms, **_):
            self.host, self.closed = host, asyncio.Event()
            self.max_idle, self.used_at = max_idle_ms / 1000, time.monotonic()
            hosts.connections.append(self)

        def connected(self):
            return not self.closed.is_set() and time.monotonic() - self.used_at < self.max_idle

        async def connect(self):
            if self.host not in hosts or self.host in hosts.full:
                self.closed.set()
                raise ConnectionRefusedError
            await self.send(None)

        async def send(self, request):
            self.is_dead |= time.monotonic() - self.used_at > hosts.forgets_after
            self.used_at = time.monotonic()
            if self.is_dead or hosts.get(self.host) is None:
                await self.closed.wait()
            if request is SLOW_WRITE:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.closed.wait(), request.seconds)
            if self.closed.is_set():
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


@pytest.fixture
async def far(hosts, client):
    """The node that joined last, and so is the last to be asked for the cluster's state."""
    for nodes in range(1, 7), range(1, 8):
        hosts.update({f"node{node}": view(nodes) for node in nodes})
        await asyncio.sleep(20)
    return nodes[-1]


async def keep_busy(client, node, seconds):
    for _ in range(seconds):
        await client.send(node, HEARTBEAT)
        await asyncio.sleep(1)


def lose_all(hosts):
    for connection in hosts.connections:
        connection.is_dead = True


async def seconds_to_recover(client, node):
    """One request fails on the dead connection, and the next is answered."""
    began = time.monotonic()
    with pytest.raises(KafkaError):
        await client.send(node, HEARTBEAT)
    assert await client.send(node, HEARTBEAT)
    return time.monotonic() - began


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


@pytest.mark.parametrize("is_far", [False, True])
@pytest.mark.parametrize("past", ["none", "restarted", "lost before"])
async def test_a_dead_connection_to_a_live_broker_is_found_out_by_a_spare(
    hosts, client, far, is_far, past
):
    node = far if is_far else 1
    await keep_busy(client, node, 10)
    if past == "restarted":
        answer = hosts.pop(f"node{node}")
        for connection in hosts.connections:
            if connection.host == f"node{node}":
                connection.closed.set()
        assert not await client.ready(node)
        hosts[f"node{node}"] = answer
    if past == "lost before":
        lose_all(hosts)
        await seconds_to_recover(client, node)
    await keep_busy(client, node, 2)
    lose_all(hosts)
    assert 1 < await seconds_to_recover(client, node) < 15


@pytest.mark.parametrize("busy", [30, 150])
async def test_connections_that_die_unused_are_replaced_before_they_are_needed(
    hosts, client, far, busy
):
    await keep_busy(client, far, busy)
    lose_all(hosts)
    await asyncio.sleep(40)
    assert await asyncio.wait_for(client.send(far, HEARTBEAT), 1)


@pytest.mark.parametrize("is_used_anew", [False, True])
async def test_a_slow_write_outlasts_a_firewall_that_forgets_idle_connections(
    hosts, client, far, is_used_anew
):
    hosts.forgets_after = 60
    await keep_busy(client, far, 90)
    if is_used_anew:  # when the spare has lain idle too, and is not yet closed
        await asyncio.sleep(270)
    assert await client.send(far, SLOW_WRITE)


async def test_a_spare_that_is_refused_is_tried_no_more_often_than_one_is_asked(hosts, client, far):
    await client.send(far, HEARTBEAT)
    hosts.full.add(f"node{far}")
    before = len(hosts.connections)
    await keep_busy(client, far, 100)
    assert len(hosts.connections) - before <= 20
    hosts.full.clear()
    await keep_busy(client, far, 8)
    lose_all(hosts)
    assert await seconds_to_recover(client, far) < 15


async def test_a_broker_that_is_cut_off_from_the_rest_is_not_believed_for_long(hosts, client):
    hosts["node2"] = hosts["node3"] = view((2, 3), 1)
    await asyncio.sleep(15)
    for _ in range(100):
        assert client.brokers.view.brokers.keys() == {2, 3}
        await asyncio.sleep(1)


async def test_brokers_that_are_behind_stay_suspect_though_their_spares_answer(hosts, client, far):
    for node in 1, 2, 3:
        await client.send(node, HEARTBEAT)
    hosts.update({f"node{node}": view(range(1, 8), 1) for node in range(4, 8)})
    client.brokers.view.topics["t"].leaders[0] = 1, 1
    assert not await client.force_metadata_update()
    for _ in range(25):
        assert await client.force_metadata_update()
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
