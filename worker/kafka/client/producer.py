"""Writes batches, in or out of transactions.

A producer is good until its first error, after which its sequence numbers may be spent for good.
The caller keeps its records, closes it, and sends them through a new one.
"""

import asyncio
import contextlib
import logging
import random
import struct
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import aiokafka
from aiokafka.errors import KafkaConnectionError, RequestTimedOutError
from aiokafka.protocol.produce import ProduceRequest

from worker.kafka.client import internals
from worker.kafka.client.brokers import Brokers
from worker.kafka.client.client import Client
from worker.kafka.client.errors import (
    AIOKAFKA_ERRORS,
    BrokerError,
    DroppedBatch,
    DroppedRequest,
    translated,
    trying_to,
)
from worker.kafka.client.protocol import OF_A_TRANSACTION, PRODUCE
from worker.records.documents import Publication
from worker.records.record import Outgoing, TopicPartition
from worker.runtime.result import Origin

Batches = Mapping[TopicPartition, Sequence[Outgoing | Publication]]
_PAUSES = (0, 0.1, 0.2, 0.4, 0.8)  # before each try of a request that may be too large
log = logging.getLogger(__name__)


def murmur2(key: bytes) -> int:
    """Kafka's hash. aiokafka's goes byte by byte: for a UUID, a twentieth of a request's CPU."""
    words, mix, bits = len(key) // 4, 0x5BD1E995, 0xFFFFFFFF
    hashed = 0x9747B28C ^ len(key)
    for word in struct.unpack_from(f"<{words}I", key):
        word = word * mix & bits
        hashed = (hashed * mix ^ (word ^ word >> 24) * mix) & bits
    if rest := key[4 * words :]:
        hashed = (hashed ^ int.from_bytes(rest, "little")) * mix & bits
    hashed = (hashed ^ hashed >> 13) * mix & bits
    return hashed ^ hashed >> 15


class _Client(Client):
    async def send(self, node: int | None, request: Any, *, group: int = 0) -> Any:
        sizes = internals.batch_sizes(request) if request.API_KEY == PRODUCE else []
        if not self.brokers.request_sizes.surely_fits(sum(sizes)):
            return await self._send_large(node, request, sizes)
        try:
            return await super().send(node, request, group=group)
        except (KafkaConnectionError, RequestTimedOutError) as error:
            if request.API_KEY not in OF_A_TRANSACTION:
                raise
            # It may yet arrive, and would count for the next transaction unless a new producer has
            # fenced it. aiokafka would try again after an error of its own, and ends at this one.
            raise TimeoutError from error

    async def _send_large(self, node: int | None, request: Any, sizes: list[int]) -> Any:
        """It is too large if the broker hangs up on it each time, and answers an empty one."""
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            with contextlib.suppress(KafkaConnectionError):
                response = await super().send(node, request)
                self.brokers.request_sizes.taken(sum(sizes))
                return response
            await super().send(node, ProduceRequest(None, 1, 1000, []))
        log.warning("request_too_large", extra={"bytes": sum(sizes)})
        if len(sizes) == 1:
            raise DroppedBatch
        self.brokers.request_sizes.dropped(sum(sizes))
        raise DroppedRequest


