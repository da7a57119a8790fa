"""What a consumer group has committed, as read by someone who is no member of it."""

from collections.abc import Sequence

from aiokafka import errors as codes
from aiokafka.protocol.commit import OffsetFetchRequest

from worker.kafka.client.client import Client
from worker.kafka.client.errors import raise_for, trying_to
from worker.records.record import TopicPartition

_GROUP_COORDINATOR = 0


async def commits_of(
    client: Client, group: str, topic: str, partitions: Sequence[int]
) -> dict[TopicPartition, tuple[int, str | None]]:
    """Offsets and metadata, of the partitions that have any. One try; raises BrokerError."""
    async with trying_to(f"read the offsets of the group {group}"):
        try:
            node = await client.coordinator_lookup(_GROUP_COORDINATOR, group)
        except codes.GroupAuthorizationFailedError:
            raise codes.GroupAuthorizationFailedError(group) from None
        response = await client.send(node, OffsetFetchRequest(group, [(topic, list(partitions))]))
        raise_for(getattr(response, "error_code", 0), group)
        found = {}
        for _, rows in response.topics:
            for number, offset, metadata, code in rows:
                raise_for(
                    code, topic if code == codes.TopicAuthorizationFailedError.errno else group
                )
                found[TopicPartition(topic, number)] = offset, metadata
        if len(found) < len(partitions):
            raise codes.GroupLoadInProgressError
    return {tp: row for tp, row in found.items() if row[0] >= 0}
