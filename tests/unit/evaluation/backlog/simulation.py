"""Backlogs whose true cost is known. `python -m tests.unit.evaluation.backlog.simulation` prints
how often the range holds it."""

import random
import statistics
import sys
from typing import NamedTuple

from worker.evaluation.backlog.drawing import draw
from worker.evaluation.backlog.estimating import Estimator
from worker.evaluation.backlog.population import Found, population_of
from worker.evaluation.backlog.windows import place_windows

PROMPT, OUTPUT_PRICE = 100, 4
PARTITIONS = (0.55, 0.3, 0.1, 0.05)


class Shape(NamedTuple):
    size: object  # of an input, from the generator, its partition and its age (0 to 1). None: a gap
    factor: object = lambda chance, size: 1  # on the cost of one call
    key: object = None  # under memory
    surprise: float = 2


def lognormal(chance, *_):
    return int(chance.lognormvariate(5, 1.5))


def rarely(share, factor):
    return lambda chance, size: factor if chance.random() < share else 1


SHAPES = {
    "uniform": Shape(lambda chance, *_: chance.randrange(50, 500)),
    "lognormal": Shape(lognormal),
    "pareto": Shape(lambda chance, *_: min(int(50 * chance.paretovariate(1.2)), 200_000)),
    "1% are 100 times larger": Shape(lambda chance, *_: 200 * rarely(0.01, 100)(chance, 0)),
    "sizes drift": Shape(lambda chance, _, age: int(lognormal(chance) * (0.1 + 5 * age**3))),
    "one partition is large": Shape(lambda chance, n, _: lognormal(chance) * (30 if n == 3 else 1)),
    "large ones in bursts": Shape(lambda _, n, age: 9000 if age * 37.3 % 1 < 0.04 else 200),
    "compacted": Shape(
        lambda chance, _, age: lognormal(chance) if chance.random() < 0.05 + (age > 0.9) else None
    ),
    "2% are retried twice": Shape(lognormal, rarely(0.02, 3.3)),
    "30% are retried": Shape(lognormal, rarely(0.3, 2.2)),
    "1% escalate at 15 times": Shape(lognormal, rarely(0.01, 16), surprise=15),
    "the largest are refused": Shape(lognormal, lambda _, size: size < 4000),
    "80% are answered for free": Shape(lognormal, lambda chance, _: chance.random() < 0.2),
    "repeats under memory": Shape(lognormal, key=lambda chance: int(chance.paretovariate(0.15))),
}


def cost_of(shape, chance, size):
    answer = 30 * chance.lognormvariate(0, 0.5)
    return (PROMPT + size + OUTPUT_PRICE * answer) * shape.factor(chance, size)


def make_backlog(shape, offsets, chance):
    """For each partition the (size, key) at each offset, and the cost of them all."""
    partitions, sizes, cost = [], {}, 0
    for number, share in enumerate(PARTITIONS):
        length = int(offsets * share)
        partitions.append(rows := [])
        for offset in range(length):
            size, key = shape.size(chance, number, offset / length), shape.key and shape.key(chance)
            if size is not None and key not in sizes:
                cost += cost_of(shape, chance, size)
                if key:
                    sizes[key] = size
            rows.append((sizes.get(key, size), key))
    return partitions, cost


def project(shape, partitions, read, sample, chance):
    windows = place_windows([len(rows) for rows in partitions], read, chance)
    found = [
        Found(n, 0, PROMPT + size, key=key)
        for n, window in enumerate(windows)
        for part in window.parts
        for size, key in partitions[window.stretch][part]
        if size is not None
    ]
    drawn = draw(population_of(windows, found), sample, chance)
    costs = [cost_of(shape, chance, pick.member.found.size - PROMPT) for pick in drawn.picks]
    return Estimator(drawn).total(costs, shape.surprise)


def trial(shape, offsets, read, sample, times, backlogs=1):
    """The share of ranges that held the cost, their median width, and the mean estimate."""
    chance, ranges = random.Random(1), []
    for _ in range(backlogs):
        partitions, cost = make_backlog(shape, offsets, chance)
        for _ in range(times // backlogs):
            ranges.append(project(shape, partitions, read, sample, chance).times(1 / cost))
    return (
        statistics.fmean(one.low <= 1 <= one.high for one in ranges),
        statistics.median(one.high - one.low for one in ranges),
        statistics.fmean(one.estimate for one in ranges),
    )


if __name__ == "__main__":
    sizes = [int(word) for word in sys.argv[1:]] or [100_000, 5000, 100, 400, 4]
    for name, shape in SHAPES.items():
        held, width, mean = trial(shape, *sizes)
        print(f"{name:28} held {held:6.1%}   width {width:4.0%}   mean {mean:6.1%}", flush=True)
