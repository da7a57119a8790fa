"""`spend`: what each budget, and each tenant, has spent in this period."""

import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from worker.app.settings import Settings, load_settings
from worker.cli.arguments import run_async
from worker.cli.options import ConfigPath
from worker.cli.terminal import show, tell
from worker.errors import WorkerError, file_errors
from worker.formats import strictjson
from worker.formats.words import counted
from worker.observe import logs
from worker.observe.settings import LogSettings
from worker.spending.accounts import Budget
from worker.spending.store import StoreError, open_store

if TYPE_CHECKING:
    from worker.observe.statement import Statement

_MOST_SHOWN = 20


def command(
    config: ConfigPath = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every tenant.")] = False,
) -> None:
    """Show what each budget has spent and has left, and which tenants have spent most."""
    from worker.observe.statement import Statement  # no other command needs SQLite for itself

    settings, now = load_settings(config), time.time()
    logs.configure(LogSettings(level="error"))
    with ExitStack() as stack:
        budgets = [Budget(name, one) for name, one in settings.budgets.items()]
        statements = [stack.enter_context(Statement(budget, now)) for budget in budgets]
        if statements:
            run_async(_read(statements, settings))
        else:
            tell(
                "The configuration has no `budgets`, and without one the store counts no spending."
            )
        if as_json:
            _print_json(statements)
        else:
            for statement in statements:
                _show(statement)


async def _read(statements: Sequence["Statement"], settings: Settings) -> None:
    from worker.spending.store.on_sqlite import SqliteStore

    store = open_store(settings.store, settings.data_dir)
    try:
        if isinstance(store, SqliteStore) and _is_missing(store.path):  # reading would make it
            tell(f"There is no {store.path}, so no worker has spent anything from here.")
            return
        for statement in statements:
            await statement.read(store)
    except StoreError as error:
        raise WorkerError(f"{error} What was spent is unknown. Check `store`.") from None
    finally:
        await store.close()


def _is_missing(path: Path) -> bool:
    with file_errors("read", path):
        try:
            path.stat()
        except FileNotFoundError:
            return True
    return False


def _print_json(statements: Sequence["Statement"]) -> None:
    """One list, written as it is read: a line for each budget and each tenant."""
    write = sys.stdout.buffer.write
    write(b"[")
    for place, statement in enumerate(statements):
        summary = statement.summary
        write(b"," * bool(place) + b"\n" + strictjson.encode(summary)[:-1] + b',"tenants":[')
        for rank, tenant in enumerate(statement.tenants() if summary.each else ()):
            write(b"," * bool(rank) + b"\n  " + strictjson.encode(tenant))
        write(b"]}")
    write(b"\n]\n")
    sys.stdout.buffer.flush()


def _show(statement: "Statement") -> None:
    one = statement.summary
    size = f"{_money(one.cost)} per {one.per}{' for each tenant' * bool(one.each)}"
    show(f"{one.budget}: {size}, {one.period}, until {one.ends_at:%Y-%m-%d %H:%M} UTC", "bold")
    spent = f"  {_money(one.spent)} spent"
    if one.left is None:
        show(f"{spent} by {counted(statement.tenant_count, 'tenant')}")
    else:
        show(f"{spent}, {_money(one.left)} left")
    if one.reserved:
        show(f"  {_money(one.reserved)} of what is spent is reserved for open calls")
    if one.lost:
        whose = ", and counts against every tenant" * bool(one.each)
        show(f"  {_money(one.lost)} of what is spent was lost by the store{whose}", "yellow")
    if one.each and statement.tenant_count:
        _show_tenants(statement)


def _show_tenants(statement: "Statement") -> None:
    rows = [("Spent", "Left", "Tenant")]
    for one in islice(statement.tenants(), _MOST_SHOWN):
        rows.append((_money(one.spent), _money(one.left), _name(one.tenant)))
    width = max(len(amount) for row in rows for amount in row[:2])
    for spent, left, name in rows:
        show(f"  {spent:>{width}}  {left:>{width}}  {name}")
    if (more := statement.tenant_count - _MOST_SHOWN) > 0:
        show(f"  and {more:,} more, which --json lists", "dim")


def _name(tenant: str | None) -> str:
    """A sender chooses it, so it must not pass for another row or another tenant."""
    if tenant is None:
        return "(no tenant)"
    is_clear = tenant.isprintable() and tenant == tenant.strip() and tenant[0] not in "('\""
    return tenant if is_clear else repr(tenant)


def _money(amount: float) -> str:
    """One call can cost far less than a cent, and must not show as nothing."""
    if 0 < amount < 0.1:
        return f"{float(f'{amount:.2g}'):.9f}".rstrip("0")
    return f"{amount:,.2f}"
