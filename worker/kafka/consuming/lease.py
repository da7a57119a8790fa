"""Whether a route may still believe that its partitions are its own.

A worker that was frozen or cut off learns that only at its next heartbeat. Until then it would
pay for calls, and publish documents, that another worker has taken over.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass

from worker.concurrency.tasks import Supervisor
from worker.kafka.client.errors import BrokerError, RebalancingError, trying_to
from worker.kafka.client.group import Group

_RETRY_SECONDS = 0.2


@dataclass(eq=False)
class Lease:
    """Renewed only while there is work, so it costs an idle worker nothing."""

    _group: Group
    _seconds: float
    _tasks: Supervisor
    _on_renewed: Callable[[], None]
    _granted_at: float = float("-inf")
    _renewing: bool = False

    def granted(self) -> None:
        self._granted_at = time.monotonic()

    def holds(self) -> bool:
        """If not, `on_renewed` is called when it is worth asking again."""
        age = time.monotonic() - self._granted_at
        if age > self._seconds / 3 and not self._renewing:
            self._renewing = True
            self._tasks.start(f"the lease of {self._group.id}", self._renew())
        return age < self._seconds

    async def _renew(self) -> None:
        asked_at = time.monotonic()
        try:
            # During a rebalance the partitions are still this member's, to finish and commit.
            with contextlib.suppress(RebalancingError):
                async with trying_to("renew the lease", self._seconds):
                    await self._group.confirm()
            self._granted_at = max(self._granted_at, asked_at)
        except BrokerError:
            await asyncio.sleep(_RETRY_SECONDS)
        self._renewing = False
        self._on_renewed()
