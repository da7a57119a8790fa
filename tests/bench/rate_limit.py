"""How close `serve` settles to a rate limit that it is told of only by 429s."""

import tempfile
import time
from pathlib import Path

from tests.cluster.node import KafkaNode
from tests.harness.provider import Provider, failure
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for
from tests.unit.providers.limits import figures, token_bucket

RATE, BURST, SETTLING, SECONDS = 100, 10, 15, 30


def measure(rig, provider):
    """Each call as (seconds since the first, whether it was served)."""
    admits, calls = token_bucket(RATE, BURST), []

    def respond(text, body):
        now = time.monotonic()
        calls.append((now, served := admits(now)))
        return text if served else failure(429, "Too many requests")

    provider.respond = respond
    rig.send(*(f"r{number}" for number in range(2 * RATE * SECONDS)))
    rig.start()
    wait_for(lambda: calls and time.monotonic() > calls[0][0] + SECONDS, "the run", SECONDS + 60)
    return [(at - calls[0][0], served) for at, served in calls.copy()]


def main():
    with tempfile.TemporaryDirectory() as name, Provider() as provider:
        folder = Path(name)
        (folder / "kafka").mkdir()
        with KafkaNode(folder / "kafka") as node, Rig(folder, node.address, provider.url) as rig:
            calls = measure(rig, provider)
            failed = len(rig.topics.read(rig.failures))
    for since, until in ((0, 5), (5, 10), (10, SETTLING), (SETTLING, SECONDS)):
        served, turned_away = figures(calls, since, until)
        print(f"{since:2}-{until:2} s: {served:5.1f} served a second, {turned_away:.1%} refused")
    print(f"{failed} requests failed")
    if served < 0.85 * RATE or turned_away >= 0.1 or failed:
        raise SystemExit("The target is 85% of the rate, with under 10% refused and no failure.")


if __name__ == "__main__":
    main()
