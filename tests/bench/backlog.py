"""`python -m tests.bench.backlog`: peak memory while a small and a large backlog are drained."""

import tempfile
import time
from pathlib import Path

from tests.bench.measuring import peak_megabytes, written
from tests.bench.provider import provider_process
from tests.cluster.node import KafkaNode
from tests.harness.rig import Rig


def peak_for(backlog, folder, kafka, url):
    folder.mkdir()
    with Rig(folder, kafka.address, url) as rig:
        rig.create(rig.requests, 4)
        rig.send(*(f"request number {n}" for n in range(backlog)), key=str.encode)
        worker = rig.start()
        while written(rig.topics, rig.results) < backlog:
            assert worker.process.poll() is None
            time.sleep(1)
        return peak_megabytes(worker.process.pid)


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaNode(Path(folder, "kafka")) as kafka,
        provider_process("an answer") as url,
    ):
        small, large = (peak_for(n, Path(folder, str(n)), kafka, url) for n in (100_000, 1_000_000))
    print(f"100,000 requests: {small:.1f} MB. 1,000,000: {large:.1f} MB ({large / small - 1:+.1%})")


if __name__ == "__main__":
    main()
