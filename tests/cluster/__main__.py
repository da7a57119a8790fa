"""`make kafka`: one node on loopback until interrupted. Its data is thrown away."""

import argparse
import contextlib
import signal
import sys
import tempfile

from tests.cluster.node import KafkaNode, missing_tools

parser = argparse.ArgumentParser("make kafka ARGS=", description=__doc__)
parser.add_argument("--port", type=int, default=9092)
options = parser.parse_args()
if missing := missing_tools():
    sys.exit(f"Apache Kafka needs Java 17 and Maven. Not on PATH: {', '.join(missing)}")

signal.signal(signal.SIGTERM, signal.default_int_handler)
with (
    contextlib.suppress(KeyboardInterrupt),
    tempfile.TemporaryDirectory() as folder,
    KafkaNode(folder, port=options.port) as node,
):
    print(f"Apache Kafka is listening on {node.address}. Ctrl-C stops it.", flush=True)
    sys.exit(f"Kafka ended with status {node.process.wait()}:\n{node.log.read_text()[-3000:]}")
