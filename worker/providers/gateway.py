"""The waiting in front of gates: who goes next, at what pace, and to which provider."""

import asyncio
import heapq
import itertools
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from worker.errors import ConfigError
from worker.providers.calls import Cause, Provider, ProviderError
from worker.providers.gate import Gate, Ticket, Verdict
from worker.providers.pacing import Bucket
from worker.providers.settings import Price, ProviderSettings

log = logging.getLogger(__name__)
_arrivals = itertools.count()


class GivenUp(BaseException):
    """The worker is stopping, and this request only waited. It has no result."""


@dataclass(eq=False, slots=True)
class Caller:
    """One request, as the gates see it."""

    priority: int = 0
    arrival: int = field(default_factory=_arrivals.__next__)
    failures: int = 0
    has_paid: bool = False
    has_probed: bool = False  # for its next reply
    tokens: int = 0  # the estimate for its next call


_Admission = tuple["Target", Ticket]


@dataclass(order=True)
class _Waiter:
    rank: tuple[int, ...]
    caller: Caller = field(compare=False)
    admission: "asyncio.Future[_Admission | None]" = field(compare=False)  # None: look again


class Target:
    """One model of one provider."""

    def __init__(self, lane: "Lane", model: str) -> None:
        self.lane = lane
        self.model = model
        self.gate = Gate()
        self.price: Price | None = lane.settings.prices.get(model)
        self.fallbacks: list[Target] = []
        self.waiters: list[_Waiter] = []

    def __str__(self) -> str:
        return f"{self.lane.name}/{self.model}"

    def serving(self) -> "Target | None":
        """Where ordinary calls go now. None if this gate and those of all fallbacks are closed."""
        return next((t for t in (self, *self.fallbacks) if not t.gate.closed), None)


class Lane:
    """One provider, with the concurrency and the configured rates that its models share."""

    def __init__(self, name: str, provider: Provider, settings: ProviderSettings) -> None:
        self.name = name
        self.provider = provider
        self.settings = settings
        self.targets: dict[str, Target] = {}
        self.in_flight = 0
        self.expendable: set[asyncio.Task[Any]] = set()  # cancelled as soon as a call must wait
        requests, tokens = settings.rate.requests_per_minute, settings.rate.tokens_per_minute
        self.requests = Bucket(requests / 60, 0.05) if requests else None
        self.tokens = Bucket(tokens / 60, 1) if tokens else None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = 0.0

    def ready_at(self, target: Target, now: float) -> float:
        if self.in_flight >= self.settings.max_concurrency:
            return float("inf")
        ready = target.gate.ready_at(now)
        for bucket in (self.requests, self.tokens):
            if bucket:
                ready = max(ready, bucket.ready_at())
        return ready

    def admit(self, target: Target, caller: Caller, now: float) -> _Admission:
        self.in_flight += 1
        caller.has_probed |= target.gate.closed
        if self.requests:
            self.requests.spend(1, now)
        if self.tokens:
            self.tokens.spend(caller.tokens, now)
        return target, target.gate.admit(caller.arrival, now)

    def let_in(self) -> None:
        """Admit every waiter who may go now, and set a timer for the next one."""
        now = time.monotonic()
        while True:
            due, soonest = [], float("inf")
            for target in self.targets.values():
                while target.waiters and target.waiters[0].admission.done():
                    heapq.heappop(target.waiters)
                if target.waiters:
                    soonest = min(soonest, ready := self.ready_at(target, now))
                    due += [target] if ready <= now else []
            if not due:
                break
            target = min(due, key=lambda target: target.waiters[0].rank[-2:])
            waiter = heapq.heappop(target.waiters)
            waiter.admission.set_result(self.admit(target, waiter.caller, now))
        if soonest < (self._timer_at if self._timer else float("inf")):
            self.drop_timer()
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(max(soonest - now, 0.001), self._on_timer)
            self._timer_at = soonest

    def drop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _on_timer(self) -> None:
        self._timer = None
        self.let_in()


