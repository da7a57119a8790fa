"""What all clients of a process know of the cluster, and the one task that keeps that fresh.

A frozen broker accepts connections and says nothing. The others stop listing it after some seconds.
So while any answer is overdue they are asked each second, and lines to a broker that they no longer
list are dropped.

A write on a connection that the network has lost looks like a slow one. So each broker in use is
also asked something quick every few seconds, on a spare line. When that one goes silent, those that
have been silent as long are dropped.
"""

import asyncio
import contextlib
import logging
import math
import random
import time
from collections import deque
from typing import Any, Protocol

from aiokafka import errors as codes
from aiokafka.cluster import ClusterMetadata
from aiokafka.conn import collect_hosts
from aiokafka.protocol.metadata import MetadataResponse_v0

from worker.concurrency.tasks import cancel_and_wait
from worker.kafka.client.lines import Line, Throttles
from worker.kafka.client.protocol import NO_ID, Address, Describe, View
from worker.kafka.client.security import Security
from worker.kafka.client.sizes import RequestSizes
from worker.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)
_REFRESH_EVERY, _WHILE_OVERDUE = 5.0, 1.0
_SPACING, _AFTER_FAILURE = 0.1, 0.5
_ASK_NEXT_AFTER = 0.5
_SOURCES = 3  # take turns: a broker that is cut off from the rest still lists itself
_SUSPECT_FOR = 30.0
_SAME_SILENCE = 30.0  # a spare that lay idle longer than another line may be forgotten alone
_AFTER_A_LOSS = 4.0  # by then every broker has heard of it


class User(Protocol):
    topics: set[str]


