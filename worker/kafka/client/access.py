"""Finds out what the worker could reach and would be allowed to do, and changes nothing.

A broker checks permission before all else. So each question is a request that is sure to be turned
down for another reason afterwards.
"""

from typing import Any, Literal, NamedTuple

from aiokafka import errors as codes
from aiokafka.protocol.admin import DescribeConfigsRequest
from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.group import HeartbeatRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.protocol.transaction import EndTxnRequest

from worker.kafka.client.client import Client
from worker.kafka.client.errors import BrokerError, trying_to

_BROKER_RESOURCE = 4
_SECONDS = 5.0


class Replicas(NamedTuple):
    """Of one partition."""

    has_leader: bool
    out_of_sync: set[int]


class Access:
    """Its methods raise BrokerError."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._node = client.get_random_node()

    async def aclose(self) -> None:
        await self._client.close()

    async def _ask(self, request: Any, node: int | None = None) -> Any:
        async with trying_to("ask the broker", _SECONDS):
            return await self._client.send(self._node if node is None else node, request)

    async def brokers(self) -> dict[str, bool]:
        """Whether each answers at the address that it advertises. Call it first."""
        answers = {}
        for node, (host, port) in sorted(self._client.brokers.view.brokers.items()):
            address = f"{host}:{port}"
            try:
                await self._ask(MetadataRequest([]), node)
                self._node, answers[address] = node, True
            except BrokerError:
                answers[address] = False
        return answers

    async def partitions(self, topic: str) -> list[Replicas] | Literal["missing", "hidden"]:
        ((code, _, *_, partitions),) = (await self._ask(MetadataRequest([topic], False))).topics
        if code == codes.TopicAuthorizationFailedError.errno:
            return "hidden"
        found = [
            Replicas(leader >= 0, {*replicas} - {*in_sync})
            for _, _, leader, replicas, in_sync, *_ in partitions
        ]
        return found or "missing"

    async def makes_topics(self) -> bool:
        """On first use. False also where the broker will not tell."""
        setting = _BROKER_RESOURCE, str(self._node), ["auto.create.topics.enable"]
        try:
            (resource,) = (await self._ask(DescribeConfigsRequest([setting]))).resources
        except (BrokerError, NotImplementedError):
            return False
        return any(entry[1] == "true" for entry in resource[4])

    async def may_read(self, topic: str) -> bool:
        response = await self._ask(FetchRequest(0, 0, 1, 0, [(topic, [(0, 2**62, 1)])]))
        return bool(response.topics[0][1][0][1] != codes.TopicAuthorizationFailedError.errno)

    async def may_write(self, topic: str) -> bool:
        response = await self._ask(ProduceRequest(None, 1, 1000, [(topic, [(2**31 - 1, b"")])]))
        return bool(response.topics[0][1][0][1] != codes.TopicAuthorizationFailedError.errno)

    async def may_join(self, group: str) -> bool:
        response = await self._ask(HeartbeatRequest(group, -1, "nobody"))
        return bool(response.error_code != codes.GroupAuthorizationFailedError.errno)

    async def may_transact(self, transactional_id: str) -> bool:
        response = await self._ask(EndTxnRequest(transactional_id, 2**62, 0, False))
        return bool(response.error_code != codes.TransactionalIdAuthorizationFailed.errno)
