"""Writes requests in short transactions, under one transactional id for each target.

Opening it fences any other redrive of that target and ends its transaction. So marks that are
read after that are all there will be, until this one is fenced in turn.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from aiokafka import AIOKafkaProducer
from aiokafka import errors as codes

from worker.concurrency.tasks import cancel_and_wait
from worker.errors import WorkerError
from worker.kafka.connection import BROKER_ERRORS, Connections
from worker.kafka.documents import Headers
from worker.kafka.sending import in_words

_ROUND_RECORDS, _ROUND_BYTES = 1000, 4 * 1024 * 1024
_BATCH_BYTES = 256 * 1024
_FRAMING, _HEADER_FRAMING = 61 + 21, 6  # a batch of one record, and each header's two lengths
_FENCED = codes.ProducerFenced, codes.InvalidProducerEpoch


@dataclass(slots=True)
class Outgoing:
    reason: str
    value: bytes
    key: bytes | None
    headers: Headers
    partition: int | None  # None: by its key

    @property
    def size(self) -> int:
        headers = sum(len(k.encode()) + len(v or b"") + _HEADER_FRAMING for k, v in self.headers)
        return _FRAMING + len(self.value) + len(self.key or b"") + headers


def _unless_already_told(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """aiokafka also leaves a refusal in futures of its own, which asyncio would log."""
    if not isinstance(context.get("exception"), codes.KafkaError):
        loop.default_exception_handler(context)


class Resender:
    def __init__(
        self,
        connections: Connections,
        topic: str,
        room: int,
        transactional: bool,
        on_sent: Callable[[Outgoing], None],
    ) -> None:
        self._connections = connections
        self._topic = topic
        self._on_sent = on_sent
        self._patience = connections.settings.request_timeout
        group = connections.settings.group_id
        self._id = f"{group}:redrive:{topic}" if transactional else None
        self._producer = AIOKafkaProducer(
            **connections.options(),
            enable_idempotence=True,
            transactional_id=self._id,
            transaction_timeout_ms=int(2000 * self._patience),
            max_batch_size=min(room, _BATCH_BYTES),
            max_request_size=2**30,
            retry_backoff_ms=50,
        )
        self._round: list[Outgoing] = []
        self._bytes = 0

    @contextlib.contextmanager
    def _in_words(self) -> Iterator[None]:
        with in_words(self._connections, f"write to the topic {self._topic}"):
            try:
                yield
            except _FENCED:
                raise WorkerError(
                    f"Another redrive to {self._topic} has taken over, or a transaction timed out."
                ) from None

    async def open(self) -> None:
        asyncio.get_running_loop().set_exception_handler(_unless_already_told)
        with self._in_words():
            try:
                async with asyncio.timeout(self._patience):
                    await self._producer.start()
            except TimeoutError:
                if not self._id:
                    raise
                raise WorkerError(
                    "No transaction coordinator answers. If these brokers have none, add "
                    "--no-transactions, and run one redrive at a time."
                ) from None

    async def add(self, outgoing: Outgoing) -> None:
        """Gathered first: while a transaction is open, workers cannot read past it."""
        self._round.append(outgoing)
        self._bytes += outgoing.size
        if len(self._round) >= _ROUND_RECORDS or self._bytes >= _ROUND_BYTES:
            await self.flush()

    async def flush(self) -> None:
        round_, self._round, self._bytes = self._round, [], 0
        if not round_:
            return
        with self._in_words():
            async with asyncio.timeout(self._patience):
                if self._id:
                    await self._producer.begin_transaction()
                await self._write(round_)
                if self._id:
                    await self._producer.commit_transaction()
        for outgoing in round_:
            self._on_sent(outgoing)

    async def _write(self, round_: list[Outgoing]) -> None:
        """Every answer is looked at, since aiokafka would commit in spite of a refusal."""
        answers = []
        try:
            for one in round_:
                answers.append(
                    await self._producer.send(
                        self._topic, one.value, one.key, one.partition, headers=one.headers
                    )
                )
            await asyncio.wait(answers)
        finally:
            errors = [answer.exception() for answer in answers if not answer.cancel()]
            for error in filter(None, errors):
                raise self._refusal() or error  # also in place of what an ended producer says

    async def close(self) -> None:
        producer = self._producer
        # Left open, a transaction would hold the workers up until it timed out.
        with contextlib.suppress(*BROKER_ERRORS, AssertionError):
            if self._id and producer._txn_manager.is_in_transaction():
                async with asyncio.timeout(min(self._patience, 5)):
                    await producer.abort_transaction()
        # Not `stop`, which never returns while the broker is away.
        producer._closed = True
        try:
            await cancel_and_wait(producer._sender.sender_task)
        finally:
            await producer.client.close()

    def _refusal(self) -> BaseException | None:
        """It names the cause, where the records' answers only show the aftermath."""
        ending = self._producer._txn_manager._transaction_waiter
        return ending.exception() if ending and ending.done() and not ending.cancelled() else None
