"""One measurement of one stack."""

import json
import signal
import statistics
import threading
import time
import uuid
from contextlib import ExitStack

from confluent_kafka import Consumer, TopicPartition

from tests.bench.measuring import cpu_seconds, peak_megabytes, written
from tests.bench.stacks import FLOOR, PARTITIONS, running
from tests.harness.waiting import wait_for

_WINDOW_SECONDS, _LONGEST_WINDOW = 4, 30
_TURNS, _TURN_SECONDS = 16, 0.25


def new_topic(topics):
    name = f"bench.{uuid.uuid4().hex[:8]}"
    topics.create(name, PARTITIONS)
    return name


def backlog_of(topics, workload, count):
    name = new_topic(topics)
    for n in range(count):
        topics.produce(name, workload.request(n), f"customer-{n % 5000}")
        if n % 10_000 == 0:
            topics.flush()
    topics.flush()
    return name


def throughput(stack, kafka, url, requests, workload, in_flight):
    """Over a window after warming up, with a backlog that outlasts it."""
    with running(stack, kafka, url, requests, workload, in_flight) as (rig, process):

        def sample():
            assert process.poll() is None, f"{stack} ended"
            return written(rig.topics, rig.results), cpu_seconds(process.pid), time.monotonic()

        wait_for(lambda: sample()[0] >= max(in_flight, 200), f"{stack} to warm up", 180)
        time.sleep(1)
        first = last = sample()
        while last[2] - first[2] < _WINDOW_SECONDS or (
            last[0] - first[0] < 2 * in_flight and last[2] - first[2] < _LONGEST_WINDOW
        ):
            time.sleep(1)
            last = sample()
        memory = peak_megabytes(process.pid)
        assert last[0] < written(rig.topics, requests), "the backlog ran out"
        assert not written(rig.topics, rig.failures), "the answers should all pass"
        process.kill()
        # Counted from what a reader gets, since transaction markers take up offsets too.
        readable = rig.topics.read(rig.results, isolation="read_uncommitted")
        documents = (last[0] - first[0]) * len(readable) / written(rig.topics, rig.results)
    return {
        "requests/s": documents / (last[2] - first[2]),
        "CPU µs": (last[1] - first[1]) / documents * 1e6,
        "peak MB": memory,
    }


def taking_turns(stacks, kafka, url, requests, workload):
    """Each stack's CPU for a request, as a percentage of the floor's."""
    cost = cpu_in_turns(
        {s: (running(s, kafka, url, requests, workload, 64), requests) for s in stacks}
    )
    return {stack: {"CPU, % of the floor's": 100 * cost[stack] / cost[FLOOR]} for stack in stacks}


def cpu_in_turns(stacks):
    """Seconds for a request, given by name what starts a stack, and the topic of its backlog.

    The machine's speed drifts by more than builds differ. So all are started together, and each
    runs alone for a moment in turn while the others are stopped.
    """
    with ExitStack() as exits:
        started = {}
        for stack, (starting, _) in stacks.items():
            rig, process = exits.enter_context(starting)
            wait_for(lambda rig=rig: written(rig.topics, rig.results) >= 2000, f"{stack} to start")
            process.send_signal(signal.SIGSTOP)
            started[stack] = rig, process

        def after(turns):
            for _, process in list(started.values()) * turns:
                process.send_signal(signal.SIGCONT)
                time.sleep(_TURN_SECONDS)
                process.send_signal(signal.SIGSTOP)
            return {
                stack: (cpu_seconds(process.pid), written(rig.topics, rig.results))
                for stack, (rig, process) in started.items()
            }

        first, last = after(2), after(_TURNS)
        assert all(last[s][1] < written(rig.topics, topic) for s, (_, topic) in stacks.items())
    return {s: (last[s][0] - first[s][0]) / (last[s][1] - first[s][1]) for s in stacks}


def latency(stack, kafka, url, topics, workload, rate, seconds=6):
    """From handing a request to a producer until a reader has its result."""
    requests, sent, delays = new_topic(topics), {}, {}
    warm_up, count = 2 * rate, rate * (seconds + 2)
    with running(stack, kafka, url, requests, workload, 64) as (rig, _):
        reader = Consumer(topics.options | {"group.id": "reader", "fetch.wait.max.ms": 100})
        reader.assign([TopicPartition(rig.results, p, 0) for p in range(PARTITIONS)])
        topics.produce(requests, workload.request(-1), "first")
        wait_for(lambda: reader.poll(0.5), f"{stack} to start", 120)

        def send():
            began = time.monotonic()
            for n in range(count):
                time.sleep(max(0, began + n / rate - time.monotonic()))
                sent[n] = time.monotonic()
                topics.produce(requests, workload.request(n), f"customer-{n}")

        sender = threading.Thread(target=send)
        sender.start()
        while len(delays) < count:
            message = reader.poll(60)
            assert message, f"{stack} stopped answering"
            n = int(json.loads(message.value())["id"])
            delays[n] = (time.monotonic() - sent[n]) * 1000
        sender.join()
        reader.close()
    percentiles = statistics.quantiles([delays[n] for n in range(warm_up, count)], n=100)
    return {"p50 ms": percentiles[49], "p99 ms": percentiles[98]}
