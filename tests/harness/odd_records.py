"""A record that neither client's ordinary path will write."""

import asyncio

from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy


class _NotUtf8(str):
    def encode(self, *_):
        return b"\xff"


def produce_with_a_broken_header_key(address, topic, value, before=(), after=(), codec=0):
    """To partition 0, in one batch with the values `before` and `after`. Codec 1 is gzip."""

    async def produce():
        async with AIOKafkaProducer(bootstrap_servers=address) as producer:
            batch = producer.create_batch()
            batch._builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, 0, 2**14)
            for position, one in enumerate([*before, value, *after]):
                headers = [(_NotUtf8("x"), b"")] * (position == len(before))
                batch.append(timestamp=None, key=None, value=one, headers=headers)
            await (await producer.send_batch(batch, topic, partition=0))

    asyncio.run(produce())
