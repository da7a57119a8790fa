"""Membership of one consumer group, and its stored checkpoints.

aiokafka's coordinator does the joining. Offsets are read and written here, because its own
methods take a failed read for "nothing stored", and retry a commit into the next generation.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from aiokafka import ConsumerRebalanceListener
from aiokafka import errors as codes
from aiokafka.consumer.group_coordinator import GroupCoordinator
from aiokafka.consumer.subscription_state import SubscriptionState
from aiokafka.protocol.commit import OffsetCommitRequest, OffsetFetchRequest
from aiokafka.protocol.group import HeartbeatRequest, LeaveGroupRequest

from worker.kafka.client import internals
from worker.kafka.client.assignment import Assignor, Strategy
from worker.kafka.client.client import LOOKUPS
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.errors import BrokerError, NotOwnerError, raise_for, translated, trying_to
from worker.kafka.client.protocol import JOIN_GROUP, OFFSET_COMMIT, SYNC_GROUP, by_topic
from worker.kafka.client.reader import LogReader
from worker.observe.health import Health
from worker.records.record import TopicPartition

log = logging.getLogger(__name__)
RELEASE_SECONDS = 5.0  # for publishing and committing what is finished before a rebalance
_LOOK_EVERY = 0.5
_WRONG_COORDINATOR = (15, 16)
_COMMIT_SECONDS = 6.0  # beyond the five that a coordinator waits for its replicas


class Member(Protocol):
    """A route. Those that share a group id share one membership."""

    topics: list[str]

    def assigned(self, partitions: set[TopicPartition]) -> None: ...
    async def release(self, seconds: float) -> None: ...


class Group(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, group_id: str, cluster: Cluster, health: Health, strategy: Strategy) -> None:
        self.id = group_id
        self.members: list[Member] = []
        self._cluster = cluster
        self._settings = cluster.settings
        self._health = health
        self._subject = f"group {group_id}"
        self._watchdog = health.watchdog(f"the membership of {group_id}")
        self._assignor = Assignor(strategy)
        self._rebalance_timeout = self._settings.session_timeout + RELEASE_SECONDS
        self._client: Any = None
        self._coordinator: Any = None
        # The generation and member id that the partitions were given to.
        self._granted_to: tuple[int, str] | None = None
        self._last_granted_to: tuple[int, str] | None = None  # kept through a rebalance
        self.has_joined = False  # with all of its topics known

    def announce_leaving(self) -> None:
        self._assignor.claim.leaving = True

    async def run(self) -> None:
        topics = {topic for member in self.members for topic in member.topics}
        # A join is answered only when the rebalance is over.
        join_timeout = self._rebalance_timeout + self._settings.request_timeout
        quick = self._settings.quick_timeout
        seconds = {
            HeartbeatRequest.API_KEY: quick,
            OffsetFetchRequest.API_KEY: quick,
            OFFSET_COMMIT: max(quick, _COMMIT_SECONDS),
            JOIN_GROUP: join_timeout,
            SYNC_GROUP: join_timeout,
        }
        while True:
            self._watchdog.rest()
            self._client = await self._cluster.connect(self._health, seconds)
            try:
                with contextlib.suppress(BrokerError):  # spares a rebalance if they are made now
                    await LogReader(self._client).follow(topics)
                try:
                    await self._stay_in_group(topics, 2 * join_timeout)
                finally:
                    await self._leave()
            finally:
                await self._client.close()
            await self.on_partitions_revoked(set())

    async def _stay_in_group(self, topics: set[str], longest_join: float) -> None:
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
        while internals.is_coordinating(coordinator):
            self._watchdog.expect_within(2 * longest_join)
            await asyncio.sleep(_LOOK_EVERY)
            now = time.monotonic()
            try:
                coordinator.check_errors()
            except (codes.KafkaError, asyncio.CancelledError) as error:
                cause = translated(error, f"join the group {self.id}").cause
                self._health.report(self._subject, cause)
                settled_at = reached_at = now
            if coordinator.coordinator_id is None:
                settled_at = now
                if now - reached_at > longest_join:
                    break
                if now - reached_at > 3:
                    self._health.report(self._subject, await self._why_no_coordinator())
                continue
            reached_at = now
            if self._granted_to and not coordinator.need_rejoin(subscription.subscription):
                settled_at = now
                self._health.report(self._subject, None)
            elif now - settled_at > longest_join:
                break
            if not all(map(self._client.cluster.partitions_for_topic, topics)):
                self._client.force_metadata_update()  # a topic that appears starts a rebalance
        log.warning("membership_restarted", extra={"group": self.id})

    async def _why_no_coordinator(self) -> str:
        if self._client.brokers.answer:
            return f"brokers answer, but the one that coordinates the group {self.id} does not"
        await self._cluster.find_cause()
        return self._cluster.unreachable()

    async def _leave(self) -> None:
        self._granted_to = None
        await internals.stop_coordinator(self._coordinator, self._client)
        if member_id := self._coordinator.member_id:
            with contextlib.suppress(BrokerError):
                async with trying_to("leave the group", 1):
                    await self._send(LeaveGroupRequest(self.id, member_id))

    async def on_partitions_revoked(self, revoked: set[Any]) -> None:
        seconds = RELEASE_SECONDS if self._granted_to and self._coordinator.generation > 0 else 0
        await asyncio.gather(*(member.release(seconds) for member in self.members))
        self._granted_to = None

    def on_partitions_assigned(self, assigned: set[Any]) -> None:
        """No heartbeat is sent until this returns, so it only starts the taking over."""
        granted_to = self._coordinator.generation, self._coordinator.member_id
        generation, before = granted_to[0], self._assignor.claim.generation
        # A member that is new raises the generation. Only this shows that checkpoints went back.
        if 0 < generation <= before and granted_to != self._last_granted_to:
            said = {"group": self.id, "generation": generation, "before": before}
            log.error("group_went_back", extra=said)
        self._granted_to = self._last_granted_to = granted_to
        self._assignor.claim.generation = generation
        topics = (topic for member in self.members for topic in member.topics)
        self.has_joined |= all(map(self._client.cluster.partitions_for_topic, topics))
        self._health.report(self._subject, None)
        partitions = {TopicPartition(*tp) for tp in assigned}
        names = sorted(map(str, partitions))
        log.info("partitions_assigned", extra={"group": self.id, "partitions": names})
        for member in self.members:
            member.assigned({tp for tp in partitions if tp.topic in member.topics})

    async def _send(self, request: Any) -> Any:
        node = self._coordinator.coordinator_id
        if node is None:
            raise codes.NodeNotReadyError
        is_commit = request.API_KEY == OFFSET_COMMIT  # which may wait for replicas
        return await self._client.send(node, request, group=0 if is_commit else LOOKUPS)

    def _check(self, code: int, topic: str = "") -> None:
        if code in _WRONG_COORDINATOR:
            self._coordinator.coordinator_dead()
        raise_for(code, topic if code == codes.TopicAuthorizationFailedError.errno else self.id)

    def _as_owner(self) -> tuple[int, str]:
        if self._granted_to is None:
            raise NotOwnerError(f"the group {self.id} has yet to assign its partitions")
        return self._granted_to

    async def confirm(self) -> None:
        """Raises BrokerError unless the group still holds this assignment to be the current one."""
        async with trying_to(f"reach the group {self.id}", self._settings.request_timeout):
            response = await self._send(HeartbeatRequest(self.id, *self._as_owner()))
            self._check(response.error_code)

    async def stored(
        self, partitions: Sequence[TopicPartition]
    ) -> dict[TopicPartition, tuple[int, str | None]]:
        """Offsets and metadata, in one topic. One is left out only if the broker says that there
        is none."""
        asked = [(tp.topic, [one.partition for one in partitions]) for tp in partitions[:1]]
        request = OffsetFetchRequest(self.id, asked)
        async with trying_to("read the checkpoint", self._settings.request_timeout):
            response = await self._send(request)
            self._check(getattr(response, "error_code", 0))
            found = {}
            for topic, rows in response.topics:
                for number, offset, metadata, code in rows:
                    self._check(code, topic)
                    found[TopicPartition(topic, number)] = offset, metadata
            if len(found) < len(partitions):
                raise codes.GroupLoadInProgressError
        return {tp: row for tp, row in found.items() if row[0] >= 0}

    async def commit(self, checkpoints: Mapping[TopicPartition, tuple[int, str]]) -> None:
        """One try, as the generation that was given these partitions."""
        async with trying_to("commit offsets", self._settings.request_timeout):
            request = OffsetCommitRequest(self.id, *self._as_owner(), -1, by_topic(checkpoints))
            for topic, rows in (await self._send(request)).topics:
                for _, code in rows:
                    self._check(code, topic)