class Producer:
    """Its methods raise BrokerError, and each waits for at most the request timeout."""

    def __init__(self, brokers: Brokers, transactional_id: str | None, idempotent: bool) -> None:
        self.is_transactional = transactional_id is not None
        self._brokers = brokers
        self._seconds = brokers.request_timeout
        self._producer = aiokafka.AIOKafkaProducer(
            acks="all",
            enable_idempotence=idempotent,
            transactional_id=transactional_id,
            request_timeout_ms=int(self._seconds * 1000),
            transaction_timeout_ms=int(2 * self._seconds * 1000),
            max_batch_size=2**30,  # callers decide the size of a batch
            retry_backoff_ms=50,
        )
        client = _Client(brokers)
        client.is_transactional = self.is_transactional
        internals.give_client(self._producer, client)
        self._action = "write"
        self._partitions: dict[str, tuple[int, int]] = {}  # how many, and the one for no key
        self._transaction: asyncio.Future[None] | None = None  # the outcome of an open one

    async def open(self, topics: Sequence[str]) -> None:
        """With a transactional id, this fences whoever had it, and ends their transaction."""
        self._action = f"write to the topic {' and '.join(topics)}"
        async with trying_to(self._action, self._seconds):
            await self._producer.start()

    async def close(self) -> None:
        await internals.stop_producer(self._producer)

    async def locate(self, topics: Iterable[str]) -> None:
        """Before `partition_for`. Keyless records then share a partition, for larger batches."""
        known = self._brokers.metadata
        for topic in topics:
            self._producer.client.topics.add(topic)
            if not (existing := known.partitions_for_topic(topic)):
                async with trying_to(f"write to the topic {topic}", self._seconds):
                    existing = await self._producer.partitions_for(topic)
            led = known.available_partitions_for_topic(topic)
            self._partitions[topic] = len(existing), random.choice(tuple(led or existing))

    async def unthrottled(self) -> None:
        """Returns when the brokers' quotas allow another write, however long that takes."""
        await self._brokers.throttles.wait_out(PRODUCE)

    def partition_for(self, topic: str, key: bytes | None) -> int:
        """As Kafka's Java client chooses."""
        count, keyless = self._partitions[topic]
        return keyless if key is None or count == 1 else (murmur2(key) & 0x7FFFFFFF) % count

    async def send(self, batches: Batches) -> dict[TopicPartition, int | BrokerError]:
        """For each batch its first offset, or why it is not known to be written."""
        outcomes: dict[TopicPartition, int | BrokerError] = {}
        failure, ends_at = None, time.monotonic() + self._seconds
        for part in self._in_requests(batches):
            if failure:
                outcomes |= dict.fromkeys(part, failure)
                continue
            answers = {tp: await self._start(tp, batches[tp]) for tp in part}
            await self._wait_for(answers, ends_at)
            for tp, answer in answers.items():
                is_late = answer.cancel() or answer.cancelled()
                if (error := TimeoutError() if is_late else answer.exception()) is None:
                    outcomes[tp] = answer.result().offset
                else:
                    cause = self._transaction_error() or error
                    outcomes[tp] = translated(cause, f"write to the topic {tp.topic}")
                    failure = BrokerError(f"cannot write to the topic {tp.topic}")
        return outcomes

    async def _wait_for(
        self, answers: "Mapping[TopicPartition, asyncio.Future[Any]]", ends_at: float
    ) -> None:
        """Not for a partition that has gone, whose leader aiokafka would wait for."""
        known, waiting = self._brokers.metadata, [*answers.values()]
        while waiting and (seconds := ends_at - time.monotonic()) > 0:
            await asyncio.wait(waiting, timeout=min(seconds, 1))
            waiting = [
                answer
                for tp, answer in answers.items()
                if not answer.done() and known.leader_for_partition(tp) is not None
            ]

    def _in_requests(self, batches: Batches) -> Iterator[list[TopicPartition]]:
        """aiokafka would put all that it has for a broker in one."""
        part: list[TopicPartition] = []
        total = 0
        for tp, records in batches.items():
            total += (size := sum([one.size for one in records]))
            if part and total > self._brokers.request_sizes.most:
                yield part
                part, total = [], size
            part.append(tp)
        if part:
            yield part

    async def _start(
        self, tp: TopicPartition, records: Sequence[Outgoing | Publication]
    ) -> "asyncio.Future[Any]":
        batch = self._producer.create_batch()
        for one in records:
            batch.append(timestamp=None, key=one.key, value=one.value, headers=list(one.headers))
        answer: asyncio.Future[Any]
        try:
            answer = await self._producer.send_batch(batch, tp.topic, partition=tp.partition)
        except AIOKAFKA_ERRORS as error:
            (answer := asyncio.Future()).set_exception(error)
        return answer

    def _transaction_error(self) -> BaseException | None:
        """It names the real cause, while the batches fail only as a consequence."""
        outcome = self._transaction
        return outcome.exception() if outcome and outcome.done() else None

    async def send_all(self, topic: str, records: Iterable[Outgoing], batch_bytes: int) -> Origin:
        """Sends one or more records, in order per partition. Returns the last batch's start."""
        await self.locate([topic])
        batches: dict[TopicPartition, list[Outgoing]] = {}
        sizes: dict[TopicPartition, int] = {}
        for record in records:
            by_key = self.partition_for(topic, record.key)
            tp = TopicPartition(topic, by_key if record.partition is None else record.partition)
            if tp in sizes and sizes[tp] + record.size > batch_bytes:
                await self._send_or_raise(batches)
                batches, sizes = {}, {}
            batches.setdefault(tp, []).append(record)
            sizes[tp] = sizes.get(tp, 0) + record.size
        return await self._send_or_raise(batches)

    async def _send_or_raise(self, batches: Batches) -> Origin:
        await self.unthrottled()
        for tp, outcome in (await self.send(batches)).items():
            if isinstance(outcome, BrokerError):
                raise outcome
            origin = Origin(*tp, outcome)
        return origin

    async def begin(self) -> None:
        """Without a transactional id, this and `commit` do nothing."""
        if self.is_transactional:
            async with trying_to(self._action, self._seconds):
                await self._producer.begin_transaction()
            self._transaction = internals.transaction_outcome(self._producer)

    async def add_offset(self, group: str, tp: TopicPartition, offset: int, metadata: str) -> None:
        async with trying_to(f"commit an offset of {group} in a transaction", self._seconds):
            offsets = {aiokafka.TopicPartition(*tp): (offset, metadata)}
            await self._producer.send_offsets_to_transaction(offsets, group)

    async def commit(self) -> None:
        """Only once every batch is seen to be written: aiokafka commits despite a failed one."""
        if self._transaction:
            self._transaction = None
            async with trying_to(self._action, self._seconds):
                await self._producer.commit_transaction()

    async def abort(self) -> None:
        """Left open, a transaction would hold readers up until it timed out."""
        if self._transaction and not self._transaction.done():
            with contextlib.suppress(BrokerError):
                async with trying_to("abort a transaction", min(self._seconds, 5)):
                    await self._producer.abort_transaction()
