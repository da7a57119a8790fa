"""Kafka through librdkafka: a second client, so that tests do not share aiokafka's faults."""

import asyncio
import json
from dataclasses import dataclass
from functools import cached_property

import aiokafka
from aiokafka.admin import AIOKafkaAdminClient
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from tests.harness.waiting import wait_for

QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 500}
MOVING = (
    *(KafkaError.NOT_COORDINATOR, KafkaError.COORDINATOR_LOAD_IN_PROGRESS),
    *(KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.LEADER_NOT_AVAILABLE),
    *(KafkaError.OFFSET_NOT_AVAILABLE, KafkaError.FENCED_LEADER_EPOCH),
    *(KafkaError.UNKNOWN_LEADER_EPOCH, KafkaError._TRANSPORT, KafkaError._UNKNOWN_PARTITION),
)
# For a producer that has to get past a frozen node.
IMPATIENT = {
    "socket.timeout.ms": 4000,
    "request.timeout.ms": 3000,
    "socket.connection.setup.timeout.ms": 2000,
    "topic.metadata.refresh.interval.ms": 1000,
}


@dataclass
class Record:
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    headers: dict
    value: bytes

    @cached_property
    def document(self):
        return json.loads(self.value)


class Topics:
    def __init__(self, address, embedded=False):
        self.options = {"bootstrap.servers": address, **QUIET}
        self.address = address
        self.embedded = embedded
        self.admin = AdminClient(self.options)
        # A short linger keeps tests quick; murmur2 places keys as the worker does.
        self.producer = Producer(
            self.options
            | {"linger.ms": 2, "partitioner": "murmur2_random", "message.max.bytes": 2**27}
            | {"enable.idempotence": True, "queue.buffering.max.messages": 2_000_000}
            # Or a new partition may refuse the first batch, take the second, and then the first
            # is out of order for good.
            | {"max.in.flight.requests.per.connection": 1}
        )

    def create(self, topic, partitions=1, **config):
        """`max_message_bytes=...` sets max.message.bytes. The embedded cluster ignores all this."""
        if not self.embedded:
            settings = {key.replace("_", "."): str(value) for key, value in config.items()}
            self.admin.create_topics([NewTopic(topic, partitions, config=settings)])[topic].result()
        wait_for(lambda: self.partitions(topic), f"the topic {topic}")

    def add_partition(self, topic):
        count = len(self.partitions(topic)) + 1
        self.admin.create_partitions([NewPartitions(topic, count)])[topic].result()
        wait_for(lambda: len(self.partitions(topic)) == count, "the new partition")

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()
        wait_for(lambda: topic not in self.admin.list_topics(timeout=30).topics, "the deletion")

    def partitions(self, topic):
        return list(self.producer.list_topics(topic, 30).topics[topic].partitions)

    def produce(self, topic, value, key=None, **options):
        payload = value if isinstance(value, bytes | None) else json.dumps(value).encode()
        self.producer.produce(topic, payload, key, **options)

    def flush(self):
        assert self.producer.flush(60) == 0

    def _consumer(self, group="reader", **options):
        return Consumer(self.options | {"group.id": group, "enable.auto.commit": False} | options)

    def read(self, *topics, isolation="read_committed"):
        """Everything that is readable now."""
        consumer = self._consumer(
            **{"enable.partition.eof": True, "isolation.level": isolation, "fetch.wait.max.ms": 10}
        )
        unread = {(topic, p) for topic in topics for p in self.partitions(topic)}
        consumer.assign([TopicPartition(topic, p, -2) for topic, p in unread])
        records = []
        while unread:
            for m in consumer.consume(1000, 0.02):
                if not m.error():
                    at = m.topic(), m.partition(), m.offset(), m.timestamp()[1]
                    records.append(Record(*at, m.key(), dict(m.headers() or ()), m.value()))
                elif m.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard((m.topic(), m.partition()))
        consumer.close()
        return records

    def committed(self, group, topic):
        """By partition: the offset (negative if none), and the log's end."""
        consumer = self._consumer(group, **{"isolation.level": "read_uncommitted"})
        try:
            asked = [TopicPartition(topic, p) for p in self.partitions(topic)]
            return {
                tp.partition: (tp.offset, consumer.get_watermark_offsets(tp, 30)[1])
                for tp in consumer.committed(asked, 30)
            }
        except KafkaException as error:
            if error.args[0].code() not in MOVING:
                raise
        finally:
            consumer.close()
        return self.committed(group, topic)

    def metadata(self, group, topic):
        """By partition. Through aiokafka, since librdkafka's binding reads past the text's end."""

        async def read():
            admin = AIOKafkaAdminClient(bootstrap_servers=self.address)
            await admin.start()
            rows = await admin.list_consumer_group_offsets(group)
            await admin.close()
            return {tp.partition: row.metadata for tp, row in rows.items() if tp.topic == topic}

        return asyncio.run(read())

    def commit(self, group, topic, partition, offset, metadata=""):
        """Through aiokafka as well, since librdkafka's binding adds a NUL to the text."""

        async def write():
            tp = aiokafka.TopicPartition(topic, partition)
            options = {"group_id": group, "enable_auto_commit": False}
            async with aiokafka.AIOKafkaConsumer(bootstrap_servers=self.address, **options) as own:
                own.assign([tp])
                await own.commit({tp: (offset, metadata)})

        asyncio.run(write())

    def lag(self, group, topic):
        return sum(end - max(offset, 0) for offset, end in self.committed(group, topic).values())
