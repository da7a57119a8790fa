"""`python -m tests.bench.fairness`: a small tenant behind a backlog, and a million tenants."""

import argparse
import asyncio
import itertools
import random
import tempfile
import time
from pathlib import Path

from tests.bench.measuring import cpu_seconds, peak_megabytes, written
from tests.bench.provider import provider_process
from tests.cluster.node import KafkaNode
from tests.harness.provider import Provider
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for

BACKLOG = 5000
SETTINGS = {
    "not fair": {"routes": {"default": {"fair": False}}},
    "fair": {},
    "fair, exactly_once": {"kafka": {"delivery": "exactly_once"}},
    "fair, 50 calls a second": {"providers": {"default": {"rate": {"requests_per_minute": 3000}}}},
}


def waits(folder, kafka, settings):
    """Seconds until a small tenant's call: from the backlog's first call, then from its sending.

    Both begin before its record is read, near enough: the first call follows the first fetch.
    """
    called, chance = {}, random.Random(1)

    async def respond(text, _):
        called[text] = time.monotonic()
        await asyncio.sleep(chance.uniform(0.5, 1.5))
        return text

    with Provider() as provider, Rig(folder, kafka.address, provider.url) as rig:
        provider.respond = respond
        rig.route(fair=True)
        rig.configure(**settings)
        rig.send(*map(str, range(BACKLOG)), tenant="big", key=str.encode)
        rig.send("behind", tenant="small")
        rig.start()
        wait_for(lambda: "behind" in called, "the small tenant's call", 300)
        rig.send(*map(str, range(BACKLOG, BACKLOG + len(called))), tenant="big", key=str.encode)
        sent = time.monotonic()
        rig.send("later", tenant="small")
        wait_for(lambda: "later" in called, "its next call", 300)
    return called["behind"] - min(called.copy().values()), called["later"] - sent


def drain(folder, kafka, url, tenants):
    """Peak megabytes, and microseconds of CPU for a request, where each has a tenant of its own."""
    with Rig(folder, kafka.address, url) as rig:
        rig.route(fair=True)
        rig.create(rig.requests, 4)
        for n in range(tenants):
            request = {"intent": "Echo", "input": f"request {n}", "tenant": f"tenant {n}"}
            rig.topics.produce(rig.requests, request, str(n))
            if n % 10_000 == 0:
                rig.topics.flush()
        rig.topics.flush()
        process = rig.start().process
        before = cpu_seconds(process.pid)
        while written(rig.topics, rig.results) < tenants:
            assert process.poll() is None
            time.sleep(1)
        return peak_megabytes(process.pid), (cpu_seconds(process.pid) - before) / tenants * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--settings", nargs="*", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--tenants", nargs="*", type=int, default=[100_000, 1_000_000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, KafkaNode(Path(root, "kafka")) as kafka:
        folders = (Path(tempfile.mkdtemp(dir=root)) for _ in itertools.count())
        print(f"A small tenant's call, behind {BACKLOG:,} requests that take 0.5 to 1.5 s:")
        for name in options.settings:
            cold, warm = waits(next(folders), kafka, SETTINGS[name])
            print(f"  {name}: {cold:.2f} s at the start, {warm:.2f} s under way")
        with provider_process("an answer", 0.1) as url:  # slow enough for the queue to fill
            for tenants in options.tenants:
                peak, cpu = drain(next(folders), kafka, url, tenants)
                print(f"{tenants:,} tenants: {peak:.1f} MB, {cpu:.0f} µs of CPU a request")


if __name__ == "__main__":
    main()
