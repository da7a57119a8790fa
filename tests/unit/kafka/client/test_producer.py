import random

from aiokafka import partitioner

from worker.kafka.client.producer import murmur2


def test_keys_hash_as_in_aiokafka():
    chance = random.Random(0)
    for size in [*range(70), 1000] * 5:
        key = chance.randbytes(size)
        assert murmur2(key) == partitioner.murmur2(key)
