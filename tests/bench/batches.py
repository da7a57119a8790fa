"""`python -m tests.bench.batches [CGROUP]`: peak memory on batches that unpack to very much.

Given the folder of a control group that has a memory limit, the worker runs in it.
"""

import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

from confluent_kafka import Producer

from tests.bench.measuring import peak_megabytes
from tests.cluster.node import KafkaNode
from tests.harness.provider import Provider
from tests.harness.rig import Rig

# The codec, the partitions, and the records and bytes of each one's batch.
CASES = [
    ("lz4", 6, 200, 190_000_000),
    ("gzip", 6, 200, 190_000_000),
    ("zstd", 6, 200, 190_000_000),
    ("snappy", 60, 20, 19_000_000),
    ("lz4", 300, 4, 3_800_000),
    ("none", 300, 4, 900_000),
]


def peak_for(rig, codec, partitions, records, size):
    rig.create(rig.requests, partitions)
    options = {"compression.type": codec, "linger.ms": 60_000, "queue.buffering.max.kbytes": 10**6}
    producer = Producer(
        rig.topics.options | options | {"batch.size": 2**28, "message.max.bytes": 2**28}
    )
    producer.list_topics(rig.requests, 30)
    request = json.dumps({"intent": "Echo", "input": "hello"}).encode().ljust(size // records)
    for partition in range(partitions):
        for _ in range(records):
            producer.produce(rig.requests, request, partition=partition)
        producer.flush(120)
    rig.route(max_bytes=8 * 2**20)
    groups = [Path(folder, "cgroup.procs") for folder in sys.argv[1:]]
    worker = rig.start(preexec_fn=partial(join, groups))
    assert len(rig.records(partitions * records, rig.results, seconds=300)) == partitions * records
    return peak_megabytes(worker.process.pid)


def join(groups):
    for group in groups:
        group.write_text(str(os.getpid()))


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaNode(folder) as kafka,
        Provider() as provider,
    ):
        for n, (codec, partitions, _, size) in enumerate(CASES):
            Path(folder, str(n)).mkdir()
            with Rig(Path(folder, str(n)), kafka.address, provider.url) as rig:
                peak = peak_for(rig, *CASES[n])
            print(f"{partitions} {codec} batches of {size / 1e6:g} MB: {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
