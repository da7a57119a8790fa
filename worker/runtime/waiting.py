"""Waits that may last: for an outage, a hold, a pause, a budget or a job. They take no slot."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from operator import attrgetter
from typing import Any, Literal, Protocol

from msgspec import Struct

from worker.catalog.intent import Intent
from worker.catalog.snapshot import Catalog
from worker.concurrency.tasks import wake
from worker.providers.calls import ProviderError
from worker.providers.gateway import Gateway
from worker.providers.upstream import Placed, Target
from worker.runtime.holds import REFUSALS_TO_HOLD, Hold
from worker.runtime.result import Stop
from worker.runtime.retries import TIMER_SLACK, waited_too_long

log = logging.getLogger(__name__)
WaitsFor = Literal["outage", "held", "paused", "shared", "budget", "batch", "files"]
_LOOK_EVERY = 60.0  # in case a catalog of the user's own tells of no change
_LONGEST_SLEEP = 3600.0
_by_age = attrgetter("arrived_at")


class Slot(Placed, Protocol):
    """One of the requests that a route may run at once."""

    @property
    def is_left(self) -> bool: ...

    def leave(self) -> None: ...

    async def take_again(self) -> None:
        """Raises GivenUp if the route stops first."""


class Superseded(Exception):
    """A request that has waited is to start again, on the definition that it would get now."""


class WaitingRoom:
    """What the waiting requests of an engine share. While there are any, it follows the catalog."""

    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self.counts: Counter[tuple[str, str, WaitsFor]] = Counter()  # by name and version
        self.held: dict[str, Held] = {}  # by fingerprint
        self.sleepers: dict[Waiter, asyncio.Future[None]] = {}  # the held and the paused
        self._unsubscribe: Callable[[], None] = lambda: None

    def is_held(self, intent: Intent) -> bool:
        held = self.held.get(intent.fingerprint)
        return bool(held and held.hold.refusal)

    @contextmanager
    def counting(self, catalog: Catalog, intent: Intent, waits_for: WaitsFor) -> Iterator[None]:
        if not self.counts:
            call = asyncio.get_running_loop().call_soon_threadsafe
            self._unsubscribe = catalog.subscribe(lambda _: call(self._wake_all))
        self.counts[key := (intent.name, intent.version, waits_for)] += 1
        try:
            yield
        finally:
            self.counts -= Counter([key])
            if not self.counts:
                self._unsubscribe()

    def _wake_all(self) -> None:
        for over in self.sleepers.values():
            wake(over)
        self.gateway.requeue_all()


class Held:
    """The timing of a hold, for the requests that wait for it to end."""

    def __init__(self, room: WaitingRoom, intent: Intent, target: Target) -> None:
        self.hold = Hold()
        self.waiters: set[Waiter] = set()
        self._room = room
        self._fingerprint = intent.fingerprint
        self._where = {"intent": intent.name, "version": intent.version}
        self._target = target
        self._timer: asyncio.TimerHandle | None = None

    def refused(self, target: Target, error: ProviderError) -> bool:
        was_held, max_wait = self.hold.refusal, target.upstream.settings.max_wait
        if (is_held := self.hold.refused(error, max_wait, time.monotonic())) and not was_held:
            self._target = target
            model = {"provider": target.upstream.name, "model": target.model}
            log.error("intent_held", extra=self._where | model | {"cause": self.hold.words})
            self._look_at(self.hold.probe_at)
        return is_held

    def look(self) -> None:
        """Does what is due: ends the hold after `max_wait`, or lets a probe go."""
        hold, now, sleepers = self.hold, time.monotonic(), self._room.sleepers
        waiting = [waiter for waiter in self.waiters if not sleepers[waiter].done()]
        if hold.refusal and now >= hold.ends_at:
            max_wait = self._target.upstream.settings.max_wait
            refused = sorted((one for one in self.waiters if one.refusals), key=_by_age)
            for waiter in refused[:REFUSALS_TO_HOLD]:
                waiter.stop = waited_too_long(self._target, max_wait, hold.refusal)
            return self.end("max_wait")
        if waiting and now >= hold.probe_at:
            # In turn, so that inputs which are refused for a reason of their own keep no hold up.
            probe = min(waiting, key=lambda waiter: (waiter.refusals, waiter.arrived_at))
            probe.is_probe = True
            wake(sleepers[probe])
            hold.probed(now)
        return self._look_at(hold.probe_at if hold.probe_at > now else inf)

    def _look_at(self, moment: float) -> None:
        if self._timer:
            self._timer.cancel()
        seconds = max(min(moment, self.hold.ends_at) - time.monotonic(), 0.001)
        self._timer = asyncio.get_running_loop().call_later(seconds, self.look)

    def end(self, cause: Literal["success", "edit", "max_wait"]) -> None:
        if self._room.held.get(self._fingerprint) is not self:
            return
        del self._room.held[self._fingerprint]
        if self._timer:
            self._timer.cancel()
            log.info("hold_ended", extra=self._where | {"cause": cause})
        for waiter in sorted(self.waiters, key=_by_age):
            if cause == "success" and waiter.refusals:
                waiter.may_be_held = False  # the settings work, so another refusal is its own
            wake(self._room.sleepers[waiter])


class Waiter(Struct, eq=False):
    """One request, on one definition. Its waits raise GivenUp."""

    _room: WaitingRoom
    _catalog: Catalog
    _intent: Intent
    _slot: Slot | None
    arrived_at: float
    is_outdated: Callable[[], bool]  # whether the request would get another definition now
    may_be_held: bool
    may_start_again: bool  # not once a tool has acted
    has_waited: bool = False
    is_backing_off: bool = False  # the one wait that counts against `timeout`
    refusals: int = 0
    answered_call_began: float = -inf  # of its last call, unless that was refused
    is_probe: bool = False
    stop: Stop | None = None

    @contextmanager
    def without_slot(self, waits_for: WaitsFor) -> Iterator[None]:
        """The slot stays left afterwards, since the request may have to wait again."""
        self.has_waited = True
        if self._slot:
            self._slot.leave()
        with self._room.counting(self._catalog, self._intent, waits_for):
            yield

    @property
    def left_slot(self) -> Slot | None:
        return self._slot if self._slot and self._slot.is_left else None

    @property
    def is_held(self) -> bool:
        may_be = self._room.held and self.may_be_held and not self.is_probe
        return bool(may_be) and self._room.is_held(self._intent)

    async def sleep(self, waits_for: WaitsFor, seconds: float, held: Held | None = None) -> None:
        """Returns at the latest at the next change of the catalog."""
        room = self._room
        over = room.sleepers[self] = asyncio.get_running_loop().create_future()
        try:
            with self.without_slot(waits_for):
                if held:
                    held.waiters.add(self)
                    if time.monotonic() >= held.hold.probe_at:
                        held.look()
                if not self.is_outdated():  # after subscribing, since any thread may edit
                    await room.gateway.pause(min(seconds, _LOOK_EVERY), over=over)
        finally:
            del room.sleepers[self]
            if held:
                held.waiters.discard(self)

    async def until(
        self,
        waits_for: WaitsFor,
        outcome: "asyncio.Future[Any] | None",
        seconds: float,
        outlasts_drain: bool,
    ) -> None:
        """As `sleep`, for a request that may have to go on whatever becomes of its definition."""
        room = self._room
        over = room.sleepers[self] = asyncio.get_running_loop().create_future()

        def on_outcome(_: object) -> None:
            wake(over)

        if outcome:
            outcome.add_done_callback(on_outcome)
        if seconds < inf:  # else no timer, since a whole backlog may wait like this
            seconds = min(seconds + TIMER_SLACK, _LONGEST_SLEEP)
        try:
            with self.without_slot(waits_for):
                await room.gateway.pause(seconds, over=over, outlasts_drain=outlasts_drain)
        finally:
            del room.sleepers[self]
            if outcome:
                outcome.remove_done_callback(on_outcome)

    async def wait_out_hold(self, seconds: float) -> None:
        """Returns when it is worth looking again. Raises Stop and Superseded."""
        held = self._room.held[self._intent.fingerprint]
        await self.sleep("held", seconds, held)
        if self.is_outdated():
            if not held.waiters:
                held.end("edit")
            self._leave_definition()
        if self.stop:
            raise self.stop

    def _leave_definition(self) -> None:
        if self.may_start_again:
            raise Superseded
        self.may_be_held = False

    def refused(self, target: Target, error: ProviderError, call_began: float) -> bool:
        """After a bad request: whether it waits, where it would have failed. Raises Superseded."""
        if self.may_be_held and not error.blames_input and self.is_outdated():
            self._leave_definition()
        if error.blames_input or not self.may_be_held:
            return False
        self.refusals, self.is_probe, self.answered_call_began = self.refusals + 1, False, -inf
        all_held, fingerprint = self._room.held, self._intent.fingerprint
        if fingerprint not in all_held:
            all_held[fingerprint] = Held(self._room, self._intent, target)
        if self.refusals == 1:
            all_held[fingerprint].hold.first_refused(call_began)
        return all_held[fingerprint].refused(target, error)

    def served(self) -> None:
        """Its run has ended, and not on a provider's error."""
        held = self._room.held.get(self._intent.fingerprint)
        if held and (self.is_probe or not held.hold.outlasts(self.answered_call_began)):
            held.end("success")