class Gateway:
    def __init__(self, providers: Mapping[str, tuple[Provider, ProviderSettings]]) -> None:
        self.lanes = {name: Lane(name, *provider) for name, provider in providers.items()}
        self._stopping = False
        self._waits = 0
        self._pausing: set[asyncio.Future[None]] = set()

    async def start(self) -> None:
        self._stopping = False
        for lane in self.lanes.values():
            try:
                await lane.provider.start()
            except ConfigError as error:
                raise ConfigError(f"providers.{lane.name}: {error}") from None

    async def close(self) -> None:
        for lane in self.lanes.values():
            lane.drop_timer()  # the gateway may be started again, on another event loop
            await lane.provider.close()

    def targets(self) -> list[Target]:
        return [target for lane in self.lanes.values() for target in lane.targets.values()]

    def _target(self, provider: str, model: str) -> Target:
        lane = self.lanes[provider]
        if model not in lane.targets:
            lane.targets[model] = Target(lane, model)
        return lane.targets[model]

    def target(self, provider: str, model: str) -> Target:
        settings = {name: lane.settings for name, lane in self.lanes.items()}
        first, *rest = (self._target(*pair) for pair in fallback_chain(settings, provider, model))
        first.fallbacks = rest
        return first

    def enter_now(self, first: Target, caller: Caller, now: float) -> _Admission | None:
        """An admission, if there is one without waiting or overtaking."""
        for target in self._choices(first, caller) if first.gate.closed else (first,):
            if not target.waiters and target.lane.ready_at(target, now) <= now:
                return target.lane.admit(target, caller, now)
        return None

    def _choices(self, first: Target, caller: Caller) -> list[Target]:
        """The closed gates that this request may probe, then the open one that would serve it."""
        chain, serving = [first, *first.fallbacks], first.serving()
        if serving is None:
            return [] if self._stopping else chain
        # A request that has taken its turn as a probe is not kept from a fallback that works.
        if self._stopping or caller.has_probed:
            return [serving]
        return chain[: chain.index(serving) + 1]

    async def enter(self, first: Target, caller: Caller, patience: float) -> _Admission | None:
        """Waits in line. None after `patience` seconds, or as soon as any gate opens or closes."""
        serving = first.serving()
        moving = serving is not None and serving.gate.paused_until <= time.monotonic()
        if self._stopping and not (moving and caller.has_paid):
            raise GivenUp
        if spare := (serving or first).lane.expendable:
            if asyncio.current_task() in spare:
                raise GivenUp
            while spare:
                spare.pop().cancel()
        loop = asyncio.get_running_loop()
        admission: asyncio.Future[_Admission | None] = loop.create_future()
        for target in self._choices(first, caller):
            # Probes take turns, so that an input that always fails cannot keep a gate closed.
            turn = caller.failures if target.gate.closed else 0
            waiter = _Waiter((turn, -caller.priority, caller.arrival), caller, admission)
            heapq.heappush(target.waiters, waiter)
            target.lane.let_in()
        timer = loop.call_later(min(patience, 60), _settle, admission)
        try:
            return await admission
        except asyncio.CancelledError:
            if not admission.cancelled() and (granted := admission.result()):
                self.abandoned(*granted)
            raise
        finally:
            timer.cancel()
            self._sweep(first)

    def _sweep(self, first: Target) -> None:
        # Behind a waiter who stays, those who left would pile up for as long as an outage lasts.
        self._waits += 1
        if self._waits % 1024 == 0:
            for target in (first, *first.fallbacks):
                target.waiters = sorted(w for w in target.waiters if not w.admission.done())

    async def pause(self, seconds: float) -> None:
        """Back off after being turned away. Raises GivenUp at shutdown."""
        loop = asyncio.get_running_loop()
        over: asyncio.Future[None] = loop.create_future()
        timer = loop.call_later(0 if self._stopping else seconds, _settle, over)
        self._pausing.add(over)
        try:
            await over
        finally:
            timer.cancel()
            self._pausing.discard(over)
        if self._stopping:
            raise GivenUp

    def give_up_waiting(self) -> None:
        """From now on only a request that was already paid for may wait, in a line that moves."""
        self._stopping = True
        for over in self._pausing:
            _settle(over)
        self._look_again()

    @contextmanager
    def expendable(self, targets: list[Target]) -> Iterator[None]:
        """Inside it the current task never waits in line, and makes way for whoever does."""
        task = asyncio.current_task()
        assert task
        neighbours = (other for target in targets for other in target.lane.targets.values())
        if any(not waiter.admission.done() for other in neighbours for waiter in other.waiters):
            raise GivenUp
        for target in targets:
            target.lane.expendable.add(task)
        try:
            yield
        finally:
            for target in targets:
                target.lane.expendable.discard(task)

    def is_queueing(self, first: Target) -> bool:
        target = first.serving()
        return target is None or any(not waiter.admission.done() for waiter in target.waiters)

    def abandoned(self, target: Target, ticket: Ticket) -> None:
        self._leave(target, lambda: target.gate.abandoned(ticket))

    def succeeded(self, target: Target, ticket: Ticket) -> None:
        self._leave(target, lambda: target.gate.succeeded(ticket, time.monotonic()))

    def failed(self, target: Target, ticket: Ticket, error: ProviderError, now: float) -> Verdict:
        is_expendable = asyncio.current_task() in target.lane.expendable
        if is_expendable and error.cause is not Cause.RATE_LIMIT:
            # Its own short timeout or odd parameters must not close a gate that others need.
            self.abandoned(target, ticket)
            return Verdict.SPENT if error.cause is Cause.TIMEOUT else Verdict.FATAL
        verdict = self._leave(target, lambda: target.gate.failed(ticket, error, now))
        assert verdict
        return Verdict.FATAL if is_expendable else verdict

    def _leave(self, target: Target, tell_gate: Callable[[], Verdict | None]) -> Verdict | None:
        gate, lane = target.gate, target.lane
        was_closed = gate.closed
        verdict = tell_gate()
        lane.in_flight -= 1
        if gate.closed != was_closed:
            where = {"provider": lane.name, "model": target.model}
            if gate.closed and gate.last_error:
                log.warning("gate_closed", extra=where | {"cause": gate.last_error.cause.value})
            else:
                log.info("gate_opened", extra=where)
            self._look_again()
        elif target.waiters or len(lane.targets) > 1:
            lane.let_in()
        return verdict

    def _look_again(self) -> None:
        waiters = [waiter for target in self.targets() for waiter in target.waiters]
        for target in self.targets():
            target.waiters = []
        for waiter in sorted(waiters, key=lambda waiter: waiter.rank[-2:]):
            _settle(waiter.admission)


def _settle(future: "asyncio.Future[_Admission | None] | asyncio.Future[None]") -> None:
    if not future.done():
        future.set_result(None)


def fallback_chain(
    settings: Mapping[str, ProviderSettings], provider: str, model: str
) -> list[tuple[str, str]]:
    """The provider and model, then those that stand in for it, each once."""
    chain = [(provider, model)]
    while fallback := settings[provider].fallback:
        provider = fallback.provider or provider
        model = fallback.model or settings[provider].model or model
        if (provider, model) in chain:
            break
        chain.append((provider, model))
    return chain
