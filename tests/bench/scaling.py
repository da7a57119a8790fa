"""`python -m tests.bench.scaling`: what ten times the input, rules or catalog costs, and idling."""

import asyncio
import json
import tempfile
import time
from pathlib import Path

from tests.bench.measuring import cpu_seconds
from tests.bench.workloads import SMALL, Workload
from tests.cluster.node import KafkaNode
from tests.harness.rig import Rig
from worker import InMemoryCatalog, Runtime
from worker.runtime.policy import LIBRARY
from worker.runtime.request import decode_request
from worker.testing import Reply, ScriptedProvider

RULES = [
    {"path": "quantity", "required": True, "min": 1},
    {"path": "sku", "pattern": r"^[A-Z]-\d{4}$"},
    {"path": "quantity", "grounded": True},
    {"path": "contact", "grounded": True},
    {"path": "quantity", "expr": "value < 1000 or result.contact != ''"},
]


async def microseconds(input_bytes=10_000, rules=5, intents=100):
    """From a record's bytes to a document's, with no network: the part that these can grow."""
    definition = SMALL.intent | {"rules": RULES * (rules // len(RULES))}
    names = ["Extract", *(f"Other{n}" for n in range(intents - 1))]
    catalog = InMemoryCatalog(definition | {"name": name} for name in names)
    payload = json.dumps(Workload("", input_bytes).request(1)).encode()
    model, best = ScriptedProvider([Reply(SMALL.answer, "stop", 1, 1)]), float("inf")
    async with Runtime(catalog=catalog, providers={"default": model}) as runtime:
        for _ in range(5):
            began = time.thread_time()
            for _ in range(300):
                request = decode_request(payload, "id", LIBRARY)
                result, _ = await runtime.engine.submit(request, LIBRARY)
                assert result.success
                result.to_json()
            best = min(best, (time.thread_time() - began) / 300 * 1e6)
    return best


def idle_share(seconds=20):
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaNode(Path(folder, "kafka")) as kafka,
        Rig(Path(folder), kafka.address, "http://127.0.0.1:1/v1") as rig,
    ):
        rig.create(rig.requests, 4)
        pid = rig.start().process.pid
        time.sleep(2)
        before = cpu_seconds(pid)
        time.sleep(seconds)
        return (cpu_seconds(pid) - before) / seconds


def main():
    base = asyncio.run(microseconds())
    print(f"10 kB of input, 5 rules, 100 intents: {base:.0f} µs")
    for larger in ({"input_bytes": 100_000}, {"rules": 50}, {"intents": 1000}):
        print(f"  {larger}: {asyncio.run(microseconds(**larger)) / base:.1f} times that")
    print(f"Idle: {idle_share():.2%} of a core")


if __name__ == "__main__":
    main()
