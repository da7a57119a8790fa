"""`python -m tests.bench.budget`: what replicas spend of a budget, through kills and a restart."""

import argparse
import math
import random
import time

from tests.bench.clock import Clock
from tests.bench.meter import PRICES, Meter
from tests.bench.verdict import hold_to, new_folder
from tests.bench.workloads import Workload
from tests.harness.redis import RedisServer
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for

TASK = Workload("an email of 1 kB", 1000, 8)
OUTPUT_CAP = 200  # tokens, where the answer has 45
LEAST_SHARE = 0.95
HOUR = 3600
_QUIET_SECONDS = 10  # longer than a rebalance after a kill, or the store's repair


def prepare(rig, redis, cost, requests, partitions=1):
    rig.intent("Extract", **TASK.intent, limits={"output_tokens": OUTPUT_CAP})
    rig.configure(
        store=redis.settings,
        budgets={"hourly": {"cost": cost, "per": "hour"}},
        providers={"default": {"prices": PRICES}},
    )
    rig.create(rig.requests, partitions)
    for n in range(requests):  # ids of one width, so that all calls cost the same
        rig.topics.produce(rig.requests, TASK.request(f"{n:08}"), f"customer-{n % 5000}")
    rig.topics.flush()


def one_call(folder, kafka):
    """What the provider bills for it, and what the ledger holds while it is open."""
    with (
        RedisServer(folder, "--save", "") as redis,
        Meter(lambda body: (TASK.answer, HOUR)) as meter,
        Rig(folder, kafka.address, meter.url) as rig,
    ):
        prepare(rig, redis, 1, 1)
        rig.start()
        return wait_for(meter.cost, "a call"), redis.spent()


def bring_faults(rig, redis, meter, clock, options):
    """Spread over the first four fifths of the budget. Returns the workers that run afterwards."""
    workers = [rig.start(program=clock.program)]
    workers += [rig.launch(program=clock.program) for _ in range(options.replicas - 1)]
    faults = ["kill"] * options.kills
    faults.insert(len(faults) // 2, "restart")
    for number, fault in enumerate(faults, 1):
        for worker in workers:
            worker.ready()
        due = max(0.8 * options.calls * number / len(faults), len(meter.bill) + _at_once(options))
        if not calls_reach(due, meter, clock):
            raise AssertionError(f"the calls ended before fault {number}: raise --calls")
        where = f"  after {len(meter.bill):,} calls:"
        if fault == "kill":
            workers.pop(0).kill()
            workers.append(rig.launch(program=clock.program))
            print(where, "kill -9 of a worker")
        else:
            redis.kill()
            time.sleep(1)
            redis.start()
            print(
                where, "kill -9 of Redis, which", "lost all" if options.lose_store else "kept all"
            )
    return workers


def _at_once(options):
    return options.replicas * options.concurrency


def calls_reach(count, meter, clock):
    """False if they have stopped short of it."""
    began = clock.now()

    def is_quiet():
        return clock.now() - max(began, meter.bill[-1].began) > _QUIET_SECONDS

    wait_for(lambda: meter.bill, "the first call")
    wait_for(lambda: len(meter.bill) >= count or is_quiet(), f"{count} calls", HOUR / 2)
    return len(meter.bill) >= count


def measure(folder, kafka, options):
    cost, worst = one_call(new_folder(folder), kafka)
    budget, requests = options.calls * cost, options.calls * 6 // 5
    print(f"A call costs {cost:.6f}, and reserves {worst / cost:.1f} times that.")
    print(f"{requests:,} requests, {options.replicas} replicas, a budget of {budget:.4f} an hour")
    # In the past, since Kafka refuses a record from the future.
    clock, next_hour = Clock(folder / "clock"), (time.time() // HOUR - 1) * HOUR
    clock.set(next_hour - HOUR)
    chance, keeps = random.Random(1), "no" if options.lose_store else "yes"

    def answer(_):
        return TASK.answer, options.seconds * chance.uniform(0.5, 1.5)

    with (
        RedisServer(folder, "--appendonly", keeps, "--save", "") as redis,
        Meter(answer, clock.now) as meter,
        Rig(folder, kafka.address, meter.url) as rig,
    ):
        rig.route(concurrency=options.concurrency)
        prepare(rig, redis, budget, requests, 2 * options.replicas)
        workers = bring_faults(rig, redis, meter, clock, options)
        calls_reach(math.inf, meter, clock)
        waiting = sum(worker.metric("intent_waiting", reason="budget") or 0 for worker in workers)
        in_ledger = redis.spent()
        clock.set(next_hour - 1)
        calls_reach(requests, meter, clock)
        rig.drained()
        outcomes = {id: one["failure"] for id, one in rig.documents().items()}
    first, second = meter.cost(until=next_hour), meter.cost(since=next_hour)
    delay = min((one.began for one in meter.bill if one.began >= next_hour), default=math.inf)
    answered = sum(not failure for failure in outcomes.values())
    print(
        f"The first hour: {first / budget:.2%} of the budget billed, in {first / cost:,.0f} calls; "
        f"{in_ledger / budget:.2%} in the ledger; {waiting:,.0f} requests read and waiting\n"
        f"The next hour: {second / cost:,.0f} calls, the first after {delay - next_hour:.2f} s\n"
        f"{answered:,} of {requests:,} requests succeeded, in {len(meter.bill):,} calls"
    )
    if max(first, second) > budget + cost / 2:
        yield "the budget was passed"
    if first < LEAST_SHARE * budget:
        yield f"under {LEAST_SHARE:.0%} of the budget was used"
    if in_ledger < first - cost / 2:
        yield "the ledger was below the bill"
    if answered < requests:
        yield "not every request succeeded"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50_000, help="what the budget is worth")
    parser.add_argument("--replicas", type=int, default=6)
    parser.add_argument("--kills", type=int, default=4)
    parser.add_argument("--concurrency", type=int, default=64, help="of each replica")
    parser.add_argument("--seconds", type=float, default=0.5, help="of a call, on average")
    parser.add_argument("--lose-store", action="store_true", help="Redis comes back empty")
    hold_to(measure, parser.parse_args())


if __name__ == "__main__":
    main()
