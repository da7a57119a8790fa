import asyncio
import socket
import struct

import pytest
import uvloop
from aiokafka.conn import AIOKafkaConnection
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.admin import ApiVersionRequest

from worker.kafka.client import internals


def test_writing_to_a_connection_that_the_peer_reset_is_a_broker_error_under_uvloop():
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
                connection.send(ApiVersionRequest())
            assert not connection.connected()

    internals.patch_aiokafka()
    uvloop.run(write_after_a_reset())
