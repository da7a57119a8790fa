"""Reaching the brokers, and their errors put into words."""

import asyncio
import functools
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from aiokafka import AIOKafkaClient
from aiokafka import errors as codes
from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.protocol.metadata import MetadataRequest

from worker.errors import ConfigError
from worker.kafka.diagnosis import Finding, diagnose
from worker.kafka.security import Security
from worker.kafka.settings import KafkaSettings
from worker.observe.health import Health
from worker.plugin import TokenFunction

# What a call to a broker can raise while the broker is away, busy, or refusing.
BROKER_ERRORS: tuple[type[Exception], ...] = (codes.KafkaError, OSError, TimeoutError)
_DIAGNOSE_EVERY = 2.0


def _minding_closed_sockets(write: Callable[..., Any]) -> Callable[..., Any]:
    """Under uvloop, writing to a socket that has just been reset raises RuntimeError.

    aiokafka expects OSError. The other kind ends its metadata task, and the client then waits for
    ever. It makes its connections itself, so the only place to mend this is their class.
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


AIOKafkaConnection.send = _minding_closed_sockets(AIOKafkaConnection.send)
AIOKafkaConnection._send_sasl_token = _minding_closed_sockets(AIOKafkaConnection._send_sasl_token)


class BrokerError(codes.KafkaError):  # type: ignore[misc]
    """A broker's refusal, already in words."""

    def __str__(self) -> str:
        return str(self.args[0])


def explain(error: BaseException, subject: str) -> str:
    """`subject` is what was being done, such as "write to the topic x"."""
    while type(error) is codes.KafkaError and error.__cause__:
        error = error.__cause__
    name = type(error).__name__
    if isinstance(error, BrokerError):
        return str(error)
    if isinstance(error, codes.ClusterAuthorizationFailedError):
        # What an idempotent producer is told at its start, if it may write to no topic at all.
        return f"permission denied to {subject}: a Write ACL is missing"
    if "AuthorizationFailed" in name:
        resource = name.partition("Authorization")[0].lower().replace("lid", "l id")
        named = error.args[0] if error.args else ""
        named = ", ".join(sorted(named)) if isinstance(named, set) else named
        return (
            f"permission denied to {subject}: an ACL on the {resource} {named}".rstrip()
            + " is missing"
        )
    if isinstance(error, codes.UnknownTopicOrPartitionError):
        return f"cannot {subject}: the topic does not exist"
    if isinstance(error, codes.MessageSizeTooLargeError | codes.RecordListTooLargeError):
        return f"cannot {subject}: the record is larger than its max.message.bytes"
    if isinstance(error, TimeoutError | codes.RequestTimedOutError):
        return f"cannot {subject}: the broker did not answer in time"
    if isinstance(error, OSError | codes.KafkaConnectionError | codes.NodeNotReadyError):
        return f"cannot {subject}: the broker cannot be reached"
    return f"cannot {subject}: {name}"


def raise_for(code: int, *named: object) -> None:
    if code:
        raise codes.for_code(code)(*named)


class Connections:
    """Makes every client, so that each gets the same address and security.

    Raises ConfigError for a secret or certificate that cannot be read.
    """

    def __init__(
        self, settings: KafkaSettings, token_functions: Mapping[str, TokenFunction] | None = None
    ) -> None:
        self.settings = settings
        self._security = Security(settings.security, token_functions or {})
        self._finding: Finding | None = None
        self._diagnose_after = 0.0

    def options(self, request_timeout: float | None = None) -> dict[str, Any]:
        return {
            "bootstrap_servers": self.settings.bootstrap_servers,
            "client_id": "intent-worker",
            "request_timeout_ms": int((request_timeout or self.settings.request_timeout) * 1000),
            "metadata_max_age_ms": 30_000,
            **self._security.options,
        }

    def unreachable(self) -> str:
        """With the cause, if `find_cause` found one."""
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

    async def client(self, health: Health, request_timeout: float | None = None) -> Any:
        """Waits for as long as it takes: a worker may well start before its brokers."""
        client = AIOKafkaClient(**self.options(request_timeout))
        while True:
            try:
                await client.bootstrap()
            except BROKER_ERRORS:
                health.report("kafka", self.unreachable())
                await asyncio.gather(self.find_cause(), asyncio.sleep(0.5))
            else:
                self._finding = None
                health.report("kafka", None)
                return client


async def topic_faults(client: Any, topics: Iterable[str]) -> dict[str, str]:
    """What is wrong with each topic that cannot be used. Brokers that make topics on first use
    make these now."""
    request = MetadataRequest(list(topics))
    for patience in (0.1, 0.3, 0.6, 1, 0):
        response = await client.send(client.get_random_node(), request)
        failed = {topic: codes.for_code(code) for code, topic, *_ in response.topics if code}
        if not any(kind.retriable for kind in failed.values()):
            break
        await asyncio.sleep(patience)
    return {topic: explain(kind(topic), f"use the topic {topic}") for topic, kind in failed.items()}
