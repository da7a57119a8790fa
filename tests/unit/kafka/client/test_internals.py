"""Each private name of aiokafka that the worker uses, on real objects: an upgrade fails here."""

import ast
import asyncio
import gc
import inspect
import re
import socket
import struct
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import uvloop
from aiokafka import AIOKafkaClient, AIOKafkaProducer
from aiokafka.conn import AIOKafkaConnection
from aiokafka.consumer import group_coordinator
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import SubscriptionState
from aiokafka.errors import KafkaConnectionError, ProducerFenced
from aiokafka.producer import producer as producer_module
from aiokafka.producer import sender
from aiokafka.protocol.admin import ApiVersionRequest
from aiokafka.protocol.produce import ProduceRequest

from worker.kafka.client import internals
from worker.kafka.client.client import Client

PINNED = set()


def pins(names):
    PINNED.update(names.split())
    return lambda test: test


def private_names(path):
    """Those that it imports, or reaches on anything but `self`."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        match node:
            case ast.Attribute(value=ast.Name("self")):
                pass
            case ast.Attribute(attr=name) | ast.alias(name) | ast.ImportFrom(str(name)):
                names += name.split(".")
            case ast.Call(ast.Name("getattr" | "setattr" | "hasattr"), [_, ast.Constant(name), *_]):
                names.append(name)
    return {name for name in names if name.startswith("_") and not name.endswith("__")}


def test_private_names_are_used_in_one_module_and_each_has_a_test_here():
    gc.collect()  # Python 3.11 cannot parse while a finalizer formats a traceback
    used = {path.name: private_names(path) for path in Path(internals.__file__).parent.glob("*.py")}
    assert {name: names for name, names in used.items() if names} == {"internals.py": PINNED}


def test_importing_the_worker_patches_nothing_and_clusters_patch_once():
    code = """if True:
        import pkgutil, worker
        from aiokafka.conn import AIOKafkaConnection as Connection
        from aiokafka.errors import for_code

        def parts():
            return Connection.send, Connection._send_sasl_token, for_code(87)

        original = parts()
        for module in pkgutil.walk_packages(worker.__path__, "worker."):
            if module.name.startswith(("worker.kafka", "worker.app", "worker.api", "worker.cli")):
                __import__(module.name)
        assert parts() == original
        from worker.kafka.client.cluster import Cluster, KafkaSettings
        Cluster(KafkaSettings())
        patched = parts()
        assert not {*patched} & {*original} and for_code(87).__name__ == "InvalidRecord"
        Cluster(KafkaSettings())
        assert parts() == patched
    """
    subprocess.run([sys.executable, "-c", code], check=True)


@pins("_writer _send_sasl_token")
@pytest.mark.parametrize(
    "write", [lambda to: to.send(ApiVersionRequest()), lambda to: to._send_sasl_token(b"token")]
)
def test_writing_to_a_connection_that_the_peer_reset_is_a_broker_error_under_uvloop(write):
    """A load balancer with no broker behind it accepts, and then resets."""

    async def write_after_a_reset():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            connection = AIOKafkaConnection(*listener.getsockname())
            connection._reader, connection._writer = await asyncio.open_connection(
                *listener.getsockname()
            )
            connection._read_task = asyncio.create_task(asyncio.Event().wait())
            peer, _ = listener.accept()
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            peer.close()
            with pytest.raises(ConnectionResetError):
                await connection._writer.wait_closed()
            with pytest.raises(KafkaConnectionError):
                write(connection)
            assert not connection.connected()

    internals.patch_aiokafka()
    uvloop.run(write_after_a_reset())


@pins("_versions")
async def test_a_connection_has_negotiated_once_the_other_side_has_told_its_versions():
    async def tell_versions(reader, writer):
        correlation_id = (await reader.readexactly(12))[8:]
        writer.write(struct.pack(">i4shihhh", 16, correlation_id, 0, 1, 3, 0, 5))

    async with await asyncio.start_server(tell_versions, "127.0.0.1", 0) as server:
        connection = AIOKafkaConnection(*server.sockets[0].getsockname())
        assert not internals.has_negotiated(connection)
        await connection.connect()
        await connection.close()
        assert internals.has_negotiated(connection)


@pins("_metadata _message_accumulator _cluster _topics")
async def test_a_producer_that_is_given_a_client_keeps_nothing_of_its_own(dead_address):
    producer = AIOKafkaProducer(bootstrap_servers=dead_address)
    own, given = producer.client, AIOKafkaClient(bootstrap_servers=dead_address)
    internals.give_client(producer, given)
    for part in (producer, producer._sender, producer._message_accumulator):
        assert not any(value is own or value is own.cluster for value in vars(part).values())
    await internals.stop_producer(producer)
    request = ProduceRequest(None, 1, 1, [("a", [(0, b"12"), (1, b"1")]), ("b", [(0, b"123")])])
    assert internals.batch_sizes(request) == [2, 1, 3]


def test_our_client_has_all_that_the_producer_and_the_coordinator_ask_of_theirs():
    source = "".join(map(inspect.getsource, (group_coordinator, producer_module, sender)))
    asked = set(re.findall(r"client\.(\w+)", source)) - {"cluster"}
    assert "_wait_on_metadata" in asked
    assert not asked - set(dir(Client))


@pins("_txn_manager _transaction_waiter")
async def test_the_outcome_of_a_transaction_holds_the_error_that_ended_it(dead_address):
    producer = AIOKafkaProducer(bootstrap_servers=dead_address, transactional_id="t")
    producer._txn_manager.set_pid_and_epoch(1, 0)
    await producer.begin_transaction()
    outcome = internals.transaction_outcome(producer)
    assert not outcome.done()
    producer._txn_manager.fatal_error(error := ProducerFenced())
    assert outcome.exception() is error
    await internals.stop_producer(producer)


@pins("_sender _closed")
async def test_a_producer_stops_with_no_broker_and_leaves_no_task_or_warning(dead_address):
    producer = AIOKafkaProducer(bootstrap_servers=dead_address)
    await producer._sender.start()
    assert len(asyncio.all_tasks()) == 2
    await internals.stop_producer(producer)
    assert len(asyncio.all_tasks()) == 1
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        del producer
        gc.collect()
    assert not [one for one in warned if "AIOKafkaProducer" in str(one.message)]


@pins("_coordination_task _heartbeat_task _commit_refresh_task _closing _handle_metadata_update")
async def test_a_coordinator_stops_with_no_broker_and_leaves_no_task_or_listener(dead_address):
    client, subscription = AIOKafkaClient(bootstrap_servers=dead_address), SubscriptionState()
    client.coordinator_lookup = lambda *_: asyncio.Future()  # no broker ever answers
    subscription.subscribe({"in"})
    subscription.assign_from_subscribed([])
    coordinator = GroupCoordinator(client, subscription, group_id="g")
    coordinator.member_id = "m"
    coordinator._start_heartbeat_task()
    coordinator.start_commit_offsets_refresh_task(subscription.subscription.assignment)
    await asyncio.sleep(0)
    assert internals.is_coordinating(coordinator)
    assert len(asyncio.all_tasks()) >= 4
    assert client.cluster._listeners
    await internals.stop_coordinator(coordinator, client)
    assert not internals.is_coordinating(coordinator)
    assert (len(asyncio.all_tasks()), len(client.cluster._listeners)) == (1, 0)
    assert coordinator._closing.done()
