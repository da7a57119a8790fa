"""`make kafka`: Apache Kafka on loopback until interrupted. Its data is thrown away."""

import argparse
import contextlib
import signal
import sys
import tempfile
import time

from tests.cluster.node import KafkaNode, missing_tools
from tests.cluster.nodes import KafkaCluster

parser = argparse.ArgumentParser("make kafka ARGS=", description=__doc__)
parser.add_argument("--port", type=int, default=9092, help="further nodes take the next ones")
parser.add_argument("--nodes", type=int, choices=range(1, 6), default=1)
options = parser.parse_args()
if missing := missing_tools():
    sys.exit(f"Apache Kafka needs Java 17 and Maven. Not on PATH: {', '.join(missing)}")

signal.signal(signal.SIGTERM, signal.default_int_handler)
with contextlib.suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as folder:
    if options.nodes == 1:
        nodes = [kafka := KafkaNode(folder, options.port)]
    else:
        nodes = [*(kafka := KafkaCluster(folder, options.nodes, options.port)).nodes.values()]
    with kafka:
        print(f"Apache Kafka is listening on {kafka.address}. Ctrl-C stops it.", flush=True)
        for node in nodes if options.nodes > 1 else ():
            print(f"Node {node.id} at {node.address} is process {node.process.pid}.", flush=True)
        while any(node.process.poll() is None for node in nodes):
            time.sleep(0.2)
        status, log = nodes[0].process.returncode, nodes[0].log.read_text()
        sys.exit(f"Kafka ended with status {status}:\n{log[-3000:]}")
