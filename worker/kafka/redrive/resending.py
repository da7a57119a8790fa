"""Writes requests in short transactions, under one transactional id for each target.

Opening it fences any other redrive of that target and ends its transaction. So marks that are
read after that are all there will be, until this one is fenced in turn.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from worker.errors import WorkerError
from worker.kafka.client.errors import FencedError, NoAnswerError
from worker.kafka.client.producer import Producer
from worker.records.record import Outgoing

_ROUND_RECORDS, _ROUND_BYTES = 1000, 4 * 1024 * 1024
_BATCH_BYTES = 256 * 1024


@dataclass(eq=False)
class Resender:
    _producer: Producer
    _topic: str
    _room: int  # the topic's max.message.bytes
    _on_sent: Callable[[str], None]  # gets each request's failure reason, once it is safely written
    _round: list[tuple[str, Outgoing]] = field(default_factory=list)
    _bytes: int = 0

    async def open(self) -> None:
        try:
            await self._producer.open([self._topic])
        except NoAnswerError:
            if not self._producer.is_transactional:
                raise
            raise WorkerError(
                "No transaction coordinator answers. If these brokers have none, add "
                "--no-transactions, and run one redrive at a time."
            ) from None

    async def add(self, reason: str, record: Outgoing) -> None:
        """Gathered first: while a transaction is open, workers cannot read past it."""
        self._round.append((reason, record))
        self._bytes += record.size
        if len(self._round) >= _ROUND_RECORDS or self._bytes >= _ROUND_BYTES:
            await self.flush()

    async def flush(self) -> None:
        round_, self._round, self._bytes = self._round, [], 0
        if not round_:
            return
        try:
            await self._producer.begin()
            records = [record for _, record in round_]
            await self._producer.send_all(self._topic, records, min(self._room, _BATCH_BYTES))
            await self._producer.commit()
        except FencedError:
            raise WorkerError(
                f"Another redrive to {self._topic} has taken over, or a transaction timed out."
            ) from None
        for reason, _ in round_:
            self._on_sent(reason)

    async def close(self) -> None:
        await self._producer.abort()
        await self._producer.close()
