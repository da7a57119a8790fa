"""A connection to one broker, made when it is needed and dropped when it goes silent."""

import asyncio
import logging
import math
import time
from typing import Any

from aiokafka import errors as codes
from aiokafka.conn import AIOKafkaConnection

from worker.kafka.client import internals
from worker.kafka.client.protocol import Address
from worker.kafka.client.security import Security

log = logging.getLogger(__name__)
OVERDUE = 1.5  # seconds. Beyond the wait of an idle fetch
_IDLE_MS = 180_000  # the load balancers of Azure and AWS forget a connection after 240 and 350 s
_RENEW_AT = 0.85  # of the time for which a login holds
_LOG_EVERY = 60.0


class Throttles:
    """Until when brokers want no request of a kind. A quota holds for all connections together."""

    def __init__(self) -> None:
        self.seconds = 0.0  # asked for, in all
        self._until: dict[tuple[int, Address], float] = {}
        self._logged_at = -math.inf

    def note(self, api: int, address: Address, seconds: float) -> None:
        now = time.monotonic()
        self.seconds += seconds
        self._until[api, address] = now + seconds
        if now - self._logged_at > _LOG_EVERY:
            self._logged_at = now
            log.warning("throttled", extra={"broker": "{}:{}".format(*address), "seconds": seconds})

    async def wait_out(self, api: int, address: Address | None = None) -> None:
        """Without an address, those of every broker."""
        for (kind, at), until in [*self._until.items()]:
            if (left := until - time.monotonic()) <= 0:
                if self._until.get((kind, at)) == until:
                    del self._until[kind, at]
            elif kind == api and address in (None, at):
                await asyncio.sleep(left)


class _Connection(AIOKafkaConnection):  # type: ignore[misc]
    """aiokafka cannot log in again, and a broker hangs up on a login that has expired."""

    renew_at = math.inf

    async def send(self, request: Any) -> Any:
        response = await super().send(request)
        if lifetime := getattr(response, "session_lifetime_ms", 0):
            self.renew_at = time.monotonic() + _RENEW_AT * lifetime / 1000
        return response


class Line:
    """Its methods raise aiokafka's errors, since aiokafka's producer and coordinator use it too."""

    def __init__(
        self, address: Address, security: Security, throttles: Throttles, seconds_to_connect: float
    ) -> None:
        self.address = address
        self.is_dropped = False  # for good: its owner makes another
        self.is_relayed = False  # whether its broker may have to ask another before it answers
        self.answered_at = time.monotonic()
        self._security = security
        self._throttles = throttles
        self._seconds_to_connect = seconds_to_connect
        self._connection: _Connection | None = None
        self._connecting = asyncio.Lock()
        self._handshake: asyncio.Timeout | None = None
        self._waits: list[float] = []  # when each began

    @property
    def is_open(self) -> bool:
        return self._connection is not None and self._connection.connected()

    @property
    def is_overdue(self) -> bool:
        return bool(self._waits) and time.monotonic() - self._waits[0] > OVERDUE

    def drop(self) -> None:
        """Whoever waits on it gets an error at once."""
        self.is_dropped = True
        if self._handshake and not self._handshake.expired():
            self._handshake.reschedule(0)
        if self._connection:
            internals.abort(self._connection)

    async def open(self) -> _Connection:
        async with self._connecting:
            if (connection := self._connection) and connection.connected():
                if self._waits or time.monotonic() < connection.renew_at:
                    return connection
                connection.close()
            self._waits.append(began := time.monotonic())
            try:
                return await self._connect()
            except (OSError, ValueError, AssertionError, codes.KafkaError) as error:
                raise codes.NodeNotReadyError(self.address) from error
            finally:
                self._waits.remove(began)

    async def _connect(self) -> _Connection:
        if self._security.tokens:  # first, so that a slow token is not taken for a silent broker
            await self._security.tokens.token()
        if self.is_dropped:
            raise ConnectionAbortedError
        connection = self._connection = _Connection(
            *self.address,
            client_id=internals.CLIENT_ID,
            request_timeout_ms=2**31,  # the limits here replace it
            max_idle_ms=_IDLE_MS,
            **self._security.options,
        )
        try:
            async with asyncio.timeout(self._seconds_to_connect) as self._handshake:
                await connection.connect()
        finally:
            self._handshake = None
        self.answered_at = time.monotonic()
        return connection

    async def ask(self, request: Any, seconds: float) -> Any:
        """A broker answers in order, so nothing is left to queue behind a request that hangs."""
        await self._throttles.wait_out(request.API_KEY, self.address)
        connection = await self.open()
        self._waits.append(began := time.monotonic())
        try:
            async with asyncio.timeout(seconds):
                response = await connection.send(request)
        except TimeoutError:
            internals.abort(connection)
            raise codes.RequestTimedOutError from None
        except asyncio.CancelledError:
            if time.monotonic() - began > OVERDUE:
                internals.abort(connection)
            raise
        finally:
            self._waits.remove(began)
        self.answered_at = time.monotonic()
        if (milliseconds := getattr(response, "throttle_time_ms", 0)) > 0:
            self._throttles.note(request.API_KEY, self.address, milliseconds / 1000)
        return response
