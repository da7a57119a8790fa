"""Every use of a private name of aiokafka, and every change to it. Read this before upgrading."""

import asyncio
import functools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any

from aiokafka import errors as codes
from aiokafka.conn import AIOKafkaConnection, CloseReason

from worker.concurrency.tasks import cancel_and_wait

CLIENT_ID = "intent-worker"


class InvalidRecord(codes.BrokerResponseError):  # type: ignore[misc]
    errno = 87
    message = "INVALID_RECORD"


# Codes that aiokafka lacks, and would report as it does any failure within a broker. Each means
# that a partition's leader has changed, or its topic.
_OF_A_CHANGED_LOG = {
    74: "FencedLeaderEpoch",
    75: "UnknownLeaderEpoch",
    78: "OffsetNotAvailable",
    100: "UnknownTopicId",
    103: "InconsistentTopicId",
}


@functools.cache
def patch_aiokafka() -> None:
    """Once, before the first client is made. It holds for every user of aiokafka in the process."""
    codes.kafka_errors.setdefault(InvalidRecord.errno, InvalidRecord)
    for code, name in _OF_A_CHANGED_LOG.items():
        traits = {"errno": code, "retriable": True, "invalid_metadata": True}
        codes.kafka_errors.setdefault(code, type(name, (codes.BrokerResponseError,), traits))
    # It makes its connections itself, so the only place to mend them is their class.
    AIOKafkaConnection.send = _translating_reset(AIOKafkaConnection.send)
    AIOKafkaConnection._send_sasl_token = _translating_reset(AIOKafkaConnection._send_sasl_token)


def _translating_reset(write: Callable[..., Any]) -> Callable[..., Any]:
    """Under uvloop, writing to a socket that has just been reset raises RuntimeError.

    aiokafka expects OSError. Any other error ends the task that sends, and its owner then hangs.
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


def abort(connection: Any) -> None:
    """Its own `close` keeps what is unsent, for a broker that may read it much later or never."""
    if connection._writer:
        connection._writer.transport.abort()
    connection.close()


class ClientContract(ABC):
    """What aiokafka's producer and coordinator ask of their client, by private names."""

    _client_id = CLIENT_ID

    @abstractmethod
    def force_metadata_update(self) -> Awaitable[bool]: ...

    @abstractmethod
    async def partitions_of(self, topic: str) -> set[int]: ...

    async def _maybe_wait_metadata(self) -> None:
        await self.force_metadata_update()

    async def _wait_on_metadata(self, topic: str) -> set[int]:
        return await self.partitions_of(topic)


def give_client(producer: Any, client: Any) -> None:
    """In place of the one that it has made, before it starts."""
    producer.client = producer._sender.client = client
    producer._metadata = producer._message_accumulator._cluster = client.cluster


def batch_sizes(request: Any) -> list[int]:
    """Of a request to produce."""
    return [len(batch) for _, batches in request._topics for _, batch in batches]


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
