"""`python -m tests.bench.slow_calls`: slow calls on one partition, against what they allow."""

import tempfile
import time
from pathlib import Path

from tests.bench.provider import provider_process
from tests.cluster.node import KafkaNode
from tests.harness.rig import Rig

REQUESTS, CONCURRENCY, SECONDS_A_CALL = 5000, 1000, 4


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        KafkaNode(Path(folder, "kafka")) as kafka,
        provider_process("an answer", SECONDS_A_CALL) as url,
        Rig(Path(folder), kafka.address, url) as rig,
    ):
        rig.route(concurrency=CONCURRENCY)
        rig.start()
        began = time.time()
        rig.send(*map(str, range(REQUESTS)), key=str.encode)
        time.sleep(REQUESTS / CONCURRENCY * SECONDS_A_CALL)  # it cannot be done sooner
        records = rig.records(REQUESTS, rig.results)
    rate = len(records) / (max(record.timestamp for record in records) / 1000 - began)
    allowed = CONCURRENCY / SECONDS_A_CALL
    print(f"{rate:.0f} requests a second: {rate / allowed:.0%} of the {allowed:.0f} allowed")


if __name__ == "__main__":
    main()
