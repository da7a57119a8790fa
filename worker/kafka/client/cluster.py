"""Every Kafka client is made here, with the same address and security."""

import time
from collections.abc import Mapping

from worker.errors import ConfigError
from worker.kafka.client.brokers import Brokers
from worker.kafka.client.client import Client
from worker.kafka.client.diagnosis import Finding, diagnose
from worker.kafka.client.errors import BrokerError
from worker.kafka.client.internals import patch_aiokafka
from worker.kafka.client.producer import Producer
from worker.kafka.client.reader import LogReader
from worker.kafka.client.security import Security
from worker.kafka.settings import KafkaSettings
from worker.observe.health import Health
from worker.plugin import TokenFunction

_DIAGNOSE_EVERY = 2.0


class Cluster:
    """Raises ConfigError for a secret or certificate that cannot be read."""

    def __init__(
        self, settings: KafkaSettings, token_functions: Mapping[str, TokenFunction] | None = None
    ) -> None:
        patch_aiokafka()
        self.settings = settings
        self._security = Security(settings.security, token_functions or {})
        self._brokers = Brokers(settings, self._security)
        self._finding: Finding | None = None
        self._diagnose_after = 0.0

    @property
    def throttled_seconds(self) -> float:
        return self._brokers.throttles.seconds

    async def reader(self, health: Health | None = None) -> LogReader:
        return LogReader(await self.connect(health))

    def producer(self, transactional_id: str | None = None, *, idempotent: bool = True) -> Producer:
        return Producer(self._brokers, transactional_id, idempotent)

    async def connect(
        self, health: Health | None, seconds: Mapping[int, float] | None = None
    ) -> Client:
        """With `health` to report to, it waits for as long as that takes, since a worker may well
        start before its brokers. Without, it raises BrokerError."""
        client = Client(self._brokers, seconds)
        try:
            while not await self._brokers.are_reached():
                if health is None:
                    raise BrokerError(self.unreachable())
                health.report("kafka", self.unreachable())
                await self.find_cause()
        except BaseException:
            await client.close()
            raise
        self._finding = None
        if health:
            health.report("kafka", None)
        return client

    def unreachable(self) -> str:
        """Says that Kafka cannot be reached, and why, if `find_cause` found out."""
        if self._finding:
            return f"cannot connect to Kafka: {self._finding.cause}"
        return f"no Kafka broker answers at {self.settings.bootstrap_servers}"

    async def find_cause(self) -> None:
        if time.monotonic() >= self._diagnose_after:
            self._diagnose_after = time.monotonic() + _DIAGNOSE_EVERY
            self._finding = await diagnose(self.settings.bootstrap_servers, self._security)

    async def verify(self) -> None:
        """Raises ConfigError if the brokers turn the worker down, but not if they are away."""
        await self.find_cause()
        if self._finding and self._finding.is_final:
            raise ConfigError(f"Cannot connect to Kafka: {self._finding.cause.rstrip('.')}.")
