"""`python -m tests.bench.learning DATA_FOLDER`: what a specialist and the nearest cases cost."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.accuracy.tasks import banking77
from tests.bench.measuring import cpu_seconds, peak_megabytes, written
from tests.bench.provider import provider_process
from tests.cluster.node import KafkaNode
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for
from worker.learning.learned import Facts, Learned
from worker.learning.vectors import packed, unit

WARM_UP, REQUESTS = 500, 5000


def through_kafka(task, folder, kafka, url):
    """All of the worker's CPU is charged to the specialist's answers, the declined rows' too."""
    with Rig(folder, kafka.address, url) as rig:
        shape = {"kind": "schema", "schema": task.schema}
        rig.intent("T", shape=shape, learn={"specialist": {"max_error": "5%"}})
        began = time.monotonic()
        rig.learn("T", [{"input": text, "expected": value} for text, value in task.cases])
        print(f"`learn` on {len(task.cases):,} cases: {time.monotonic() - began:.0f} s")
        worker, texts, sent = rig.start(), [text for text, _ in task.scored], 0
        for count in (WARM_UP, REQUESTS, REQUESTS, REQUESTS):
            before = (
                cpu_seconds(worker.process.pid),
                worker.metric("intent_answers_total", answered_by="specialist"),
            )
            rig.send(*(texts[n % len(texts)] for n in range(count)), intent="T")
            sent += count
            wait_for(lambda sent=sent: written(rig.topics, rig.results) >= sent, "results", 300)
            answers = worker.metric("intent_answers_total", answered_by="specialist") - before[1]
            seconds = cpu_seconds(worker.process.pid) - before[0]
            print(f"{answers:,.0f} of {count:,} answered: {seconds / answers * 1000:.2f} ms each")
        print(f"Peak memory: {peak_megabytes(worker.process.pid):.0f} MB")


def nearest(count=100_000):
    vectors = unit(np.random.default_rng(0).standard_normal((count, 384)))
    cases = [json.dumps([f"case {n}", n]).encode() for n in range(count)]
    learned = Learned(
        Facts(intent="T", basis={}), np.arange(count, dtype=np.uint64), packed(vectors), cases
    )
    times = []
    for n in range(200):
        began = time.perf_counter()
        found = [*learned.examples(learned.advise("text", vectors[n], 8, False))]
        times.append(1000 * (time.perf_counter() - began))
        assert found[0][1] == n
    print(f"The nearest of {count:,}: {statistics.median(times):.1f} ms, at most {max(times):.1f}")


def main():
    task = banking77(Path(sys.argv[1]))
    nearest()
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaNode(Path(folder, "kafka")) as kafka,
        provider_process(json.dumps(task.cases[0][1])) as url,
    ):
        through_kafka(task, Path(folder), kafka, url)


if __name__ == "__main__":
    main()
