"""Several Apache Kafka nodes on loopback, each a broker and a controller."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.cluster.forwarder import Forwarder
from tests.cluster.node import KafkaNode, free_port, new_cluster_id


class KafkaCluster:
    """Topics get up to three replicas. With `forwarded`, each node is also reached through a
    forwarder, whose network can be cut: clients that begin at one stay on them."""

    def __init__(self, folder, count=3, port=None, properties=None, forwarded=False):
        voters = {n: f"127.0.0.1:{free_port()}" for n in range(1, count + 1)}
        cluster_id, replicas = new_cluster_id(), min(count, 3)
        shared = {
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "min.insync.replicas": replicas // 2 + 1,
            "transaction.state.log.min.isr": replicas // 2 + 1,
            "transaction.state.log.num.partitions": count,
            "broker.session.timeout.ms": 9000,  # Kafka's defaults
            "broker.heartbeat.interval.ms": 2000,
            **(properties or {}),
        }
        self.nodes, self.forwarders = {}, {}
        for n in voters:
            own_port, listeners, own = port + n - 1 if port else free_port(), None, {}
            if forwarded:
                forwarder = self.forwarders[n] = Forwarder(free_port())
                listeners = {"FORWARDED": ("PLAINTEXT", f"127.0.0.1:{forwarder.target}")}
                advertised = f"PLAINTEXT://127.0.0.1:{own_port},FORWARDED://{forwarder.address}"
                own = {"advertised.listeners": advertised}
            self.nodes[n] = KafkaNode(
                Path(folder, str(n)), own_port, listeners, shared | own, (), (n, cluster_id, voters)
            )
        self.address = ",".join(node.address for node in self.nodes.values())

    def start(self, *ids):
        """Together: none is ready before a majority runs."""
        nodes = [self.nodes[n] for n in ids]
        with ThreadPoolExecutor() as threads:
            list(threads.map(KafkaNode.launch, nodes))
        for node in nodes:
            node.wait_until_started()

    def __enter__(self):
        try:
            self.start(*self.nodes)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes.values():
            if node.process:
                node.kill()
        for forwarder in self.forwarders.values():
            forwarder.close()
