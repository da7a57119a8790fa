"""Membership of one consumer group, and its stored checkpoints.

aiokafka's coordinator does the joining. Offsets are read and written here, because its own
methods take a failed read for "nothing stored", and retry a commit into the next generation.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping
from typing import Any, Protocol

from aiokafka import ConsumerRebalanceListener, TopicPartition
from aiokafka import errors as codes
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import SubscriptionState
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest
from aiokafka.protocol.group import HeartbeatRequest, LeaveGroupRequest

from worker.concurrency.tasks import cancel_and_wait
from worker.kafka.assignor import Assignor
from worker.kafka.connection import BROKER_ERRORS, Connections, explain, raise_for, topic_faults
from worker.observe.health import Health

log = logging.getLogger(__name__)
RELEASE_SECONDS = 5.0  # for publishing and committing what is finished before a rebalance
_LOOK_EVERY = 0.5
_WRONG_COORDINATOR = (15, 16)
NOT_THE_OWNER = (
    codes.RebalanceInProgressError,
    codes.IllegalGenerationError,
    codes.UnknownMemberIdError,
)


class Member(Protocol):
    topics: list[str]

    def assigned(self, partitions: set[Any]) -> None: ...
    async def release(self, seconds: float) -> None: ...


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, group_id: str, connections: Connections, health: Health) -> None:
        self.id = group_id
        self.members: list[Member] = []
        self._connections = connections
        self._settings = connections.settings
        self._health = health
        self._subject = f"group {group_id}"
        self._watchdog = health.watchdog(f"the membership of {group_id}")
        self._assignor = Assignor()
        self._rebalance_timeout = self._settings.session_timeout + RELEASE_SECONDS
        self._client: Any = None
        self._coordinator: Any = None
        # The generation and member id that the partitions were given to.
        self._tenure: tuple[int, str] | None = None
        self.has_joined = False  # with all of its topics known

    def announce_leaving(self) -> None:
        self._assignor.claim.leaving = True

    async def run(self) -> None:
        topics = {topic for member in self.members for topic in member.topics}
        # A join is answered only when the rebalance is over.
        patience = self._rebalance_timeout + self._settings.request_timeout
        while True:
            self._watchdog.rest()
            self._client = await self._connections.client(self._health, patience)
            try:
                with contextlib.suppress(*BROKER_ERRORS):  # spares a rebalance if they are made now
                    await topic_faults(self._client, topics)
                await self._client.set_topics(topics)
                try:
                    await self._belong(topics, 2 * patience)
                finally:
                    await self._leave()
            finally:
                await self._client.close()
            await self.on_partitions_revoked(set())

    async def _belong(self, topics: set[str], longest_join: float) -> None:
        """Returns when the coordinator or its client has died or hangs: both are made anew."""
        subscription = SubscriptionState()
        subscription.register_fetch_waiters(set())  # it reads them to pass an error on
        subscription.subscribe(topics, self)
        session_ms = int(self._settings.session_timeout * 1000)
        former = self._coordinator
        coordinator = self._coordinator = GroupCoordinator(
            self._client,
            subscription,
            group_id=self.id,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(session_ms // 3, 1000),
            rebalance_timeout_ms=int(self._rebalance_timeout * 1000),
            max_poll_interval_ms=2**62,  # the routes fetch for themselves
            enable_auto_commit=False,
            assignors=(self._assignor,),
        )
        if former:  # else a broker that still knows the old id would wait for it to rejoin
            coordinator.member_id = former.member_id
        settled_at = reached_at = time.monotonic()
        while not coordinator._coordination_task.done():
            self._watchdog.expect_within(2 * longest_join)
            await asyncio.sleep(_LOOK_EVERY)
            now = time.monotonic()
            try:
                coordinator.check_errors()
            except (codes.KafkaError, asyncio.CancelledError) as error:
                self._health.report(self._subject, explain(error, f"join the group {self.id}"))
                settled_at = reached_at = now
            if coordinator.coordinator_id is None:
                settled_at = now
                if now - reached_at > longest_join:
                    break
                if now - reached_at > 3:
                    self._health.report(self._subject, self._connections.unreachable())
                    await self._find_brokers_again()
                continue
            reached_at = now
            if self._tenure and not coordinator.need_rejoin(subscription.subscription):
                settled_at = now
                self._health.report(self._subject, None)
            elif now - settled_at > longest_join:
                break
            if not all(map(self._client.cluster.partitions_for_topic, topics)):
                self._client.force_metadata_update()  # a topic that appears starts a rebalance
        log.warning("membership_restarted", extra={"group": self.id})

    async def _find_brokers_again(self) -> None:
        """aiokafka never returns to the bootstrap list, though brokers may have moved."""
        try:
            async with asyncio.timeout(self._settings.request_timeout):
                if not await self._client.force_metadata_update():
                    await self._client.bootstrap()
                    await self._client.force_metadata_update()
        except BROKER_ERRORS:
            await self._connections.find_cause()

    async def _leave(self) -> None:
        """aiokafka's own `close` waits for a broker without limit."""
        coordinator, self._tenure = self._coordinator, None
        coordinator._closing.set_result(None)
        self._client.cluster.remove_listener(coordinator._handle_metadata_update)
        await cancel_and_wait(
            coordinator._coordination_task,
            coordinator._heartbeat_task,
            coordinator._commit_refresh_task,
        )
        if coordinator.member_id:
            with contextlib.suppress(*BROKER_ERRORS):
                async with asyncio.timeout(1):
                    await self._send(LeaveGroupRequest(self.id, coordinator.member_id))

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        seconds = RELEASE_SECONDS if self._tenure and self._coordinator.generation > 0 else 0
        await asyncio.gather(*(member.release(seconds) for member in self.members))
        self._tenure = None

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        """No heartbeat is sent until this returns, so it only starts the taking over."""
        self._tenure = self._coordinator.generation, self._coordinator.member_id
        self._assignor.claim.generation = self._coordinator.generation
        topics = (topic for member in self.members for topic in member.topics)
        self.has_joined |= all(map(self._client.cluster.partitions_for_topic, topics))
        self._health.report(self._subject, None)
        names = sorted(f"{tp.topic}-{tp.partition}" for tp in assigned)
        log.info("partitions_assigned", extra={"group": self.id, "partitions": names})
        for member in self.members:
            member.assigned({tp for tp in assigned if tp.topic in member.topics})

    async def _send(self, request: Any) -> Any:
        node = self._coordinator.coordinator_id
        if node is None:
            raise codes.NodeNotReadyError
        return await self._client.send(node, request)

    def _check(self, code: int, topic: str = "") -> None:
        if code in _WRONG_COORDINATOR:
            self._coordinator.coordinator_dead()
        raise_for(code, topic if code == codes.TopicAuthorizationFailedError.errno else self.id)

    def _as_owner(self) -> tuple[int, str]:
        if self._tenure is None:
            raise codes.RebalanceInProgressError
        return self._tenure

    async def confirm(self) -> None:
        """Raises unless the group still holds this assignment to be the current one."""
        self._check((await self._send(HeartbeatRequest(self.id, *self._as_owner()))).error_code)

    async def stored(self, tp: TopicPartition) -> tuple[int, str | None] | None:
        """Offset and metadata. None only where the broker says outright that there are none."""
        response = await self._send(OffsetFetchRequest(self.id, [(tp.topic, [tp.partition])]))
        self._check(getattr(response, "error_code", 0))
        for _, rows in response.topics:
            for _, offset, metadata, code in rows:
                self._check(code, tp.topic)
                return None if offset < 0 else (offset, metadata)
        raise codes.GroupLoadInProgressError

    async def commit(self, checkpoints: Mapping[TopicPartition, tuple[int, str]]) -> None:
        """One try, as the generation that was given these partitions."""
        topics: dict[str, list[tuple[int, int, str]]] = {}
        for tp, (offset, metadata) in checkpoints.items():
            topics.setdefault(tp.topic, []).append((tp.partition, offset, metadata))
        request = OffsetCommitRequest(self.id, *self._as_owner(), -1, list(topics.items()))
        for topic, rows in (await self._send(request)).topics:
            for _, code in rows:
                self._check(code, topic)
