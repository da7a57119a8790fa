"""What members tell each other in a rebalance, for an assignment strategy of our own.

aiokafka's sticky assignor keeps its state on the class, and never says how old a claim is.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)

Shares = dict[str, list[int]]  # partitions by topic


@dataclass
class Claim:
    owned: Shares = field(default_factory=dict)
    generation: int = -1  # a member that was paused claims what has long since moved
    leaving: bool = False  # keeps what it has, to finish it, and gets no more


# From the partitions, each topic's subscribers and each member's claim, to each member's share.
Strategy = Callable[[Shares, Mapping[str, list[str]], Mapping[str, Claim]], dict[str, Shares]]


class Assignor:
    """The form in which aiokafka takes an assignment strategy."""

    name = "intent-worker"

    def __init__(self, strategy: Strategy) -> None:
        self._strategy = strategy
        self.claim = Claim()

    def metadata(self, topics: Iterable[str]) -> Any:
        return ConsumerProtocolMemberMetadata(
            0, sorted(topics), json.dumps(asdict(self.claim)).encode()
        )

    def on_assignment(self, assignment: Any) -> None:
        self.claim.owned = {topic: list(partitions) for topic, partitions in assignment.assignment}

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, Any]:
        subscribers: dict[str, list[str]] = {}
        claims = {}
        for member, metadata in members.items():
            said = json.loads(metadata.user_data)  # a newer release may say more
            claims[member] = Claim(said["owned"], said["generation"], said["leaving"])
            for topic in metadata.subscription:
                subscribers.setdefault(topic, []).append(member)
        partitions = {t: sorted(cluster.partitions_for_topic(t) or ()) for t in sorted(subscribers)}
        return {
            member: ConsumerProtocolMemberAssignment(0, sorted(shares.items()), b"")
            for member, shares in self._strategy(partitions, subscribers, claims).items()
        }
