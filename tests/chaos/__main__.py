"""`make chaos`. Exits 1 if a promise is broken, or if a sabotage goes unnoticed."""

import argparse
import shutil
import sys
import tempfile
from bisect import bisect
from collections import Counter
from pathlib import Path

from tests.chaos.checkers import CHECKERS, judge
from tests.chaos.sabotage import SABOTAGES
from tests.chaos.scenario import Scenario, schedule
from tests.cluster.node import KafkaNode

MODES = ["at_least_once", "exactly_once"]


def report(history, broken):
    firsts, repeats = history.first_documents(), history.repeats()
    print(
        f"  {len(history.sent):,} requests sent, {len(history.inputs):,} left after compaction, "
        f"{len(firsts):,} answered, {len(history.documents) - len(firsts):,} duplicate documents\n"
        f"  {len(history.faults)} faults, {len(history.commits):,} commits, "
        f"{len(repeats):,} repeated calls"
    )
    times, names = zip((0, "before any fault"), *history.faults, strict=True)
    blamed = Counter(names[bisect(times, time) - 1] for time in repeats)
    for name, count in sorted(Counter(names[1:]).items()):
        print(f"    {name:<16} {count:>3} times, {blamed[name] / count:6.1f} repeated calls each")
    for name in (checker.__name__ for checker in CHECKERS):
        faults = broken.get(name)
        print(f"  {name:<26} {f'BROKEN {len(faults)} times: {faults[:3]}' if faults else 'holds'}")


def promises_hold(folder, kafka, options):
    held = True
    for delivery in options.delivery:
        print(f"{delivery}, seed {options.seed}", flush=True)
        scenario = Scenario(folder / delivery, kafka, delivery, options.seed)
        history = scenario.run(options.requests, schedule(options.seed, options.faults))
        report(history, broken := judge(history))
        held &= not broken
    return held


def sabotage_is_noticed(folder, kafka, options):
    noticed = True
    for sabotage, (delivery, expected) in SABOTAGES.items():
        program = "-m", sabotage.__module__, sabotage.__name__
        scenario = Scenario(folder / sabotage.__name__, kafka, delivery, options.seed, program)
        faults = ["kill"] * (2 if len(expected) > 1 else 0)
        broken = judge(scenario.run(3000, faults, drain_seconds=15))
        missed = expected - broken.keys()
        print(f"{sabotage.__name__}: caught by {', '.join(broken)}", flush=True)
        if missed:
            print(f"  NOT by {', '.join(missed)}")
        noticed &= not missed
    return noticed


def main():
    parser = argparse.ArgumentParser("make chaos ARGS=", description=__doc__)
    parser.add_argument("--requests", type=int, default=110_000, help="at least, for each mode")
    parser.add_argument("--faults", type=int, default=56)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--delivery", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--sabotage", action="store_true", help="run broken workers instead")
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    with KafkaNode(folder / "kafka") as kafka:
        passed = (sabotage_is_noticed if options.sabotage else promises_hold)(
            folder, kafka, options
        )
    if not passed:
        sys.exit(f"The workers' logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
