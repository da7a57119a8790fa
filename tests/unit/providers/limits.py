"""Ways in which providers limit a rate, and backlogs that meet one on a simulated clock."""

import heapq
import itertools
import random
from collections import deque
from unittest import mock

from worker.providers.calls import Cause, ProviderError
from worker.providers.circuit import Circuit
from worker.providers.pacing import noise


def token_bucket(rate, burst):
    tokens, at = burst, None

    def admits(now, amount=1):
        nonlocal tokens, at
        tokens, at = min(burst, tokens + (now - (at or now)) * rate), now
        admitted = tokens >= amount
        admits.remaining = tokens = tokens - amount * admitted
        return admitted

    return admits


def fixed_window(limit, seconds=1):
    window = None

    def admits(now, amount=1):
        nonlocal window
        if window != now // seconds:
            window, admits.remaining = now // seconds, limit
        admitted = admits.remaining >= amount
        admits.remaining -= amount * admitted
        return admitted

    return admits


def sliding_window(limit, seconds=1):
    served = deque()

    def admits(now, amount=1):
        while served and served[0][0] <= now - seconds:
            admits.remaining += served.popleft()[1]
        if admitted := admits.remaining >= amount:
            served.append((now, amount))
            admits.remaining -= amount
        return admitted

    admits.remaining = limit
    return admits


def with_noise(admits, share, seed=0):
    """That share of calls is refused at any pace."""
    rng = random.Random(seed)
    return lambda now: rng.random() >= share and admits(now)


def by_tokens(admits):
    """Most calls are small, a few are ten times as large, and the mean is 1,000 tokens."""
    rng, mean = random.Random(0), 1000

    def admits_call(now):
        size = rng.uniform(0.5, 1.5) * mean / 1.9 * (10 if rng.random() < 0.1 else 1)
        admitted = admits(now, size)
        admits_call.tokens += [(now, size)] * admitted
        return admitted

    admits_call.tokens = []
    return admits_call


class Replica:
    """A worker with a backlog. A subclass puts more than a circuit in front of the provider."""

    def __init__(self):
        self.circuit = Circuit()
        self.line = deque()  # of requests, each with how often it has failed
        self.served = []  # when, by the simulated clock

    def ready_at(self, now):
        return self.circuit.ready_at(now)

    def admit(self, request, now):
        return self.circuit.admit(request, now)

    def hear(self, permit, is_served, remaining, now):
        """A response has come. `remaining` is what the limit had left when the call began."""

    def tick(self, now):
        """Twice a second."""


@mock.patch.object(noise, "_EPOCH", 0)
def simulate(admits, seconds, latency=(0.005, 0.01), concurrency=256, seed=0, replicas=1, **how):
    """Each call as (when it began, whether it was served).

    `replicas` is a number or a list. `how`: `after` and `retry_after` of a refusal, and `apart`,
    the seconds between the replicas' starts.
    """
    rng, calls, order, events = random.Random(seed), [], itertools.count(), []
    error = ProviderError(Cause.RATE_LIMIT, retry_after=how.get("retry_after"))
    start, wakes = 1000 + rng.random(), {}

    def plan(at, kind, replica, *details):
        heapq.heappush(events, (at, next(order), kind, replica, details))

    fleet = [Replica() for _ in range(replicas)] if isinstance(replicas, int) else replicas
    for place, replica in enumerate(fleet):
        plan(start + place * how.get("apart", 0.13), "start", replica)
    while events[0][0] < start + seconds:
        now, _, kind, replica, details = heapq.heappop(events)
        line = replica.line
        if kind in ("start", "tick"):
            line += ((next(order), 0) for _ in range(concurrency * (kind == "start")))
            replica.tick(now)
            plan(now + rng.uniform(0.45, 0.55), "tick", replica)
        elif kind == "back":
            line.appendleft(details)
        elif kind == "response":
            permit, failures, is_served, remaining = details
            replica.hear(permit, is_served, remaining, now)
            if is_served:
                replica.circuit.succeeded(permit, now)
                replica.served.append(now)
                line.append((next(order), 0))
            else:
                replica.circuit.failed(permit, error, now)
                back = now + min(0.25 * 2**failures, 8) * rng.uniform(0.75, 1)
                plan(back, "back", replica, permit.request, min(failures + 1, 9))
        while line and (ready := replica.ready_at(now)) <= now:
            request, failures = line.popleft()
            permit, is_served = replica.admit(request, now), admits(now)
            calls.append((now - start, is_served))
            takes = rng.uniform(*(latency if is_served else how.get("after", (0.002, 0.01))))
            remaining = getattr(admits, "remaining", None)
            plan(now + takes, "response", replica, permit, failures, is_served, remaining)
        if line and not now < wakes.get(replica, 0) <= ready + 0.002:
            wakes[replica] = ready + rng.uniform(0, 0.002)  # timers are late
            plan(wakes[replica], "wake", replica)
    return calls


def figures(calls, since, until):
    """Calls served a second, and the share turned away."""
    outcomes = [served for at, served in calls if since <= at < until]
    return sum(outcomes) / (until - since), outcomes.count(False) / max(len(outcomes), 1)
