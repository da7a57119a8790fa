"""`python -m tests.bench.journal`: the calls that a crash repeats, and what the journal costs."""

import argparse
import contextlib
import os
import random
import signal
import statistics
import time
from collections import Counter, defaultdict

from tests.bench import trials
from tests.bench.measuring import cpu_seconds, written
from tests.bench.meter import PRICES, Meter
from tests.bench.provider import provider_process
from tests.bench.stacks import WORKER, running
from tests.bench.stores import KINDS, store_of
from tests.bench.verdict import hold_to, new_folder
from tests.bench.workloads import SMALL
from tests.harness.rig import Rig
from tests.harness.topics import Topics
from tests.harness.waiting import wait_for

SIGNALS = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}
ON_ITS_WAY = 0.05  # seconds in which a reply has left the provider, and is not yet in the store
MOST_CPU = 150  # percent
JOURNAL = {"journal": True}
BUDGET = {"budgets": {"generous": {"cost": 1_000_000, "per": "month"}}}
COSTS = {
    "plain": (None, {}),
    **{f"journal on {kind}": (kind, JOURNAL) for kind in KINDS},
    **{f"budget on {kind}": (kind, BUDGET) for kind in KINDS},
    "both on redis": ("redis", JOURNAL | BUDGET),
}


def answer(chance, body):
    """One request in five needs a second attempt, and one call in fifty holds up its key."""
    asked = [turn["content"] for turn in body["messages"] if turn["role"] == "user"]
    is_wrong = len(asked) == 1 and asked[0].endswith(("0", "5"))
    seconds = 2 if chance.random() < 0.02 else chance.uniform(0.1, 0.3)
    return "wrong" if is_wrong else "right", seconds


def repeats(bill, struck, thawed):
    """How many by what had become of the call before, and the age of the oldest such reply."""
    calls, found, oldest = defaultdict(list), Counter(), 0
    for one in bill:
        calls[one.call].append(one)
    for first, *later in calls.values():
        for again in later:
            if again.caller == "victim" and again.began > thawed:
                found["after the thaw"] += 1
            elif first.caller == "victim" and first.replied >= struck - ON_ITS_WAY:
                found["open" if first.replied >= struck else "on its way"] += 1
            else:
                found["answered"] += 1
                oldest = max(oldest, struck - first.replied)
    return found, oldest


def strike(fault, rig, meter, requests):
    """Of two workers one is hit, and the other does the rest. Returns when, and until when."""
    victim, survivor = (rig.start(env=os.environ | {"KEY": key}) for key in ("victim", "survivor"))
    wait_for(lambda: len(victim.partitions()) == len(survivor.partitions()), "even shares")
    rig.send(*map(str, range(requests)), key=lambda text: str(int(text) % 500))
    wait_for(lambda: len(meter.bill) > requests / 2, "half of the calls", 300)
    assignments, struck = len(victim.events("partitions_assigned")), time.time()
    victim.signal(SIGNALS[fault])
    rig.drained(seconds=300)
    thawed = time.time()
    if fault == "freeze":
        victim.signal(signal.SIGCONT)
        wait_for(lambda: victim.events("partitions_assigned")[assignments:], "its return")
        victim.stop()
    survivor.stop()
    return struck, thawed


