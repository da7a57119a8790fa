"""The frame of a benchmark that holds the worker to promises."""

import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.cluster.node import KafkaNode


def new_folder(root):
    return Path(tempfile.mkdtemp(dir=root))


def hold_to(measure, options):
    """`measure(folder, kafka, options)` yields the broken promises. Exits 1 if there is one."""
    folder = Path(tempfile.mkdtemp(prefix="bench-"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that Kafka is stopped too
    sys.stdout.reconfigure(line_buffering=True)
    with KafkaNode(folder / "kafka") as kafka:
        broken = list(measure(folder, kafka, options))
    for promise in broken:
        print(f"BROKEN: {promise}")
    if broken:
        sys.exit(f"The workers' logs are in {folder}")
    shutil.rmtree(folder)
