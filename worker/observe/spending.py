"""The metrics of budgets, the store and batch jobs. Each exists only where its feature is on."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from worker.records.routes import RouteSettings
from worker.runtime.engine import Engine
from worker.spending.accounts import UNITS
from worker.spending.ledger import Ledger
from worker.spending.store import Store, StoreError

_OF_BUDGETS = {
    "spent": "In this period, by all replicas, with what is reserved and what was lost.",
    "left": "What this period still allows.",
    "reserved": "The worst cases of calls that are open.",
    "lost": "Spent in this period, and then forgotten by the store.",
}
_WAIT_FOR_STORE = 0.25  # seconds of a scrape. A later answer shows in the next one


class SpendingMetrics:
    def __init__(self, engine: Engine, routes: Mapping[str, RouteSettings]) -> None:
        self._engine = engine
        self._routes = routes
        self._probe: asyncio.Task[None] | None = None
        self._has_answered = False

    def close(self) -> None:
        if self._probe:
            self._probe.cancel()

    async def read(self) -> list[Metric]:
        office = self._engine.office
        if not office.store:
            return []
        if not office.ledger:  # which asks every second
            await self._ask(office.store)
        families = list(self._of_store(office.store, office.ledger))
        families += _of_budgets(office.ledger) if office.ledger else ()
        families += self._of_jobs() if office.desks else ()
        return families

    async def _ask(self, store: Store) -> None:
        """Else an idle worker would report for ever how its last use of the store went."""

        async def probe() -> None:
            with contextlib.suppress(StoreError):
                await store.meet("probe", "metrics", b"", 1)  # a store may read and yet not write
                self._has_answered = True

        if not self._probe or self._probe.done():
            self._probe = asyncio.create_task(probe(), name="the store's probe")
        await asyncio.wait([self._probe], timeout=_WAIT_FOR_STORE)

    def _of_store(self, store: Store, ledger: Ledger | None) -> Iterator[Metric]:
        if store.trouble or self._has_answered or (ledger and ledger.known.heads):
            yield GaugeMetricFamily("intent_store_up", "0 while it is away.", not store.trouble)

    def _of_jobs(self) -> Iterator[Metric]:
        about = "Batch jobs for which requests wait."
        followed = GaugeMetricFamily("intent_batch_jobs_followed", about, labels=["provider"])
        about = "Batch jobs, by what became of them."
        jobs = CounterMetricFamily("intent_batch_jobs", about, labels=["provider", "outcome"])
        for provider, desk in self._engine.office.desks.items():
            followed.add_metric([provider], len(desk.watches))
            for outcome, count in desk.outcomes.items():
                jobs.add_metric([provider, outcome], count)
        about = "1 while an intent of the route waits for batch jobs."
        routes = GaugeMetricFamily("intent_waits_for_jobs", about, labels=["route"])
        batched = {name for name, _, reason in self._engine.waiting.counts if reason == "batch"}
        waiting = {route for intent in batched for route in _routes_of(intent, self._routes)}
        for route in self._routes:
            routes.add_metric([route], route in waiting)
        yield from (followed, jobs, routes)


def _routes_of(intent: str, routes: Mapping[str, RouteSettings]) -> Iterable[str]:
    """Those that name it, so that a route for all intents keeps its alert. Else all that may."""
    able = {name: route for name, route in routes.items() if route.runs(intent)}
    return [
        name for name, route in able.items() if route.intent or "*" not in route.intents
    ] or able


def _of_budgets(ledger: Ledger) -> Iterable[Metric]:
    families = {
        name: GaugeMetricFamily(f"intent_budget_{name}", about, labels=["budget"])
        for name, about in _OF_BUDGETS.items()
    }
    for account in ledger.overall:
        if not (head := ledger.known.heads.get(account.book)):
            continue  # not read yet, which is not the same as nothing spent
        budget, spent = account.budget, head.total + head.lost
        amounts = {"spent": spent, "lost": head.lost}
        if not budget.settings.each:  # a worker knows no sum of these over tenants
            amounts["left"] = max(budget.limit - spent, 0)
            amounts["reserved"] = account.balance.open_at(time.time())
        for name, amount in amounts.items():
            families[name].add_metric([budget.name], amount / UNITS)
    return families.values()
