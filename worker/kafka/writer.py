"""One aiokafka producer, used until its first error.

After an error its sequence numbers may be spent for good, and with no broker its `stop` never
returns. So it is thrown away, and the documents, which were kept, go out through a new one.
"""

import asyncio
import random
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka.partitioner import murmur2
from aiokafka.structs import OffsetAndMetadata

from worker.concurrency.tasks import cancel_and_wait
from worker.kafka.connection import BROKER_ERRORS, BrokerError, Connections, explain
from worker.kafka.documents import Document
from worker.kafka.rounds import Destination, Round, SizeLimits


class UnfitError(BrokerError):
    """A topic refused a batch for a reason that is now known, so the next round will fit."""


class Writer:
    def __init__(
        self, connections: Connections, limits: SizeLimits, transactional_id: str | None = None
    ) -> None:
        self._limits = limits
        self._producer = AIOKafkaProducer(
            **connections.options(),
            enable_idempotence=True,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(2000 * connections.settings.request_timeout),
            max_batch_size=2**30,  # rounds decide the size of a batch
            retry_backoff_ms=50,
        )
        self._partitions: dict[str, tuple[int, int]] = {}

    async def open(self) -> None:
        """With a transactional id, this fences whoever had it, and ends their transaction."""
        await self._producer.start()

    async def prepare(self, topics: list[str]) -> None:
        """Before each round. Its records with no key go to one partition, for larger batches."""
        for topic in topics:
            try:
                existing = await self._producer.partitions_for(topic)
            except BROKER_ERRORS as error:
                raise BrokerError(explain(error, f"write to the topic {topic}")) from error
            led = self._producer.client.cluster.available_partitions_for_topic(topic)
            self._partitions[topic] = len(existing), random.choice(tuple(led or existing))

    def partition_for(self, topic: str, key: bytes | None) -> int:
        """As Kafka's Java client chooses."""
        count, keyless = self._partitions[topic]
        return keyless if key is None or count == 1 else int(murmur2(key) & 0x7FFFFFFF) % count

    async def send(self, round_: Round) -> None:
        """Marks each document that is acknowledged, also when others fail or time runs out."""
        sent = {}
        for destination, documents in round_.batches.items():
            batch = self._producer.create_batch()
            for one in documents:
                batch.append(timestamp=None, key=one.key, value=one.value, headers=one.headers)
            topic, partition = destination
            sent[destination] = await self._producer.send_batch(batch, topic, partition=partition)
        try:
            if sent:
                await asyncio.wait(sent.values())
        finally:
            failures = [self._settle(at, round_.batches[at], answer) for at, answer in sent.items()]
        for failure in filter(None, failures):
            raise failure

    def _settle(self, at: Destination, documents: list[Document], answer: Any) -> Exception | None:
        if answer.cancel() or answer.cancelled():
            return TimeoutError()
        error = answer.exception()
        if error is None:
            for document in documents:
                document.acknowledged = True
            return None
        cause = explain(error, f"write to the topic {at[0]}")
        if self._limits.learn(at[0], documents, error):
            return UnfitError(cause)
        return BrokerError(cause)

    async def transact(
        self, round_: Round, group: str, tp: Any, offset: int, metadata: str
    ) -> None:
        await self._producer.begin_transaction()
        outcome = self._producer._txn_manager._transaction_waiter
        try:
            # Every batch is seen to succeed first: aiokafka would commit despite a failed one.
            await self.send(round_)
        except BrokerError:
            if outcome.done() and not outcome.cancelled() and (refusal := outcome.exception()):
                raise refusal from None  # it names the cause; the batches only show the aftermath
            raise
        offsets = {tp: OffsetAndMetadata(offset, metadata)}
        await self._producer.send_offsets_to_transaction(offsets, group)
        await self._producer.commit_transaction()

    async def discard(self) -> None:
        producer = self._producer
        producer._closed = True
        try:
            await cancel_and_wait(producer._sender.sender_task)
            ending = producer._txn_manager._transaction_waiter
            if ending and ending.done() and not ending.cancelled():
                ending.exception()  # seen, so that asyncio does not log it
        finally:
            await producer.client.close()
