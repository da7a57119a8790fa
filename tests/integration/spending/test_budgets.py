import asyncio
import datetime
import gc
import time

import pytest

from tests.integration.spending.workers import eventually, hang, paid
from worker.providers import Cause, ProviderError, Reply
from worker.providers.causes import classify
from worker.providers.gateway import GivenUp
from worker.runtime import retries
from worker.runtime.policy import EVALUATION, LIBRARY
from worker.spending import accounts
from worker.spending.store import StoreError

pytestmark = pytest.mark.usefixtures("clock")


def hourly(cost, **keys):
    return {"hourly": {"cost": cost, "per": "hour", **keys}}


def done(tasks):
    return [task.result() for task in tasks if task.done()]


async def test_workers_together_spend_all_that_fits_and_the_rest_runs_in_the_next_period(
    workers, clock
):
    crew = [await workers.start(budgets=hourly(50)) for _ in range(3)]
    tasks = [worker.submit(str(n)) for n in range(20) for worker in crew]
    # The last call needs room for its worst case of 10.
    await eventually(lambda: len(done(tasks)) >= 41)
    await eventually(lambda: sum(worker.waiting("budget") for worker in crew) == 19)
    assert max([await worker.spent() for worker in crew]) == 41
    assert sum(len(worker.model.calls) for worker in crew) == 41
    clock(3600)
    assert all(result.success for result in await asyncio.gather(*tasks))


async def test_what_was_spent_outlasts_a_restart_and_a_change_of_the_amount(workers):
    first = await workers.start(budgets=hourly(50))
    await asyncio.gather(*(first.submit() for _ in range(3)))
    await first.stop()
    second = await workers.start(budgets=hourly(12, when_spent="fail"))
    failed = await second.submit()
    assert (failed.outcome, failed.usage.model_calls) == ("over_budget", 0)
    assert "'hourly' of 12 per hour has no room for a call that could cost 10" in (
        failed.failure.summary
    )


async def test_each_tenant_has_its_own_and_fails_only_once_it_has_really_spent_it(workers):
    worker = await workers.start(budgets=hourly(15, each="tenant"))
    names = ["a", "b/\0é", None]
    tasks = [(name, worker.submit(tenant=name)) for name in names for _ in range(8)]
    outcomes = [(name, (await task).outcome) for name, task in tasks]
    for name in names:
        assert outcomes.count((name, "success")) == 6
        assert outcomes.count((name, "over_budget")) == 2


async def test_a_call_that_one_budget_refuses_takes_nothing_from_another(workers):
    budgets = hourly(100) | {"tenants": {"cost": 10, "per": "day", "each": "tenant"}}
    worker = await workers.start(budgets=budgets)
    outcomes = [(await worker.submit(tenant="a")).outcome for _ in range(2)]
    assert (outcomes, await worker.spent()) == (["success", "over_budget"], 1)


async def test_a_budget_leaves_other_intents_alone(workers):
    worker = await workers.start(budgets=hourly(1, intents="Mail.*"))
    assert ((await worker.submit()).success, await worker.spent()) == (True, 0)


@pytest.mark.parametrize(
    ("step", "spent"),
    [
        (hang, 10),
        (Reply("yes"), 10),
        (Reply("yes", "stop", 0, 0), 10),
        (ProviderError(Cause.SERVER_ERROR, "the connection broke"), 10),
        (classify(504, {}, ""), 10),
        (classify(500, {}, ""), 0),
        (classify(400, {}, ""), 0),
        (ProviderError(Cause.NO_CONNECTION), 0),
    ],
)
async def test_a_call_of_unknown_cost_counts_at_its_worst_case(workers, leap, step, spent):
    intent = {"limits": {"model_calls": 1, "timeout": "10s"}}
    worker = await workers.start([step], intent, budgets=hourly(50))
    task = worker.submit(policy=LIBRARY)
    await eventually(lambda: worker.model.calls)
    leap(11 * (step is hang))
    await eventually(task.done)
    assert await worker.spent() == spent


async def test_a_call_that_is_lost_in_a_crash_stays_spent(workers, clock):
    first = await workers.start([hang], budgets=hourly(15, when_spent="fail"))
    first.submit()
    await eventually(lambda: first.model.calls)
    await first.crash()
    second = await workers.start(budgets=hourly(15, when_spent="fail"))
    task = second.submit()
    await eventually(lambda: second.waiting("budget"))  # it may only be slow
    clock(310)
    assert ((await task).outcome, await second.spent()) == ("over_budget", 10)


async def test_a_call_is_settled_in_the_period_of_its_reservation(workers, clock):
    def late(_):
        clock(3600)
        return paid()

    worker = await workers.start([late], budgets=hourly(50))
    await worker.submit()
    assert await worker.spent() == 0
    clock(-3600)
    assert await worker.spent() == 1


async def test_nobody_who_waits_for_an_answer_waits_for_the_next_period(workers):
    worker = await workers.start(budgets=hourly(10))
    await worker.submit()
    assert (await worker.submit(policy=LIBRARY)).outcome == "over_budget"
    stopped = await worker.submit(policy=EVALUATION)
    assert stopped.issues[-1].code == retries.OUTAGE


