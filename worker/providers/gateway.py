"""All waiting for providers: who calls next, on which model, and who stops at a shutdown."""

import asyncio
import heapq
import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from math import inf
from typing import Any, Literal, TypeVar

from worker.concurrency.deadlines import Deadlines
from worker.concurrency.tasks import wake
from worker.errors import ConfigError
from worker.providers.calls import NEEDS_A_PERSON, Cause, ProviderError
from worker.providers.circuit import FailureKind, Permit
from worker.providers.provider import Provider
from worker.providers.settings import ProviderSettings, fallback_chain
from worker.providers.upstream import Caller, Grant, Target, Upstream, Waiter

log = logging.getLogger(__name__)
T = TypeVar("T")


class GivenUp(Exception):
    """The request would have to wait for a provider, and may not."""


class Gateway:
    def __init__(
        self, providers: Mapping[str, Provider], settings: Mapping[str, ProviderSettings]
    ) -> None:
        self.upstreams = {
            name: Upstream(name, providers[name], settings[name]) for name in settings
        }
        self.deadlines = Deadlines()  # of the calls in flight
        self._settings = settings
        self._phase: Literal["running", "draining", "closed"] = "running"
        self._waits = 0
        self._pauses: dict[asyncio.Future[None], bool] = {}  # and whether each outlasts a drain

    async def start(self, only: Collection[str] | None = None) -> None:
        self._phase = "running"
        for upstream in (
            one for name, one in self.upstreams.items() if only is None or name in only
        ):
            try:
                await upstream.provider.start()
            except ConfigError as error:
                raise ConfigError(f"providers.{upstream.name}: {error}") from None

    def drain(self) -> None:
        """From now on a request may wait only if it has spent a call and its queue moves."""
        self._phase = "draining"
        self._interrupt_waits()

    async def close(self) -> None:
        """Every request that waits, or comes later, gets GivenUp."""
        self._phase = "closed"
        self._interrupt_waits()
        for upstream in self.upstreams.values():
            upstream.drop_timer()  # the gateway may be started again, on another event loop
            await upstream.provider.close()

    def _must_give_up(self, outlasts_drain: bool) -> bool:
        return self._phase == "closed" or (self._phase == "draining" and not outlasts_drain)

    def _interrupt_waits(self) -> None:
        for over, outlasts_drain in self._pauses.items():
            if self._must_give_up(outlasts_drain):
                wake(over)
        self.requeue_all()

    def targets(self) -> list[Target]:
        return [target for one in self.upstreams.values() for target in one.targets.values()]

    def target(self, provider: str, model: str) -> Target:
        """With its fallbacks, and they with theirs."""
        chain = self._chain(provider, model)
        for target in chain:
            target.fallbacks = self._chain(target.upstream.name, target.model)[1:]
        return chain[0]

    def _chain(self, provider: str, model: str) -> list[Target]:
        chain = fallback_chain(self._settings, provider, model)
        return [self.upstreams[name].target(model) for name, model in chain]

    def enter_now(self, first: Target, caller: Caller, now: float) -> Grant | None:
        """A grant, if there is one without waiting or overtaking."""
        if self._phase == "closed":
            raise GivenUp
        for target in self._choices(first, caller) if first.circuit.is_open else (first,):
            if not target.waiters and target.upstream.ready_at(target, now) <= now:
                return target.upstream.admit(target, caller, now)
        return None

    def _choices(self, first: Target, caller: Caller) -> list[Target]:
        """The models that are down and that this request may probe, then one that is up."""
        chain, serving = first.chain(caller), first.serving(caller)
        may_probe = self._phase == "running"
        if serving is None:
            return chain if may_probe else []
        # A request that has taken its turn as a probe is not kept from a fallback that works.
        if caller.has_probed or not may_probe:
            return [serving]
        return chain[: chain.index(serving) + 1]

    async def enter(self, first: Target, caller: Caller, seconds: float) -> Grant | None:
        """Queues. None after `seconds`, or as soon as any circuit changes. Raises GivenUp."""
        serving = first.serving(caller)
        moving = serving is not None and serving.circuit.paused_until <= time.monotonic()
        expendable = (serving or first).upstream.expendable
        if self._must_give_up(moving and caller.has_spent_a_call):
            raise GivenUp
        if asyncio.current_task() in expendable:
            raise GivenUp
        while expendable:
            expendable.pop().cancel()
        loop = asyncio.get_running_loop()
        grant: asyncio.Future[Grant | None] = loop.create_future()
        for target in self._choices(first, caller):
            # Probes take turns, so that an input that always fails cannot keep a circuit open.
            turn = caller.failures if target.circuit.is_open else 0
            waiter = Waiter(turn, caller.rank, caller, grant)
            heapq.heappush(target.waiters, waiter)
            target.upstream.admit_waiters()
        timer = loop.call_later(min(seconds, 60), wake, grant)
        try:
            return await grant
        except asyncio.CancelledError:
            if not grant.cancelled() and (granted := grant.result()):
                self.abandoned(*granted)
            raise
        finally:
            timer.cancel()
            self._prune_waiters(first)

    async def wait_for_rate(self, target: Target, caller: Caller) -> None:
        """For a call whose outcome tells the circuit nothing. Raises GivenUp."""
        grant = self.enter_now(target, caller, time.monotonic())
        while grant is None:
            grant = await self.enter(target, caller, 60)
        self.abandoned(*grant)

    def _prune_waiters(self, first: Target) -> None:
        # Behind a waiter who stays, those who left would pile up for as long as an outage lasts.
        self._waits += 1
        if self._waits % 1024 == 0:
            for target in (first, *first.fallbacks):
                target.waiters = sorted(w for w in target.waiters if not w.grant.done())

    async def pause(
        self,
        seconds: float,
        *,
        outlasts_drain: bool = False,
        over: "asyncio.Future[Any] | None" = None,
    ) -> None:
        """Waits outside any queue, at most until somebody completes `over`. Raises GivenUp."""
        if not self._must_give_up(outlasts_drain):
            loop = asyncio.get_running_loop()
            over = over or loop.create_future()
            timer = loop.call_later(seconds, wake, over) if seconds < inf else None
            self._pauses[over] = outlasts_drain
            try:
                await over
            finally:
                if timer:
                    timer.cancel()
                del self._pauses[over]
        if self._must_give_up(outlasts_drain):
            raise GivenUp

    @contextmanager
    def expendable(self, targets: list[Target]) -> Iterator[None]:
        """Inside it the current task never queues, and is cancelled for whoever has to."""
        task = asyncio.current_task()
        assert task
        upstreams = {target.upstream for target in targets}
        if any(target.has_queue for one in upstreams for target in one.targets.values()):
            raise GivenUp
        for upstream in upstreams:
            upstream.expendable.add(task)
        try:
            yield
        finally:
            for upstream in upstreams:
                upstream.expendable.discard(task)

    def abandoned(self, target: Target, permit: Permit) -> None:
        self._end_call(target, target.circuit.abandoned, permit)

    def succeeded(self, target: Target, permit: Permit) -> None:
        self._end_call(target, target.circuit.succeeded, permit, time.monotonic())

    def failed(self, target: Target, permit: Permit, error: ProviderError) -> FailureKind:
        """Raises GivenUp for a call that closing the provider has cut off."""
        if self._phase == "closed":
            self.abandoned(target, permit)
            raise GivenUp
        is_expendable = asyncio.current_task() in target.upstream.expendable
        if is_expendable and error.cause is not Cause.RATE_LIMIT:
            # Its own short timeout or odd parameters must not open a circuit that others need.
            self.abandoned(target, permit)
            return FailureKind.TRANSIENT if error.cause is Cause.TIMEOUT else FailureKind.PERMANENT
        before = target.circuit.last_error
        if error.cause in NEEDS_A_PERSON and (before is None or before.cause is not error.cause):
            where = {"provider": target.upstream.name, "model": target.model}
            log.warning("provider_refuses", extra=where | {"cause": error.cause.value})
        kind = self._end_call(target, target.circuit.failed, permit, error, time.monotonic())
        return FailureKind.PERMANENT if is_expendable else kind

    def _end_call(self, target: Target, tell_circuit: Callable[..., T], *args: Any) -> T:
        """Ends a call, and gives its place to whoever is next."""
        circuit, upstream = target.circuit, target.upstream
        was_open = circuit.is_open
        outcome = tell_circuit(*args)
        upstream.in_flight -= 1
        if circuit.is_open != was_open:
            where = {"provider": upstream.name, "model": target.model}
            if circuit.is_open and circuit.last_error:
                log.warning("gate_closed", extra=where | {"cause": circuit.last_error.cause.value})
            else:
                log.info("gate_opened", extra=where)
            self.requeue_all()
        elif target.waiters or len(upstream.targets) > 1:
            upstream.admit_waiters()
        return outcome

    def requeue_all(self) -> None:
        """Empties every queue, in order, so that each waiter chooses its model afresh."""
        waiters = [waiter for target in self.targets() for waiter in target.waiters]
        for target in self.targets():
            target.waiters = []
        for waiter in sorted(waiters, key=lambda waiter: waiter.rank):
            wake(waiter.grant)
