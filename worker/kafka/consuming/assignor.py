"""Shares partitions evenly and moves as few as it can: each move repeats the calls in flight."""

from collections import Counter
from collections.abc import Mapping

from worker.kafka.client.assignment import Claim, Shares


def share_out(
    partitions: Shares, subscribers: Mapping[str, list[str]], claims: Mapping[str, Claim]
) -> dict[str, Shares]:
    """Even within each topic, and with the odd partitions spread over the members."""
    shares: dict[str, Shares] = {member: {} for member in claims}
    owned: dict[str, dict[str, list[int]]] = {}
    free: Shares = {}
    for topic, existing in partitions.items():
        oldest_first = sorted(subscribers[topic], key=lambda member: claims[member].generation)
        owner = {p: m for m in oldest_first for p in claims[m].owned.get(topic, ())}
        staying = sorted(m for m in oldest_first if not claims[m].leaving) or oldest_first
        owned[topic], free[topic] = {member: [] for member in staying}, []
        for partition in existing:
            if (member := owner.get(partition)) is None:
                free[topic].append(partition)
            elif member in staying:
                owned[topic][member].append(partition)
            else:
                shares[member].setdefault(topic, []).append(partition)
    for topic, quotas in _quotas(owned, free).items():
        spare = free[topic] + [p for m, own in owned[topic].items() for p in own[quotas[m] :]]
        for member, own in owned[topic].items():
            kept = own[: quotas[member]]
            shares[member][topic] = sorted(
                kept + [spare.pop() for _ in range(quotas[member] - len(kept))]
            )
    return shares


def _quotas(owned: dict[str, dict[str, list[int]]], free: Shares) -> dict[str, dict[str, int]]:
    """Each member gets the same number of a topic's partitions, and some get an odd one more."""
    even: dict[str, int] = {}
    has_odd: dict[str, set[str]] = {}
    odd_ones: Counter[str] = Counter()

    def owns_one(topic: str, member: str) -> bool:
        return len(owned[topic][member]) > even[topic]

    def give(topic: str, member: str) -> None:
        has_odd[topic].add(member)
        odd_ones[member] += 1

    left = {}
    for topic, members in owned.items():
        count = len(free[topic]) + sum(map(len, members.values()))
        even[topic], left[topic] = divmod(count, len(members))
        has_odd[topic] = set()
    for to_owners in (True, False):  # whoever has one keeps it; the rest go where there is room
        for topic, members in owned.items():
            able = [member for member in members if owns_one(topic, member) == to_owners]
            for member in sorted(able, key=odd_ones.__getitem__)[
                : left[topic] - len(has_odd[topic])
            ]:
                give(topic, member)
    while transfers := [
        (owns_one(topic, giver) - owns_one(topic, taker), -gap, topic, giver, taker)
        for topic, givers in has_odd.items()
        for giver in givers
        for taker in owned[topic].keys() - givers
        if (gap := odd_ones[giver] - odd_ones[taker]) > 1
    ]:
        _, _, topic, giver, taker = min(transfers)  # one that moves nothing, else the widest gap
        has_odd[topic].remove(giver)
        odd_ones[giver] -= 1
        give(topic, taker)
    return {
        topic: {member: even[topic] + (member in has_odd[topic]) for member in members}
        for topic, members in owned.items()
    }
