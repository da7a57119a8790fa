import random

import pytest

from worker.kafka.consuming.assignor import Claim, share_out


@pytest.mark.parametrize("seed", range(20))
def test_each_partition_gets_one_subscriber_and_a_leaving_member_gets_no_more(seed):
    rng = random.Random(seed)
    partitions = {topic: list(range(rng.randint(1, 12))) for topic in "xyz"}
    subscribers = {t: ["a", *rng.sample("bcd", rng.randint(0, 3))] for t in partitions}
    claims = {
        m: Claim({t: rng.sample(range(14), 4) for t in partitions}, rng.randint(-1, 3), m == "d")
        for m in "abcd"
    }
    shares = share_out(partitions, subscribers, claims)
    for topic, existing in partitions.items():
        assert sorted(p for m in subscribers[topic] for p in shares[m].get(topic, [])) == existing
        sizes = [len(shares[m][topic]) for m in subscribers[topic] if m != "d"]
        assert max(sizes) - min(sizes) <= 1
        assert set(shares["d"].get(topic, [])) <= set(claims["d"].owned[topic])


@pytest.mark.parametrize("count", [1, 5, 12, 31])
def test_a_join_moves_only_the_share_of_the_newcomer_whatever_its_stale_claim(count):
    partitions, claims = {"x": list(range(count))}, {}
    for member in "abcdef":
        claims[member] = Claim(partitions, generation=-1)
        shares = share_out(partitions, {"x": list(claims)}, claims)
        assert len(shares[member]["x"]) == count // len(claims)
        assert all(set(shares[m]["x"]) <= set(claims[m].owned["x"]) for m in claims)
        claims = {m: Claim(share, generation=1) for m, share in shares.items()}


def test_over_several_topics_totals_stay_even_and_a_change_moves_little_between_the_others():
    chance, needless, moves = random.Random(5), 0, 0
    for _ in range(500):
        partitions = {
            f"t{n}": list(range(chance.randint(1, 8))) for n in range(chance.randint(2, 4))
        }
        shares = {}
        for members in ("ab", "abc", "abcd", "bcd", "bd"):
            claims = {member: Claim(shares.get(member, {}), 1) for member in members}
            before, shares = (
                shares,
                share_out(partitions, {t: [*members] for t in partitions}, claims),
            )
            totals = [sum(map(len, share.values())) for share in shares.values()]
            assert max(totals) - min(totals) <= 1
            for member in before.keys() & shares.keys():
                for topic, own in before[member].items():
                    for partition in set(own) - set(shares[member][topic]):
                        moves += 1
                        needless += any(
                            partition in shares[m][topic] for m in before.keys() & shares.keys()
                        )
    assert needless / moves < 0.03, (needless, moves)
