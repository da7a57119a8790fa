"""Tables of scored rows, in Markdown. Intervals are 95%."""

import math
import random
from statistics import NormalDist, quantiles

from tests.accuracy.systems import BASELINE

OUTCOMES = ("right", "wrong", "failed")
_Z = NormalDist().inv_cdf(0.975)


def _share(count, total):
    """With Wilson's interval."""
    middle = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    return f"{count / total:.0%} ({abs(middle - half) * 100:.0f} to {(middle + half) * 100:.0f})"


def _resampled(rows, statistic, form):
    """With a percentile bootstrap's interval, unless a resample has no such figure."""
    draw = random.Random(0)
    values = [statistic(draw.choices(rows, k=len(rows))) for _ in range(4000)]
    if len(rows) < 2 or math.inf in values:
        return format(statistic(rows), form)
    low, *_, high = quantiles(values, n=40)
    return f"{statistic(rows):{form}} ({low:{form}} to {high:{form}})"


def _count(rows, outcome):
    return sum(row["outcome"] == outcome for row in rows)


def _per_right(rows, key, form):
    def ratio(sample):
        right = _count(sample, "right")
        return sum(row[key] for row in sample) / right if right else math.inf

    return _resampled(rows, ratio, form)


def _lead(ours, theirs, outcome):
    pairs = zip(ours, theirs, strict=True)
    gaps = [(a["outcome"] == outcome) - (b["outcome"] == outcome) for a, b in pairs]
    return _resampled(gaps, lambda sample: 100 * sum(sample) / len(sample), "+.0f")


def _table(head, lines):
    return "\n".join(f"| {' | '.join(line)} |" for line in [head, ["---"] * len(head), *lines])


def tables(scored):
    """`scored` has each system's rows, in the same order."""
    head = ["System", "Right", "Accepted but wrong", "Failed"]
    costs = ["Calls per right answer", "Tokens per right answer", "Tokens per row"]
    totals = [
        [
            name,
            *(_share(_count(rows, outcome), len(rows)) for outcome in OUTCOMES),
            _per_right(rows, "calls", ".1f"),
            _per_right(rows, "tokens", ",.0f"),
            f"{sum(row['tokens'] for row in rows) / len(rows):,.0f}",
        ]
        for name, rows in scored.items()
    ]
    leads = [
        [name, *(_lead(rows, scored[BASELINE], outcome) for outcome in OUTCOMES)]
        for name, rows in scored.items()
        if name != BASELINE
    ]
    paired = _table([f"Points above {BASELINE}", *head[1:]], leads)
    return f"{_table(head + costs, totals)}\n\n{paired}"
