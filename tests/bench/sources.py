"""`python -m tests.bench.sources`: a data source of 100,000 items."""

import tempfile
import time
import timeit
from pathlib import Path

from worker import Runtime
from worker.testing import ScriptedProvider


def main():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "items.csv")
        file.write_text("id,label\n" + "".join(f"{n:06},Customer {n}\n" for n in range(100_000)))

        def load(**keys):
            settings = {"data_sources": {"Items": {"file": str(file), **keys}}}
            return (
                Runtime(settings, providers={"default": ScriptedProvider(["ok"])})
                .sources.resolve("Items")
                .items
            )

        items = load()
        for name, work, number in (
            ("load", load, 1),
            ("load with a filter", lambda: load(agent_filter="not label.endswith('7')"), 1),
            ("search", lambda: items.page("customer 4242"), 3),
            ("in_source", lambda: items.has("099999"), 10_000),
        ):
            seconds = timeit.timeit(work, number=number, timer=time.process_time) / number
            print(f"{name}: {seconds * 1000:.4f} ms of CPU")


if __name__ == "__main__":
    main()