async def test_a_request_that_waits_keeps_its_deadline_and_is_given_up_at_a_stop(workers, clock):
    worker = await workers.start(budgets=hourly(5))
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 2))
    clock(0.9)
    patient, expiring = worker.submit(), worker.submit(deadline=soon)
    assert (await expiring).outcome == "expired"
    await eventually(lambda: worker.waiting("budget"))
    worker.engine.gateway.drain()
    with pytest.raises(GivenUp):
        await patient


async def test_a_request_that_shares_a_waiting_run_outlasts_its_founders_deadline(workers, clock):
    def say(call):
        is_first = len(worker.model.calls) == 1
        return ProviderError(Cause.RATE_LIMIT, retry_after=0.1) if is_first else paid()

    worker = await workers.start([say], memory={}, budgets=hourly(10))
    soon = datetime.datetime.fromtimestamp(time.time() + 1, datetime.UTC).isoformat()
    founder = worker.submit("same", deadline=soon)
    await eventually(lambda: worker.model.calls)
    await worker.submit("other")
    await eventually(lambda: worker.waiting("budget") or founder.done())
    second = worker.submit("same")
    await founder
    clock(3600)
    assert (await second).success


async def test_an_input_too_large_for_any_period_fails_and_holds_up_nothing(workers):
    dear = {"kind": "scripted", "model": "m", "prices": {"m": {"input": 1000, "output": 0}}}
    worker = await workers.start(providers={"default": dear}, budgets=hourly(5))
    failed = await worker.submit("x" * 6000)
    assert "more than the whole budget" in failed.failure.summary
    assert (await worker.submit()).success


async def test_with_the_store_away_calls_wait_and_use_none_of_their_time(workers, backend):
    intent = {"limits": {"timeout": "10s"}}
    worker = await workers.start(intent=intent, budgets=hourly(50))
    await worker.submit()
    await worker.spent()
    worker.engine.office.store.settings.timeout = 0.05
    with backend.frozen():
        tasks = [worker.submit() for _ in range(3)]
        await eventually(lambda: worker.waiting("budget") == 3)
        assert len(worker.model.calls) == 1
        worker.engine.office.store.settings.timeout = 20
    assert all(result.success for result in await asyncio.gather(*tasks))
    assert await worker.spent() == 4


async def test_a_posting_whose_answer_is_lost_counts_once(workers):
    worker = await workers.start(budgets=hourly(50))
    await worker.spent()
    store, lost = worker.engine.office.store, set()
    post = store.post

    async def lose_each_first_answer(posting):
        posted = await post(posting)
        kind = "reserve" if posting.reserve else "settle" if posting.settle else None
        if kind and (kind, len(worker.model.calls)) not in lost:
            lost.add((kind, len(worker.model.calls)))
            raise StoreError("lost")
        return posted

    store.post = lose_each_first_answer
    for _ in range(3):
        assert (await worker.submit()).success
    assert (await worker.spent(), len(lost) >= 6) == (3, True)


@pytest.mark.parametrize("loss", ["vanishes", "goes back"])
async def test_a_ledger_that_loses_what_was_spent_is_mended_by_the_workers_that_saw_it(
    workers, backend, clock, caplog, loss
):
    worker = await workers.start(budgets=hourly(15, when_spent="fail"))
    await worker.submit()
    await worker.spent()
    before = backend.everything()
    for _ in range(3):
        await worker.submit()
    await worker.spent()
    backend.vanish() if loss == "vanishes" else backend.go_back_to(before)
    assert await worker.spent() == 4
    assert "ledger_lost" in caplog.messages
    newcomer = await workers.start(budgets=hourly(15, when_spent="fail"))
    clock(5)
    outcomes = [(await newcomer.submit()).outcome for _ in range(3)]
    assert outcomes == ["success", "success", "over_budget"]


async def test_after_a_loss_no_tenant_passes_its_budget_or_is_failed_for_anothers(
    workers, backend, clock
):
    worker = await workers.start(budgets=hourly(12, each="tenant"))
    for _ in range(3):
        await worker.submit(tenant="a")
    await worker.spent()
    backend.vanish()
    await worker.spent()
    clock(5)
    task = worker.submit(tenant="b")
    await eventually(lambda: worker.waiting("budget"))
    clock(3600)
    assert (await task).success


async def test_tenants_that_have_come_and_gone_take_no_memory(workers, monkeypatch):
    monkeypatch.setattr(accounts, "_MOST_REMEMBERED", 5)
    worker = await workers.start(budgets=hourly(10, each="tenant"))
    for expected in ("success", "over_budget"):
        results = await asyncio.gather(*(worker.submit(tenant=str(n)) for n in range(100)))
        assert {result.outcome for result in results} == {expected}
    await worker.spent()
    gc.collect()
    assert len(worker.engine.office.ledger.known._in_use) <= 6