def crash(folder, kafka, kind, fault, requests):
    chance = random.Random(1)
    with (
        store_of(kind, folder) if kind else contextlib.nullcontext() as store,
        Meter(lambda body: answer(chance, body)) as meter,
        Rig(folder, kafka.address, meter.url) as rig,
    ):
        rig.intent("Echo", rules=[{"pattern": "^right$"}])
        rig.configure(providers={"default": {"api_key_env": "KEY"}})
        rig.configure(**store.settings | JOURNAL if store else {})
        rig.route(concurrency=64)  # more would leave replies queueing for two cores
        rig.create(rig.requests, 4)
        struck, thawed = strike(fault, rig, meter, requests)
        succeeded = len(rig.documents(0, rig.results))
        was_away = rig.workers[1].events("store_unavailable")
    own = [one for one in meter.bill if one.caller == "victim" and one.began < thawed]
    were_open = sum(one.replied >= struck for one in own)
    found, oldest = repeats(meter.bill, struck, thawed)
    name = f"{fault}, {f'journal on {kind}' if kind else 'no journal'}"
    print(
        f"  {name}: {were_open} open, {found.total()} repeated: {found['open']} that were open, "
        f"{found['on its way']} whose reply was on its way, {found['answered']} answered before "
        f"(up to {oldest:.2f} s), {found['after the thaw']} begun after the thaw"
        + "; the store was away for the other worker"
        * bool(was_away)
    )
    assert were_open, "the fault met no call: raise --requests"
    if kind and (others := found["answered"] + found["after the thaw"]):
        yield f"{name}: {others} calls were repeated that had not been open"
    if succeeded < requests:
        yield f"{name}: only {succeeded:,} requests succeeded"


@contextlib.contextmanager
def worker_with(kind, settings, folder, kafka, url, topic, in_redis):
    """Adds Redis's own seconds for a request to `in_redis`."""
    with store_of(kind, folder) if kind else contextlib.nullcontext() as store:

        def adapt(rig):
            # While it is stopped for the others' turns, it must give up on neither.
            rig.configure(
                kafka={"session_timeout": "2m"}, providers={"default": {"prices": PRICES}}
            )
            if store:
                rig.configure(**store.settings | settings)
                rig.configure(store={"timeout": "2m"})

        with running(WORKER, kafka, url, topic, SMALL, 64, adapt) as (rig, process):
            yield rig, process
            assert not rig.workers[0].events("store_unavailable"), "a miss would cost less"
            if kind == "redis":
                done = written(rig.topics, rig.results)
                in_redis.append(cpu_seconds(store.server.process.pid) / done)


def cpu(folder, kafka, options):
    shares, in_redis = defaultdict(list), defaultdict(list)
    with provider_process(SMALL.answer) as url:
        topic = trials.backlog_of(Topics(kafka.address), SMALL, options.backlog)
        for _ in range(options.repeats):
            workers = {
                name: worker_with(*plan, new_folder(folder), kafka, url, topic, in_redis[name])
                for name, plan in COSTS.items()
            }
            cost = trials.cpu_in_turns({name: (one, topic) for name, one in workers.items()})
            for name, seconds in cost.items():
                shares[name].append((100 * seconds / cost["plain"], 1e6 * seconds))
    for name, found in shares.items():
        percents, micros = zip(*found, strict=True)
        print(
            f"  {name}: {(percent := statistics.median(percents)):.0f}% ({min(percents):.0f} to "
            f"{max(percents):.0f}), {statistics.median(micros):.0f} µs"
            + (
                f", and {1e6 * statistics.median(own):.0f} in Redis"
                if (own := in_redis[name])
                else ""
            )
        )
        if COSTS[name][1] == JOURNAL and percent > MOST_CPU:
            yield f"{name} takes over {MOST_CPU}% of the CPU"


def measure(folder, kafka, options):
    if options.faults:
        print("Calls of the worker that is hit:")
    for fault in options.faults:
        for kind in (None, *KINDS):
            yield from crash(new_folder(folder), kafka, kind, fault, options.requests)
    if options.repeats:
        print("The worker's CPU for a request:")
        yield from cpu(folder, kafka, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", nargs="*", choices=SIGNALS, default=list(SIGNALS))
    parser.add_argument("--requests", type=int, default=2000, help="for each fault")
    parser.add_argument("--repeats", type=int, default=3, help="of the CPU's measurement")
    parser.add_argument("--backlog", type=int, default=60_000, help="which must outlast it")
    hold_to(measure, parser.parse_args())


if __name__ == "__main__":
    main()
