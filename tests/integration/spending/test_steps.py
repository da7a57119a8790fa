"""Steps with budgets, the journal and batch jobs."""

import asyncio

import pytest

from tests.integration.spending.test_jobs import BUDGET, end
from tests.integration.spending.workers import eventually

pytestmark = pytest.mark.parametrize(
    ("backend", "api"), [("sqlite", "anthropic")], indirect=["backend"]
)
EACH = {"id": "a", "intent": "T", "each": "input"}


def ask(worker, items, *steps):
    worker.runtime.catalog.replace({"name": "P", "steps": list(steps)})
    return worker.submit("r", record="r", intent="P", input=items)


@pytest.mark.parametrize("covers", [["P"], ["T"], ["P", "T"]])
async def test_a_budget_counts_each_call_once(workers, api, covers):
    budgets = {"b": {"cost": 1000, "per": "month", "intents": covers}}
    worker = await workers.start(budgets=budgets, journal=True)
    result = await ask(worker, list("abca"), EACH)
    assert await worker.spent() == result.usage.cost == 4


async def test_equal_items_whose_jobs_end_out_of_order_are_paid_once_over_a_crash(
    start, server, monkeypatch
):
    monkeypatch.setattr("worker.spending.jobs.desk._MOST_BYTES", 1900)
    items = ["a" * 1000] * 2
    first = await start(budgets=BUDGET)
    ask(first, items, EACH)
    await eventually(lambda: len(server.jobs) == 2)
    await asyncio.to_thread(server.end, server.jobs[1])
    await eventually(lambda: first.engine.in_flight["T", "1"] == 1)
    await first.crash()
    second = await start(budgets=BUDGET)
    running = ask(second, items, EACH)
    await end(server)
    assert ((await running).value, len(server.jobs)) == (items, 2)
    assert await second.spent() == pytest.approx((await running).usage.cost)


async def test_all_items_go_into_one_job_and_none_again_once_one_has_failed(start, server):
    server.seconds = 0
    rules = [{"max_length": 0}, {"not_one_of": ["z"], "retry": False}]
    worker = await start(gather="500ms", intent={"rules": rules})
    result = await ask(worker, [*"abcdefghijklmnopqrs", "z"], EACH)
    assert (result.outcome, result.usage.model_calls) == ("rejected", 20)
    assert [len(job.items) for job in server.jobs] == [20]
