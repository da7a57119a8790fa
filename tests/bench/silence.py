"""`python -m tests.bench.silence`: how long a frozen or dead broker silences a worker."""

import argparse
import itertools
import json
import tempfile
import threading
import time
from pathlib import Path

from confluent_kafka import Producer

from tests.cluster.nodes import KafkaCluster
from tests.harness.cluster import OFFSETS, Operator
from tests.harness.provider import Provider
from tests.harness.rig import Rig
from tests.harness.topics import IMPATIENT

MODES, PARTITIONS, DOWN_SECONDS = ("at_least_once", "exactly_once"), 6, 45


def keep_sending(rigs, is_over):
    producer = Producer(rigs[0].topics.options | IMPATIENT | {"enable.idempotence": True})
    for n in itertools.count():
        for rig in rigs:
            request = {"intent": "Echo", "input": f"{rig.group} {n}"}
            producer.produce(rig.requests, json.dumps(request), partition=n % PARTITIONS)
        if is_over.wait(0.02):
            producer.flush(60)
            return


def longest_silence(rig):
    """Of any input partition, by the times at which the brokers got its documents.

    It includes the time that the sender itself needs to get past the broker.
    """
    times = sorted((r.document["origin"]["partition"], r.timestamp) for r in rig.records())
    return max(b[1] - a[1] for a, b in itertools.pairwise(times) if a[0] == b[0]) / 1000


def trial(folder, kafka, fault, role):
    operator, is_over = Operator(kafka), threading.Event()
    operator.wait_until_whole()
    for mode in MODES:
        (folder / mode).mkdir(parents=True)
    with (
        Provider() as provider,
        Rig(folder / MODES[0], kafka.address, provider.url) as one,
        Rig(folder / MODES[1], kafka.address, provider.url) as other,
    ):
        rigs = dict(zip(MODES, (one, other), strict=True))
        for mode, rig in rigs.items():
            rig.create(rig.requests, PARTITIONS)
            rig.create(rig.results, 3, message_timestamp_type="LogAppendTime")
            rig.topics.committed(rig.group, rig.requests)  # so that there is a coordinator
            node = operator.leader(OFFSETS)
            node = node if role == "the group's coordinator" else node % 3 + 1
            address = kafka.nodes[node].address
            rig.configure(
                kafka={"delivery": mode, "bootstrap_servers": address, "session_timeout": "30s"}
            )
            rig.start()
        operator.elect()
        (sender := threading.Thread(target=keep_sending, args=([one, other], is_over))).start()
        time.sleep(5)
        getattr(kafka.nodes[node], fault)()
        time.sleep(DOWN_SECONDS)
        kafka.nodes[node].thaw() if fault == "freeze" else kafka.start(node)
        time.sleep(5)
        is_over.set()
        sender.join()
        for mode, rig in rigs.items():
            rig.drained(seconds=180)
            calls = [n for text, n in provider.calls.items() if text.startswith(rig.group)]
            print(
                f"{fault} {role}, {mode}: silent for {longest_silence(rig):.1f} s, "
                f"{sum(calls) - len(calls)} of {len(calls):,} calls repeated",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--freezes", type=int, help="only freeze the coordinator, so many times")
    parser.add_argument("--request-timeout-ms", type=int, default=30_000, help="of the brokers")
    options = parser.parse_args()
    roles = "the group's coordinator", "another broker"
    trials = list(itertools.product(("freeze", "kill"), roles))
    if options.freezes:
        trials = trials[:1] * options.freezes
    brokers = {"request.timeout.ms": options.request_timeout_ms}
    with tempfile.TemporaryDirectory() as folder, KafkaCluster(folder, properties=brokers) as kafka:
        for n, (fault, role) in enumerate(trials):
            trial(Path(folder, f"trial-{n}"), kafka, fault, role)


if __name__ == "__main__":
    main()
