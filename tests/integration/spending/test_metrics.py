import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.batches import OpenAIBatches
from tests.integration.spending.workers import eventually, hang, paid
from worker.observe.metrics import Metrics
from worker.records.routes import RouteSettings
from worker.spending import ledger
from worker.spending.jobs import collecting

BUDGETS = {
    "all": {"cost": 100, "per": "hour"},
    "tenants": {"cost": 11, "per": "hour", "each": "tenant"},
}
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def _quick(monkeypatch, clock):
    monkeypatch.setattr(ledger, "_BEAT", 0.02)
    monkeypatch.setattr(collecting, "FIRST_LOOK", 0.02)


class Scraper:
    def __init__(self, workers, worker, **routes):
        self.metrics = Metrics(worker.engine, {n: RouteSettings(**r) for n, r in routes.items()})
        workers.callback(self.metrics.close)

    async def __call__(self, name):
        """By their labels, without those of the version."""
        families = text_string_to_metric_families((await self.metrics.exposition()).decode())
        return {
            " ".join(v for k, v in s.labels.items() if k not in ("intent", "version")): s.value
            for family in families
            for s in family.samples
            if s.name == f"intent_{name}"
        }

    async def reaches(self, name, expected):
        async with asyncio.timeout(30):
            while await self(name) != expected:
                await asyncio.sleep(0.01)


@on_sqlite
async def test_a_replica_reports_what_all_have_spent_and_reserved_and_names_no_tenant(workers):
    busy = await workers.start([paid(), paid(), hang], budgets=BUDGETS)
    scrape = Scraper(workers, await workers.start(budgets=BUDGETS))
    for tenant in ("acme", "globex"):
        await busy.submit(tenant=tenant)
    busy.submit(tenant="acme")
    await scrape.reaches("budget_spent", {"all": 12, "tenants": 12})
    assert await scrape("budget_left") == {"all": 88}
    assert await scrape("budget_reserved") == {"all": 10}
    assert await scrape("budget_lost") == {"all": 0, "tenants": 0}
    assert b"acme" not in await scrape.metrics.exposition()
    assert (await scrape("issues_total"))["budget guardrail"] == 0
    assert (await scrape("requests_total"))["over_budget"] == 0
    assert (await scrape("waiting")).keys() & {"budget", "batch"} == {"budget"}


@on_sqlite
async def test_what_the_store_lost_still_shows_as_spent(workers, backend):
    worker = await workers.start(budgets=BUDGETS)
    scrape = Scraper(workers, worker)
    await worker.submit()
    await scrape.reaches("budget_spent", {"all": 1, "tenants": 1})
    backend.vanish()
    await scrape.reaches("budget_lost", {"all": 1, "tenants": 1})
    assert await scrape("budget_spent") == {"all": 1, "tenants": 1}
    assert await scrape("budget_left") == {"all": 99}


async def test_a_period_that_was_not_read_is_not_shown_as_unspent(workers, backend, clock):
    worker = await workers.start(budgets=BUDGETS, timeout=0.2)
    scrape = Scraper(workers, worker)
    await scrape.reaches("budget_left", {"all": 100})
    with backend.frozen():
        await scrape.reaches("store_up", {"": 0})
        assert await scrape("budget_left") == {"all": 100}
        clock(3600)
        await scrape.reaches("budget_spent", {})
        assert await scrape("budget_left") == {}
    await scrape.reaches("budget_spent", {"all": 0, "tenants": 0})
    await scrape.reaches("store_up", {"": 1})


async def test_an_idle_worker_without_budgets_sees_the_store_go_and_return(workers, backend):
    scrape = Scraper(workers, await workers.start(journal=True, timeout=0.2))
    await scrape.reaches("store_up", {"": 1})
    with backend.frozen():
        await scrape.reaches("store_up", {"": 0})
    await scrape.reaches("store_up", {"": 1})
    assert b"intent_budget" not in await scrape.metrics.exposition()


@on_sqlite
async def test_a_replay_is_counted_and_is_no_call(workers):
    await (await workers.start(journal=True)).submit(record="r")
    scrape = Scraper(workers, second := await workers.start(journal=True))
    assert await scrape("replayed_calls_total") == {"": 0}
    await second.submit(record="r")
    assert await scrape("replayed_calls_total") == {"": 1}
    assert not any((await scrape("model_calls_total") | await scrape("cost_total")).values())


@on_sqlite
async def test_jobs_are_counted_and_only_their_own_route_is_said_to_wait_for_them(workers):
    with OpenAIBatches(seconds=None, key=None) as vendor:
        worker = await workers.start(provider=vendor.settings(gather="10ms"))
        scrape = Scraper(workers, worker, night={"intents": "t"}, rest={})
        unnamed = Scraper(workers, worker, other={"intents": "U"}, rest={})
        result = worker.submit(record="r")
        await eventually(vendor.running)
        assert await scrape("batch_jobs_followed") == {"default": 1}
        assert await scrape("waits_for_jobs") == {"night": 1, "rest": 0}
        assert await unnamed("waits_for_jobs") == {"other": 0, "rest": 1}
        vendor.seconds = 0
        await asyncio.to_thread(vendor.end, failure=("server_error", "It broke."))
        assert (await result).success
    assert await scrape("batch_jobs_total") == {
        "created default": 2,
        "refused default": 0,
        "collected default": 1,
        "failed default": 1,
    }
    assert await scrape("batch_jobs_followed") == {"default": 0}
    assert await scrape("waits_for_jobs") == {"night": 0, "rest": 0}