class Brokers:
    def __init__(self, settings: KafkaSettings, security: Security) -> None:
        self.view = View(None, {}, {})
        self.metadata = ClusterMetadata()  # the same, in aiokafka's form
        self.answer = False  # whether the last refresh worked
        self.throttles = Throttles()
        self.request_sizes = RequestSizes()
        self.request_timeout = settings.request_timeout
        self._quick_timeout = settings.quick_timeout
        self._security = security
        self._configured = [row[:2] for row in collect_hosts(settings.bootstrap_servers, False)]
        self._known: list[Address] = []
        self._failed_at: dict[Address, float] = {}
        self._users: set[User] = set()
        self._lines: set[Line] = set()  # of those users
        self._spares: dict[Address, Line] = {}
        self._spare_failed_at: dict[Address, float] = {}  # when that ask began
        self._asks: dict[asyncio.Task[Any], Address] = {}
        self._viewed_at = self._lost_one_at = -math.inf
        self._watching: asyncio.Task[None] | None = None

    def add_user(self, user: User) -> None:
        self._users.add(user)
        if not self._watching:
            self._is_wanted = asyncio.Event()
            self._next: asyncio.Future[bool] = asyncio.Future()
            self._watching = asyncio.create_task(self._watch(), name="the watch on the brokers")

    async def remove_user(self, user: User) -> None:
        self._users.discard(user)
        if not self._users:
            watching, self._watching, self.answer = self._watching, None, False
            while self._spares:
                self._spares.popitem()[1].drop()
            await cancel_and_wait(watching, *self._asks)

    def _new_line(self, address: Address) -> Line:
        seconds = min(self.request_timeout, max(self._quick_timeout, 5))
        return Line(address, self._security, self.throttles, seconds)

    def line_to(self, node: int | None, is_relayed: bool = False) -> Line:
        """The caller drops it in the end.

        A broker answers a transaction's writes only once it has asked their coordinator, for which
        it waits 30 s. So a line that `is_relayed` may hang on a frozen broker that is not its own.
        """
        if node not in self.view.brokers:
            raise codes.NodeNotReadyError(node)
        self._lines.add(line := self._new_line(self.view.brokers[node]))
        line.is_relayed = is_relayed
        return line

    def suspect(self, address: Address) -> None:
        self._failed_at[address] = time.monotonic()

    def _suspects(self) -> set[Address]:
        since = time.monotonic() - _SUSPECT_FOR
        self._failed_at = {address: at for address, at in self._failed_at.items() if at > since}
        lines = *self._lines, *self._spares.values()
        return {*self._failed_at, *(line.address for line in lines if line.is_overdue)}

    def any_node(self) -> int | None:
        brokers, suspects = self.view.brokers, self._suspects()
        nodes = [node for node in brokers if brokers[node] not in suspects] or [*brokers]
        return random.choice(nodes) if nodes else None

    async def ask_any(self, request: Any) -> Any:
        return (await self._first_answer(request))[1]

    async def _first_answer(self, request: Any) -> tuple[Address, Any]:
        """Each broker that fails, or is slow, brings in the next. The configured ones come last."""
        self._known[:_SOURCES] = self._known[1:_SOURCES] + self._known[:1]
        addresses = dict.fromkeys([*self._known, *self._configured])
        untried = deque(sorted(addresses, key=self._suspects().__contains__))
        failed: deque[Address] = deque()  # tried again while another hangs
        asks: dict[asyncio.Task[Any], Address] = {}
        done: set[asyncio.Task[Any]] = set()
        give_up_at = time.monotonic() + self.request_timeout
        while untried or (asks and time.monotonic() < give_up_at):
            if untried or (failed and not done):
                address = (untried or failed).popleft()
                asks[self._start_asking(address, request)] = address
            done, _ = await asyncio.wait(
                asks, timeout=_ASK_NEXT_AFTER, return_when=asyncio.FIRST_COMPLETED
            )
            for ask in done:
                if not (ask.cancelled() or isinstance(ask.exception(), codes.KafkaError)):
                    self._failed_at.pop(asks[ask], None)
                    return asks[ask], ask.result()
                failed.append(asks.pop(ask))
        raise codes.NodeNotReadyError

    def _start_asking(self, address: Address, request: Any) -> "asyncio.Task[Any]":
        """It runs on if nobody waits for it, and so finds a dead line out."""

        def ended(ask: "asyncio.Task[Any]") -> None:
            del self._asks[ask]
            if not ask.cancelled():
                ask.exception()

        self._asks[ask := asyncio.create_task(self._ask(address, request))] = address
        ask.add_done_callback(ended)
        return ask

    async def _ask(self, address: Address, request: Any) -> Any:
        line, began = self._spares.get(address), time.monotonic()
        if not line or line.is_dropped:
            line = self._spares[address] = self._new_line(address)
        try:
            return await line.ask(request, self._quick_timeout)
        except codes.KafkaError as error:
            self.suspect(address)
            self._spare_failed_at[address] = began
            silent_since = min(began, line.answered_at + _SAME_SILENCE)
            for other in self._lines if isinstance(error, codes.RequestTimedOutError) else ():
                if other.address == address and other.answered_at < silent_since:
                    other.drop()
            raise

    def refresh(self) -> "asyncio.Future[bool]":
        """Whether a broker answered, when asked after this call. It need not be awaited."""
        self._is_wanted.set()
        return asyncio.shield(self._next)

    async def are_reached(self) -> bool:
        return self.answer or await self.refresh()

    async def _watch(self) -> None:
        is_wanted = self._is_wanted
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_WHILE_OVERDUE):
                    await is_wanted.wait()
            if time.monotonic() - self._lost_one_at < _AFTER_A_LOSS:
                for line in self._lines:
                    if line.is_relayed and line.is_overdue:
                        line.drop()
            self._lines = {line for line in self._lines if not line.is_dropped}
            is_old = time.monotonic() - self._viewed_at > _REFRESH_EVERY
            overdue = {line.address for line in self._lines if line.is_overdue}
            due = filter(self._is_spare_due, {line.address for line in self._lines if line.is_open})
            for address in overdue.union(due).difference(self._asks.values()):
                self._start_asking(address, Describe([]))
            if is_wanted.is_set() or is_old or overdue:
                is_wanted.clear()
                outcome, self._next = self._next, asyncio.Future()
                self.answer = await self._look()
                outcome.set_result(self.answer)
                await asyncio.sleep(_SPACING if self.answer else _AFTER_FAILURE)

    def _is_spare_due(self, address: Address) -> bool:
        """One that has just closed is due at once: it shows only a loss that it was open for."""
        if (spare := self._spares.get(address)) and spare.is_open:
            tried_at = spare.answered_at
        else:
            tried_at = self._spare_failed_at.get(address, -math.inf)
        return time.monotonic() - tried_at > _REFRESH_EVERY

    async def _look(self) -> bool:
        topics = sorted({topic for user in self._users for topic in user.topics})
        for _ in range(_SOURCES):
            try:
                address, response = await self._first_answer(Describe(topics))
                view = Describe.read(response)
            except Exception as error:  # whatever it is, nothing works without this task
                log.debug("no_metadata", extra={"cause": type(error).__name__})
                return False
            # The address of a broker that is gone may have passed to another cluster.
            is_ours = address in self._configured or view.cluster_id == self.view.cluster_id
            is_doubted = self._is_behind(view) and time.monotonic() - self._viewed_at < _SUSPECT_FOR
            if is_ours and view.brokers and not is_doubted:
                self._take(view)
                return True
            self.suspect(address)
        return False

    def _is_behind(self, view: View) -> bool:
        """Whether it lacks a partition or a change of leader that is known."""
        return any(
            number not in topic.leaders or 0 <= topic.leaders[number][1] < epoch
            for name, topic in view.topics.items()
            if (known := self.view.topics.get(name)) and known.id == topic.id != NO_ID
            for number, (_, epoch) in known.leaders.items()
            if not topic.code
        )

    def _take(self, view: View) -> None:
        self._viewed_at = time.monotonic()
        if view == self.view:
            return
        if self.view.brokers.keys() - view.brokers.keys():
            self._lost_one_at = self._viewed_at
        self.view, listed = view, set(view.brokers.values())
        new = list(listed.difference(self._known))
        random.shuffle(new)
        self._known = [address for address in self._known if address in listed] + new
        for line in self._lines:
            if line.address not in listed:
                line.drop()
        brokers = [(node, *address) for node, address in view.brokers.items()]
        topics: list[Any] = [
            (code, name, [(0, number, node, [], []) for number, (node, _) in leaders.items()])
            for name, (code, _, leaders) in view.topics.items()
        ]
        self.metadata.update_metadata(MetadataResponse_v0(brokers, topics))
