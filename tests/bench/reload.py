"""How long the event loop stalls while a large catalog is changed and reloaded.

python -m tests.bench.reload [INTENTS]
"""

import asyncio
import gc
import sys
import tempfile
import threading
import time
from pathlib import Path

from worker import Runtime
from worker.app.process import tune_garbage_collection
from worker.testing import ScriptedProvider

ROUNDS = 3
LIMIT_MS = 100
INTENT = """\
name: Bench.Extract{number}
version: {version}
instruction: Extract order {number}, revision {version}.
input: {{type: string}}
prompt: "Email {version}: {{{{ input }}}}"
shape:
  kind: schema
  schema:
    type: object
    properties:
      sku: {{type: string}}
      quantity: {{type: [integer, "null"]}}
      deliver_by: {{type: [string, "null"], format: date}}
    required: [sku, quantity]
rules:
  - {{path: sku, pattern: '^[A-Z]-\\d{{4}}$', grounded: true}}
  - {{path: quantity, expr: "value < {number} + 10", message: "{{{{ value }}}} is too many."}}
examples: [{{input: Send 3 of Z-0001, output: {{sku: Z-0001, quantity: 3}}}}]
"""


def write(folder, count, version):
    for number in range(count):
        text = INTENT.format(number=number, version=version)
        (folder / f"{number}.intent.yaml").write_text(text)


async def longest_stall(catalog, version):
    """Milliseconds by the clock, and of this process's CPU time, which other programs barely move.

    Measured until every intent has this version and the garbage has been collected.
    """
    live = threading.Event()

    def on_snapshot(snapshot):
        if all(intent.version == str(version) for intent in snapshot):
            live.set()

    unsubscribe = catalog.subscribe(on_snapshot)
    longest, longest_cpu, ticks_after = 0.0, 0.0, 0
    async with asyncio.timeout(120):
        while ticks_after < 200:
            before, cpu_before = time.perf_counter(), time.process_time()
            ticks_after += live.is_set()
            if ticks_after == 100:
                gc.collect()  # the reload has made one due, so it counts
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - before - 0.001)
            longest_cpu = max(longest_cpu, time.process_time() - cpu_before)
    unsubscribe()
    return longest * 1000, longest_cpu * 1000


async def main(count):
    stalls = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, count, 0)
        settings = {"catalog": {"path": folder}}
        async with Runtime(settings, providers={"default": ScriptedProvider()}) as runtime:
            assert len(runtime.catalog.snapshot) == count, runtime.catalog.problems[:1]
            tune_garbage_collection(runtime.catalog, 256)  # as `serve` does
            for version in range(1, ROUNDS + 1):
                began = time.perf_counter()
                (stall, cpu), _ = await asyncio.gather(
                    longest_stall(runtime.catalog, version),
                    asyncio.to_thread(write, folder, count, version),
                )
                stalls.append(stall)
                took = time.perf_counter() - began
                print(
                    f"{count} intents in {took:.1f} s: stall {stall:.0f} ms ({cpu:.0f} ms of CPU)"
                )
    print(f"longest stall: {max(stalls):.0f} ms (limit {LIMIT_MS} ms)")
    return max(stalls) < LIMIT_MS


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)) else 1)
