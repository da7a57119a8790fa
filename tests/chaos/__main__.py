"""`make chaos`. Exits 1 if a promise is broken, or if a sabotage goes unnoticed."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.chaos.checkers import CHECKERS, judge, silences
from tests.chaos.faults import FAULTS, STORE_FAULTS, schedule
from tests.chaos.sabotage import SABOTAGES, SHOW_AFTER_A_CRASH, SPENDING_SABOTAGES
from tests.chaos.scenario import Scenario
from tests.chaos.spending_checkers import SPENDING_CHECKERS
from tests.cluster.nodes import KafkaCluster

MODES = ["at_least_once", "exactly_once"]
BROKERS = {"broker.session.timeout.ms": 6000, "broker.heartbeat.interval.ms": 1000}


def report(history, broken):
    firsts, repeats = history.first_documents(), history.repeats()
    print(
        f"  {len(history.sent):,} requests sent, {len(history.inputs):,} left after compaction, "
        f"{len(firsts):,} answered, {len(history.documents) - len(firsts):,} duplicate documents\n"
        f"  {len(history.faults)} faults, {len(history.commits):,} commits, "
        f"{len(repeats):,} repeated calls"
    )
    blamed, longest = Counter(map(history.fault_before, repeats)), Counter()
    for seconds, end, _ in silences(history):
        longest |= {history.fault_before(end): seconds}
    for name, count in sorted(Counter(name for _, name in history.faults).items()):
        print(
            f"    {name:<31} {count:>3} times, {blamed[name] / count:6.1f} repeated calls each, "
            f"silent for at most {longest[name]:4.1f} s"
        )
    checkers = CHECKERS
    if history.spending:
        checkers += SPENDING_CHECKERS
        _, billed, spent = (readings := history.spending.readings)[-1]
        print(f"  {billed:,.0f} billed, {spent:,.0f} in the ledger, {len(readings):,} readings")
    for name in (checker.__name__ for checker in checkers):
        faults = broken.get(name)
        print(f"  {name:<26} {f'BROKEN {len(faults)} times: {faults[:3]}' if faults else 'holds'}")


def announce(fault):
    print(f"{time.strftime('%T', time.gmtime())} {fault}", file=sys.stderr)


def promises_hold(folder, options):
    held = True
    for delivery in options.delivery:
        print(f"{delivery}, seed {options.seed}", flush=True)
        faults = schedule(options.seed, options.faults, options.only)
        with KafkaCluster(folder / delivery, properties=BROKERS, forwarded=True) as kafka:
            scenario = Scenario(
                folder / delivery, kafka, delivery, options.seed, journal=options.journal
            )
            history = scenario.run(options.requests, faults, on_fault=announce)
        report(history, broken := judge(history))
        held &= not broken
    return held


def sabotage_is_noticed(folder, kafka, options):
    noticed = True
    sabotages = SPENDING_SABOTAGES if options.journal else SABOTAGES
    for sabotage, (delivery, expected) in sabotages.items():
        program = "-m", sabotage.__module__, sabotage.__name__
        scenario = Scenario(
            folder / sabotage.__name__, kafka, delivery, options.seed, program, options.journal
        )
        faults = ["kill"] * (2 if sabotage in SHOW_AFTER_A_CRASH else 0)
        broken = judge(scenario.run(3000, faults, drain_seconds=40))
        missed = expected - broken.keys()
        print(f"{sabotage.__name__}: caught by {', '.join(broken)}", flush=True)
        if missed:
            print(f"  NOT by {', '.join(missed)}")
        noticed &= not missed
    return noticed


def main():
    parser = argparse.ArgumentParser("make chaos ARGS=", description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000, help="at least, for each mode")
    parser.add_argument("--faults", type=int, help="for each mode; default: one of each kind")
    parser.add_argument("--only", nargs="+", choices=FAULTS + STORE_FAULTS, metavar="FAULT")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--delivery", nargs="+", choices=MODES, default=MODES)
    parser.add_argument("--sabotage", action="store_true", help="run broken workers instead")
    parser.add_argument("--journal", action="store_true", help="and a budget, both on Redis")
    options = parser.parse_args()
    kinds = FAULTS + (STORE_FAULTS if options.journal else ())
    options.only = options.only or kinds
    options.faults = len(kinds) if options.faults is None else options.faults
    if not set(options.only) <= set(kinds):
        parser.error("the store's faults need --journal")
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that Kafka is stopped too
    if options.sabotage:
        with KafkaCluster(folder, properties=BROKERS, forwarded=True) as kafka:
            passed = sabotage_is_noticed(folder, kafka, options)
    else:
        passed = promises_hold(folder, options)
    if not passed:
        sys.exit(f"The workers' logs are in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
