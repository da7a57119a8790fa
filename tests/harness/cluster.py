"""Watches and steers a cluster of several nodes, as its operator would."""

import asyncio
import contextlib

from aiokafka import AIOKafkaClient
from aiokafka.protocol.admin import AlterPartitionReassignmentsRequest
from confluent_kafka import ElectionType, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.harness.topics import QUIET
from tests.harness.waiting import wait_for

OFFSETS, TRANSACTIONS = "__consumer_offsets", "__transaction_state"


class Operator:
    def __init__(self, cluster):
        self.cluster = cluster

    def _admin(self, node):
        return AdminClient({"bootstrap.servers": self.cluster.nodes[node].address, **QUIET})

    def metadata(self, avoiding=()):
        """From a new client each time, which cannot be stuck on a frozen node."""

        def ask():
            for node in self.cluster.nodes.keys() - set(avoiding):
                with contextlib.suppress(KafkaException):
                    return self._admin(node).list_topics(timeout=2)
            return None

        return wait_for(ask, "metadata", 120)

    def leader(self, topic, partition=0):
        return self.metadata().topics[topic].partitions[partition].leader

    def wait_until_missed(self, node):
        wait_for(lambda: node not in self.metadata([node]).brokers, f"the fencing of {node}", 120)

    def wait_until_whole(self):
        def is_whole():
            known = self.metadata()
            partitions = [p for topic in known.topics.values() for p in topic.partitions.values()]
            is_in_sync = all(sorted(p.isrs) == sorted(p.replicas) for p in partitions)
            return is_in_sync and known.brokers.keys() == self.cluster.nodes.keys()

        wait_for(is_whole, "every replica", 180)

    def elect(self, kind="PREFERRED", partitions=None, asking=1):
        places = partitions and [TopicPartition(*place) for place in partitions]

        def is_done():
            admin = self._admin(asking)
            with contextlib.suppress(KafkaException):  # as when the list of brokers changes
                admin.elect_leaders(ElectionType[kind], places).result()
                return True

        wait_for(is_done, "the election", 120)

    def reassign(self, topic, partition, replicas):
        async def ask():
            client = AIOKafkaClient(bootstrap_servers=self.cluster.address)
            await client.bootstrap()
            try:
                request = AlterPartitionReassignmentsRequest(
                    30_000, [(topic, [(partition, replicas)])]
                )
                return await client.send(client.get_random_node(), request)
            finally:
                await client.close()

        assert not asyncio.run(ask()).error_code
        wait_for(lambda: self.metadata().topics[topic].partitions[partition].replicas == replicas)
        self.wait_until_whole()

    def move_leader(self, topic, node, partition=0):
        self.reassign(topic, partition, [node, *self.cluster.nodes.keys() - {node}])
        self.elect(partitions=[(topic, partition)])
        wait_for(lambda: self.leader(topic, partition) == node, "the new leader")
