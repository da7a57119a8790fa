"""All that a worker keeps in the store, opened and closed together."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from worker.providers.upstream import Upstream
from worker.spending.jobs.desk import Desk
from worker.spending.jobs.reports import Reports
from worker.spending.journal import Journal
from worker.spending.ledger import Ledger
from worker.spending.rates import sharing_rates
from worker.spending.settings import BudgetSettings
from worker.spending.store import Store


@dataclass(frozen=True)
class Office:
    store: Store | None = None
    ledger: Ledger | None = None
    journal: Journal | None = None
    desks: Mapping[str, Desk] = field(default_factory=dict)  # by provider


@asynccontextmanager
async def open_office(
    store: Store,
    budgets: Mapping[str, BudgetSettings],
    has_journal: bool,
    upstreams: Mapping[str, Upstream],
    is_silent: bool,
) -> AsyncIterator[Office]:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        await enter(sharing_rates(upstreams.values(), store))
        ledger = await enter(Ledger(budgets, store)) if budgets else None
        desks = {
            name: await enter(
                Desk(Reports(name, is_silent), batches, settings.gather, store, ledger)
            )
            for name, upstream in upstreams.items()
            if (settings := upstream.settings.batch) and (batches := upstream.provider.batches)
        }
        journal = await enter(Journal(store, has_journal)) if has_journal or desks else None
        yield Office(store, ledger, journal, desks)
