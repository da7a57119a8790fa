"""One configured provider: its models, the limits that they share, and the queue for a call."""

import asyncio
import heapq
import itertools
import time
from dataclasses import dataclass, field
from math import inf
from typing import Any, Protocol

import msgspec

from worker.providers.calls import Cause, ProviderError, Reply
from worker.providers.circuit import Circuit, Permit
from worker.providers.pacing.bucket import Bucket
from worker.providers.provider import Provider
from worker.providers.settings import Price, ProviderSettings

_arrivals = itertools.count()
_TIMER_LATENESS = 0.02
Grant = tuple["Target", Permit]  # permission to make one call, to this model


class Placed(Protocol):
    @property
    def since(self) -> float | None:
        """Where a fair route has said so, the moment by which it queues in place of its start."""


class Caller(msgspec.Struct, eq=False):
    """One request, as the queues see it."""

    priority: int = 0
    began: float = 0.0
    place: Placed | None = None
    arrival: int = msgspec.field(default_factory=_arrivals.__next__)
    has_spent_a_call: bool = False  # so a shutdown lets it finish, where it can
    # These are about the reply that it is trying to get now.
    failures: int = 0
    has_probed: bool = False
    takes_fallback: bool = True  # until one has refused the input
    input_tokens: int = 0  # an estimate
    output_cap: int = 0

    @property
    def rank(self) -> tuple[int, float, int]:
        since = self.place.since if self.place else None
        return -self.priority, self.began if since is None else since, self.arrival


@dataclass(order=True)
class Waiter:
    turn: int  # as a probe: whoever has failed least goes first
    rank: tuple[int, float, int]  # by priority, then by age
    caller: Caller = field(compare=False)
    grant: "asyncio.Future[Grant | None]" = field(compare=False)  # None: choose a model again


class Target:
    """One model of one provider."""

    def __init__(self, upstream: "Upstream", model: str) -> None:
        self.upstream = upstream
        self.model = model
        self.circuit = Circuit()
        self.announced = upstream.provider.announced_rate(model)
        self.price: Price | None = upstream.settings.prices.get(model)
        self.fallbacks: list[Target] = []
        self.waiters: list[Waiter] = []  # a heap, in which those who have left stay for a while

    def __str__(self) -> str:
        return f"{self.upstream.name}/{self.model}"

    @property
    def waiting(self) -> int:
        return sum(not waiter.grant.done() for waiter in self.waiters)

    @property
    def has_queue(self) -> bool:
        return any(not waiter.grant.done() for waiter in self.waiters)

    def chain(self, caller: Caller) -> list["Target"]:
        """The models that this request may call, in order."""
        return [self, *self.fallbacks] if caller.takes_fallback else [self]

    def serving(self, caller: Caller) -> "Target | None":
        """Where its ordinary calls go now. None if all its models are down."""
        return next((t for t in self.chain(caller) if not t.circuit.is_open), None)


class Upstream:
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
        self._timer_at = inf

    def target(self, model: str) -> Target:
        if model not in self.targets:
            self.targets[model] = Target(self, model)
        return self.targets[model]

    def ready_at(self, target: Target, now: float) -> float:
        if self.in_flight >= self.settings.max_concurrency:
            return inf
        ready = target.circuit.ready_at(now)
        if target.announced:
            ready = max(ready, target.announced.ready_at(now))
        for bucket in (self.requests, self.tokens):
            if bucket:
                ready = max(ready, bucket.ready_at())
        return ready

    def admit(self, target: Target, caller: Caller, now: float) -> Grant:
        self.in_flight += 1
        caller.has_probed |= target.circuit.is_open
        if target.announced:
            target.announced.on_sent(now)
        if self.requests:
            self.requests.spend(1, now)
        if self.tokens:
            self.tokens.spend(self._reserved(caller), now)
        return target, target.circuit.admit(caller.arrival, now)

    def queued_for(self, bucket: Bucket, now: float) -> int:
        """The requests or tokens that wait, if it is this bucket that holds them back."""
        if bucket.ready_at() < now - _TIMER_LATENESS:
            return 0
        queues = (target.waiters for target in self.targets.values())
        callers = [one.caller for queue in queues for one in queue if not one.grant.done()]
        return sum(map(self._reserved, callers)) if bucket is self.tokens else len(callers)

    def _reserved(self, caller: Caller) -> int:
        if self.provider.traits.counts_output_cap:
            return caller.input_tokens + caller.output_cap
        return caller.input_tokens + min(caller.output_cap, caller.input_tokens // 4)

    def settle_tokens(self, caller: Caller, outcome: Reply | ProviderError) -> None:
        """Corrects what `admit` reserved, to what the vendor has counted."""
        traits, counted = self.provider.traits, self._reserved(caller)
        if isinstance(outcome, ProviderError):
            was_counted = traits.counts_refused_calls and outcome.cause is not Cause.NO_CONNECTION
            counted *= was_counted or outcome.cause is Cause.TIMEOUT
        elif outcome.input_tokens is not None:
            counted = sum(traits.counted(outcome, caller.output_cap))
        if self.tokens:
            self.tokens.correct(counted - self._reserved(caller))

    def admit_waiters(self) -> None:
        """Admits every waiter who may go now, and sets a timer for the next one."""
        now = time.monotonic()
        while True:
            due, soonest = [], inf
            for target in self.targets.values():
                while target.waiters and target.waiters[0].grant.done():
                    heapq.heappop(target.waiters)
                if target.waiters:
                    soonest = min(soonest, ready := self.ready_at(target, now))
                    due += [target] if ready <= now else []
            if not due:
                break
            target = min(due, key=lambda target: target.waiters[0].rank)
            waiter = heapq.heappop(target.waiters)
            waiter.grant.set_result(self.admit(target, waiter.caller, now))
        if soonest < self._timer_at:
            self.drop_timer()
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(max(soonest - now, 0.001), self._on_timer)
            self._timer_at = soonest

    def drop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._timer_at = None, inf

    def _on_timer(self) -> None:
        self.drop_timer()
        self.admit_waiters()
