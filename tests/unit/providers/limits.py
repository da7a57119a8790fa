"""Ways in which providers limit a rate, and a backlog that meets one on a simulated clock."""

import heapq
import itertools
import random
from collections import deque

from worker.providers.calls import Cause, ProviderError
from worker.providers.circuit import Circuit


def token_bucket(rate, burst):
    tokens, at = burst, None

    def admits(now):
        nonlocal tokens, at
        tokens, at = min(burst, tokens + (now - (at or now)) * rate), now
        admitted = tokens >= 1
        tokens -= admitted
        return admitted

    return admits


def fixed_window(calls, seconds=1):
    window, used = None, 0

    def admits(now):
        nonlocal window, used
        used = used + 1 if window == now // seconds else 1
        window = now // seconds
        return used <= calls

    return admits


def sliding_window(calls, seconds=1):
    served = deque()

    def admits(now):
        while served and served[0] <= now - seconds:
            served.popleft()
        if admitted := len(served) < calls:
            served.append(now)
        return admitted

    return admits


def simulate(admits, seconds, latency=(0.005, 0.01), concurrency=256, seed=0, **refusal):
    """Each call as (when it began, whether it was served). `refusal`: `after`, `retry_after`."""
    rng, circuit, calls, order = random.Random(seed), Circuit(), [], itertools.count()
    error = ProviderError(Cause.RATE_LIMIT, retry_after=refusal.get("retry_after"))
    start = now = 1000 + rng.random()
    line, events = deque((next(order), 0) for _ in range(concurrency)), []
    while now < start + seconds:
        while events and events[0][0] <= now:
            _, _, kind, permit, failures = heapq.heappop(events)
            if kind == "served":
                circuit.succeeded(permit, now)
                line.append((next(order), 0))
            elif kind == "refused":
                circuit.failed(permit, error, now)
                back = now + min(0.25 * 2**failures, 8) * rng.uniform(0.75, 1)
                heapq.heappush(events, (back, next(order), "back", permit, min(failures + 1, 9)))
            else:
                line.appendleft((permit.request, failures))
        while line and circuit.ready_at(now) <= now:
            request, failures = line.popleft()
            permit, served = circuit.admit(request, now), admits(now)
            calls.append((now - start, served))
            takes = rng.uniform(*(latency if served else refusal.get("after", (0.002, 0.01))))
            kind = "served" if served else "refused"
            heapq.heappush(events, (now + takes, next(order), kind, permit, failures))
        wakes = [event[0] for event in events[:1]] + ([circuit.ready_at(now)] if line else [])
        now = min(wakes) + rng.uniform(0, 0.002)  # timers are late
    return calls


def figures(calls, since, until):
    """Calls served a second, and the share turned away."""
    outcomes = [served for at, served in calls if since <= at < until]
    return sum(outcomes) / (until - since), outcomes.count(False) / max(len(outcomes), 1)
