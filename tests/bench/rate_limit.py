"""How close workers settle to one rate limit, of which the provider tells only by 429s."""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

from tests.cluster.node import KafkaNode
from tests.harness.provider import Provider, failure
from tests.harness.redis import RedisServer
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for
from tests.unit.providers.limits import figures, token_bucket

RATE, SETTLING = 100, 15
# The workers, their `rate`, and the target: the least that is used, and the most that is refused.
CASES = {
    "one": (1, {}, 0.9, 0.1),
    "six": (6, {}, 0.9, 0.1),
    "six-shared": (6, {"shared": True}, 0.95, 0.02),
    "six-shared-rate": (6, {"shared": True, "requests_per_minute": 60 * RATE}, 0.95, 0.02),
}


def measure(rig, provider, workers, seconds, burst):
    """Each call as (seconds since the first, whether it was served, its request's partition)."""
    admits, calls = token_bucket(RATE, burst), []

    def respond(text, body):
        now = time.monotonic()
        calls.append((now, served := admits(now), text.partition("-")[0]))
        return text if served else failure(429, "Too many requests")

    provider.respond = respond
    rig.create(rig.requests, workers)
    for _ in range(workers):
        rig.start()
    wait_for(
        lambda: all(len(worker.partitions() or ()) == 1 for worker in rig.workers),
        "a partition for each worker",
    )
    for partition in range(workers):  # enough for one that takes the whole rate
        rig.send(*(f"{partition}-{n}" for n in range(RATE * (seconds + 10))), partition=partition)
    wait_for(lambda: calls and time.monotonic() > calls[0][0] + seconds, "the run", seconds + 60)
    return [(at - calls[0][0], served, partition) for at, served, partition in calls.copy()]


def run(name, folder, kafka, seconds, burst):
    """Whether it has met its target."""
    workers, rate, least, most = CASES[name]
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        provider = stack.enter_context(Provider())
        redis = stack.enter_context(RedisServer(folder)) if rate else None
        rig = stack.enter_context(Rig(folder, kafka, provider.url))
        rig.configure(providers={"default": {"rate": rate}})
        if redis:
            rig.configure(store=redis.settings)
        calls = measure(rig, provider, workers, seconds, burst)
        failed = len(rig.topics.read(rig.failures))
    print(name)
    for since, until in ((0, 5), (5, 10), (10, SETTLING), (SETTLING, seconds)):
        served, turned_away = figures([call[:2] for call in calls], since, until)
        print(f"  {since:2}-{until:2} s: {served:5.1f} served a second, {turned_away:.1%} refused")
    settled = [partition for at, is_served, partition in calls if is_served and at >= SETTLING]
    shares = sorted(settled.count(str(n)) / len(settled) for n in range(workers))
    print(f"  each worker's share: {shares[0]:.0%} to {shares[-1]:.0%}; {failed} requests failed")
    if not (is_met := served >= least * RATE and turned_away < most and not failed):
        print(f"  The target is {least:.0%} of the rate, under {most:.0%} refused and no failure.")
    return is_met


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--burst", type=int, default=10, help="a busy machine needs more")
    options = parser.parse_args()
    if options.seconds <= SETTLING:
        parser.error(f"the first {SETTLING} seconds are for settling")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "kafka").mkdir()
        with KafkaNode(folder / "kafka") as node:
            cases = options.case or CASES
            met = [
                run(name, folder / name, node.address, options.seconds, options.burst)
                for name in cases
            ]
    raise SystemExit(not all(met))


if __name__ == "__main__":
    main()
