"""`make bench`: this worker beside its release, two peers and a floor, in turn. Linux only."""

import argparse
import resource
import statistics
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

from tests.bench import chart, trials
from tests.bench.provider import provider_process
from tests.bench.stacks import EXACTLY_ONCE, FLOOR, PEERS, RELEASE, STACKS, WORKER
from tests.bench.workloads import LARGE, SMALL
from tests.cluster.node import KafkaNode
from tests.harness.topics import Topics

TITLES = {
    "turns": "64 in flight, taking turns",
    "64": "64 in flight",
    "2000": "2,000 in flight, 1 s calls",
    "large": f"64 in flight, {LARGE.name}",
    "latency": "Added latency at 200 requests a second",
    "latency50": "Added latency at 50 requests a second",
}


def measure(options, kafka, small_url, slow_url, large_url):
    topics, asked = Topics(kafka.address), set(options.only)
    small = trials.backlog_of(topics, SMALL, 100_000) if asked & {"turns", "64", "2000"} else None
    large = trials.backlog_of(topics, LARGE, 50_000) if "large" in asked else None
    busy, paced = partial(trials.throughput, kafka=kafka), partial(trials.latency, kafka=kafka)
    plans = {
        "64": partial(busy, url=small_url, requests=small, workload=SMALL, in_flight=64),
        "2000": partial(busy, url=slow_url, requests=small, workload=SMALL, in_flight=2000),
        "large": partial(busy, url=large_url, requests=large, workload=LARGE, in_flight=64),
        "latency": partial(paced, url=small_url, topics=topics, workload=SMALL, rate=200),
        "latency50": partial(paced, url=small_url, topics=topics, workload=SMALL, rate=50),
    }

    def run(name):
        if name == "turns":
            return trials.taking_turns((WORKER, RELEASE, FLOOR), kafka, small_url, small, SMALL)
        # 200 a second is near or beyond all that the peers can do: it would show a queue.
        stacks = [stack for stack in options.stacks if name != "latency" or stack not in PEERS]
        return {stack: plans[name](stack) for stack in stacks}

    figures = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for repeat in range(options.repeats):
        for name in options.only:
            for stack, found in run(name).items():
                shown = ", ".join(f"{value:,.1f} {unit}" for unit, value in found.items())
                print(f"[{repeat + 1}] {TITLES[name]}: {stack}: {shown}", file=sys.stderr)
                for unit, value in found.items():
                    figures[name][stack][unit].append(value)
    return figures


def report(figures):
    for name, stacks in figures.items():
        units = list(next(iter(stacks.values())))
        print(f"\n| {TITLES[name]} | {' | '.join(units)} |\n|---|{'---|' * len(units)}")
        for stack, values in stacks.items():
            cells = [
                f"{statistics.median(v):,.0f} ({min(v):,.0f} to {max(v):,.0f})"
                for v in values.values()
            ]
            print(f"| {stack} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--stacks", nargs="+", choices=STACKS, default=STACKS)
    parser.add_argument("--chart", type=Path, help="write the README's chart to this file")
    options = parser.parse_args()
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaNode(folder) as kafka,
        provider_process(SMALL.answer) as small_url,
        # With instant answers, no stack would have 2,000 calls open at once.
        provider_process(SMALL.answer, delay=1) as slow_url,
        provider_process(LARGE.answer) as large_url,
    ):
        figures = measure(options, kafka, small_url, slow_url, large_url)
    print(f"Medians of {options.repeats} runs, with their range.")
    report(figures)
    if options.chart:
        cpu = {stack: statistics.median(found["CPU µs"]) for stack, found in figures["64"].items()}
        cpu["floor: no checks, no record"] = cpu.pop(FLOOR)
        del cpu[EXACTLY_ONCE], cpu[RELEASE]
        options.chart.write_text(chart.draw(cpu, WORKER))


if __name__ == "__main__":
    main()
