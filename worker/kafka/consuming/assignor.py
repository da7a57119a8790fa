"""Shares partitions evenly and moves as few as it can: each move repeats the calls in flight."""

from collections import Counter
from collections.abc import Mapping

from worker.kafka.client.assignment import Claim, Shares


def share_out(
    partitions: Shares, subscribers: Mapping[str, list[str]], claims: Mapping[str, Claim]
) -> dict[str, Shares]:
    """Even within each topic, and with the leftover partitions spread over the members."""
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
            gained = [spare.pop() for _ in range(quotas[member] - len(kept))]
            shares[member][topic] = sorted(kept + gained)
    return shares


def _quotas(owned: dict[str, dict[str, list[int]]], free: Shares) -> dict[str, dict[str, int]]:
    """Each member gets the same number of a topic's partitions, and some get one extra."""
    even: dict[str, int] = {}
    has_extra: dict[str, set[str]] = {}
    extras: Counter[str] = Counter()

    def owns_extra(topic: str, member: str) -> bool:
        return len(owned[topic][member]) > even[topic]

    def give(topic: str, member: str) -> None:
        has_extra[topic].add(member)
        extras[member] += 1

    left = {}
    for topic, members in owned.items():
        count = len(free[topic]) + sum(map(len, members.values()))
        even[topic], left[topic] = divmod(count, len(members))
        has_extra[topic] = set()
    for to_owners in (True, False):  # whoever has one keeps it; the rest go where there is room
        for topic, members in owned.items():
            able = [member for member in members if owns_extra(topic, member) == to_owners]
            able.sort(key=extras.__getitem__)
            for member in able[: left[topic] - len(has_extra[topic])]:
                give(topic, member)
    while transfers := [
        (owns_extra(topic, giver) - owns_extra(topic, taker), -gap, topic, giver, taker)
        for topic, givers in has_extra.items()
        for giver in givers
        for taker in owned[topic].keys() - givers
        if (gap := extras[giver] - extras[taker]) > 1
    ]:
        _, _, topic, giver, taker = min(transfers)  # one that moves nothing, else the widest gap
        has_extra[topic].remove(giver)
        extras[giver] -= 1
        give(topic, taker)
    return {
        topic: {member: even[topic] + (member in has_extra[topic]) for member in members}
        for topic, members in owned.items()
    }
