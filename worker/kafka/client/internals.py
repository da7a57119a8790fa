"""Every use of a private name of aiokafka, and every change to it. Read this before upgrading."""

import asyncio
import functools
from collections.abc import Callable
from typing import Any

from aiokafka import errors as codes
from aiokafka.conn import AIOKafkaConnection, CloseReason

from worker.concurrency.tasks import cancel_and_wait


class InvalidRecord(codes.BrokerResponseError):  # type: ignore[misc]
    errno = 87
    message = "INVALID_RECORD"


@functools.cache
def patch_aiokafka() -> None:
    """Once, before the first client is made. It holds for every user of aiokafka in the process."""
    # aiokafka lacks this code, and would report it as it does any failure within a broker.
    codes.kafka_errors.setdefault(InvalidRecord.errno, InvalidRecord)
    # It makes its connections itself, so the only place to mend them is their class.
    AIOKafkaConnection.send = _translating_reset(AIOKafkaConnection.send)
    AIOKafkaConnection._send_sasl_token = _translating_reset(AIOKafkaConnection._send_sasl_token)


def _translating_reset(write: Callable[..., Any]) -> Callable[..., Any]:
    """Under uvloop, writing to a socket that has just been reset raises RuntimeError.

    aiokafka expects OSError. Any other error ends its metadata task, and the client then hangs.
    """

    @functools.wraps(write)
    def guarded(connection: Any, *args: Any, **options: Any) -> Any:
        try:
            return write(connection, *args, **options)
        except RuntimeError as error:
            if connection._writer is None or not connection._writer.is_closing():
                raise
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
            raise codes.KafkaConnectionError("the broker closed the connection") from error

    return guarded


def has_negotiated(connection: Any) -> bool:
    """Whether the other side has answered in Kafka's protocol."""
    return bool(connection._versions)


def transaction_outcome(producer: Any) -> "asyncio.Future[None]":
    """Of the transaction that has just begun."""
    outcome: asyncio.Future[None] = producer._txn_manager._transaction_waiter
    return outcome


async def stop_producer(producer: Any) -> None:
    """Its own `stop` never returns while the broker is away."""
    producer._closed = True
    try:
        await cancel_and_wait(producer._sender.sender_task)
    finally:
        await producer.client.close()


def is_coordinating(coordinator: Any) -> bool:
    return not coordinator._coordination_task.done()


async def stop_coordinator(coordinator: Any, client: Any) -> None:
    """Its own `close` waits for a broker without limit."""
    coordinator._closing.set_result(None)
    client.cluster.remove_listener(coordinator._handle_metadata_update)
    await cancel_and_wait(
        coordinator._coordination_task,
        coordinator._heartbeat_task,
        coordinator._commit_refresh_task,
    )
