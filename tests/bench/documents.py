"""`python -m tests.bench.documents`: the time of a long PDF, and how long it stalls the loop.

The garbage collector is set up as in `serve`, or under `--library` left as Python has it.
"""

import asyncio
import gc
import statistics
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from tests.harness.pdfs.__main__ import by_chromium, by_libreoffice
from tests.harness.provider import Provider
from worker import InMemoryCatalog, Runtime
from worker.app.process import tune_garbage_collection

LONGEST_STALL, MOST_TIMES, RUNS = 0.1, 12, 7
LINES = 40  # on a page


def statement(pages):
    def line(n):
        return f"Order SKU-{n:06}: steel bolts of type {n % 97} for the depot, EUR {1000 + n:,}.50"

    blocks = ("<br>".join(map(line, range(n * LINES, (n + 1) * LINES))) for n in range(pages))
    start = '<p style="page-break-before: always; font: 9pt DejaVu Sans">'
    return f"<!doctype html><meta charset=utf-8>{''.join(start + block for block in blocks)}"


class Collections:
    """Times the garbage collector, which stalls the loop from whichever thread it runs in."""

    began = longest = 0

    def __call__(self, phase, _):
        if phase == "start":
            self.began = time.perf_counter()
        else:
            self.longest = max(self.longest, time.perf_counter() - self.began)


async def timed(runtime, path, pages):
    """Seconds for the request, and the loop's longest stall meanwhile."""
    file = {"media_type": "application/pdf", "url": path.as_uri()}
    began = last = time.perf_counter()
    running, stall = asyncio.create_task(runtime.run("T", str(pages), attachments=[file])), 0
    while not running.done():
        await asyncio.sleep(0.001)
        stall, last = max(stall, time.perf_counter() - last), time.perf_counter()
    result = running.result()
    assert [cited.page for cited in result.citations] == [pages, pages], result
    return last - began, stall


def last_order(text, _):
    n = int(text.split()[0]) * LINES - 1
    return {"sku": f"SKU-{n:06}", "amount": 1000.5 + n}


async def measure(folder, provider, mode):
    rules = [{"path": key, "grounded": True, "cite": True} for key in ("sku", "amount")]
    shape = {"kind": "schema", "schema": {"type": "object"}}
    intent = {"name": "T", "instruction": "Find.", "pdf": mode, "shape": shape, "rules": rules}
    settings = {
        "providers": {"default": {"kind": "openai", "base_url": provider.url, "model": "m"}},
        "storage": {"files": {"url": folder.as_uri()}},
    }
    async with Runtime(settings, catalog=InMemoryCatalog([intent])) as runtime:
        if "--library" not in sys.argv:
            tune_garbage_collection(runtime.catalog, runtime.settings.concurrency)
        await timed(runtime, folder / "20.pdf", 20)  # starts the parser
        gc.callbacks.append(collections := Collections())
        runs = [
            [await timed(runtime, folder / f"{n}.pdf", n) for n in (20, 200)] for _ in range(RUNS)
        ]
        gc.callbacks.remove(collections)
    short, long = (statistics.median(run[n][0] for run in runs) for n in (0, 1))
    return short, long, max(run[1][1] for run in runs), collections.longest


def main():
    is_met = True
    with tempfile.TemporaryDirectory() as name, Provider() as provider:
        folder, provider.respond = Path(name), last_order
        for produce in (by_libreoffice, by_chromium):
            for pages in (20, 200):
                produce(statement(pages), folder / f"{pages}.pdf")
            size = (folder / "200.pdf").stat().st_size
            for mode in ("text", "attach"):
                short, long, stall, collection = uvloop.run(measure(folder, provider, mode))
                is_met &= stall < LONGEST_STALL and long / short <= MOST_TIMES
                print(
                    f"{produce.__name__}, {size:,} bytes, pdf: {mode}: "
                    f"20 pages {short:.3f} s, 200 pages {long:.3f} s, {long / short:.1f} times; "
                    f"longest stall {stall * 1000:.0f} ms, collection {collection * 1000:.0f} ms"
                )
    sys.exit(not is_met)


if __name__ == "__main__":
    main()
