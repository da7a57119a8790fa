"""Writes requests in short transactions, under one transactional id for each target.

Opening it fences any other redrive of that target and ends its transaction. So marks that are
read after that are all there will be, until this one is fenced in turn.
"""

from collections.abc import Callable

from worker.errors import WorkerError
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.errors import FencedError, NoAnswerError
from worker.records.record import Outgoing

_ROUND_RECORDS, _ROUND_BYTES = 1000, 4 * 1024 * 1024
_BATCH_BYTES = 256 * 1024


class Resender:
    """`on_sent` is given the failure reason of each request, once that is safely written."""

    def __init__(
        self,
        cluster: Cluster,
        topic: str,
        room: int,
        transactional: bool,
        on_sent: Callable[[str], None],
    ) -> None:
        self._topic = topic
        self._batch_bytes = min(room, _BATCH_BYTES)
        self._transactional = transactional
        self._on_sent = on_sent
        name = f"{cluster.settings.group_id}:redrive:{topic}"
        self._producer = cluster.producer(name if transactional else None)
        self._round: list[tuple[str, Outgoing]] = []
        self._bytes = 0

    async def open(self) -> None:
        try:
            await self._producer.open([self._topic])
        except NoAnswerError:
            if not self._transactional:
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
            if self._transactional:
                await self._producer.begin()
            await self._producer.send_all(
                self._topic, [one for _, one in round_], self._batch_bytes
            )
            if self._transactional:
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
