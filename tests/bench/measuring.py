"""What a process has used, from Linux's /proc, and how far a topic has come."""

import re
from pathlib import Path

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec


def cpu_seconds(pid):
    """Over all threads that are alive, to the nanosecond."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def peak_megabytes(pid):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6
    )


def written(topics, topic):
    """The sum of its partitions' ends. Transaction markers count too."""
    asked = {TopicPartition(topic, p): OffsetSpec.latest() for p in topics.partitions(topic)}
    return sum(answer.result().offset for answer in topics.admin.list_offsets(asked).values())
