"""The command `spend`."""

import asyncio
import json
import time
from pathlib import Path

import pytest

from tests.unit.cli.conftest import cli  # noqa: F401
from worker.spending.accounts import UNITS, Accounts, Budget
from worker.spending.settings import BudgetSettings, StoreSettings
from worker.spending.store import open_store
from worker.spending.store.postings import Book, Head, Posting, Reserve

BUDGETS = {
    "all": {"cost": 5000, "per": "hour"},
    "tenants": {"cost": 20, "per": "hour", "each": "tenant"},
}
on_sqlite = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)


@pytest.fixture
def spend(cli, backend, clock):  # noqa: F811
    def run(*arguments, **changes):
        keyless = {"vendor": "openai", "model": "m", "api_key_env": "NO_SUCH_KEY"}
        settings = {"store": backend.settings, "data_dir": str(backend.folder), "budgets": BUDGETS}
        Path("w.yaml").write_text(
            json.dumps(settings | {"providers": {"default": keyless}} | changes)
        )
        return cli("spend", "-c", "w.yaml", *arguments)

    return run


def record(backend, costs, open_for=0, seen=None):
    """Into both budgets. `seen` is a head that the store should have had."""
    now, budgets = int(time.time()), [Budget(n, BudgetSettings(**b)) for n, b in BUDGETS.items()]
    known, reserve = Accounts(), []
    for tenant, cost in costs.items():
        accounts = [(n, known.of(b, tenant, now).name, b.limit) for n, b in enumerate(budgets)]
        reserve.append(Reserve(round(cost * UNITS), now + open_for, accounts))
    books = [Book(known.of(b, None, now).book, now + 9000, seen or Head()) for b in budgets]

    async def post():
        store = open_store(StoreSettings(**backend.settings, timeout=20), backend.folder)
        try:
            await store.post(Posting(str(time.time_ns()), 1, now, books, reserve=reserve))
        finally:
            await store.close()

    asyncio.run(post())


def test_json_has_every_tenant_largest_first_and_the_store_stays_as_it_was(spend, backend):
    small = {f"t{n}": (n + 1) / 10_000 for n in range(5500)}
    record(backend, small | {"a/b %20é": 7, None: 3})
    record(backend, {"open": 10}, open_for=600)
    before = sorted(backend.everything())
    overall, each = json.loads(spend("--json").out)
    total = pytest.approx(sum(small.values()) + 20)
    assert (overall["spent"], overall["reserved"], overall["tenants"]) == (total, 10, [])
    assert overall["left"] == pytest.approx(5000 - overall["spent"])
    assert (each["spent"], each["left"], each["reserved"]) == (total, None, 10)
    assert each["period"] == time.strftime("%Y-%m-%dT%H", time.gmtime(time.time()))
    assert each["tenants"][0] == {"tenant": "open", "spent": 10, "left": 10}
    names = [one["tenant"] for one in each["tenants"]]
    assert names == ["open", "a/b %20é", None, *reversed(small)]
    assert sorted(backend.everything()) == before


@on_sqlite
def test_a_terminal_shows_the_largest_and_their_names_stay_text(spend, backend):
    odd = {"\x1b[2J[red]x\n  1.00  1.00  acme": 9, "(no tenant)": 8, None: 7, "[b]é": 0.00012}
    record(backend, odd | {f"t{n}": 0.00001 for n in range(30)})
    ran = spend()
    assert (ran.code, ran.err) == (0, "")
    lines = ran.out.splitlines()
    assert lines[0].startswith("all: 5,000.00 per hour, ")
    assert lines[1] == "  24.00 spent, 4,976.00 left"
    assert lines[3:9] == [
        "  24.00 spent by 34 tenants",
        "    Spent     Left  Tenant",
        r"     9.00    11.00  '\x1b[2J[red]x\n  1.00  1.00  acme'",
        "     8.00    12.00  '(no tenant)'",
        "     7.00    13.00  (no tenant)",
        "  0.00012    20.00  [b]é",
    ]
    assert lines[25:] == ["  and 14 more, which --json lists"]


def test_what_was_lost_shows_though_no_account_is_left(spend, backend):
    record(backend, {}, seen=Head("earlier", 5, 15 * UNITS))
    overall, each = json.loads(spend("--json").out)
    assert (overall["spent"], overall["lost"], overall["left"], each["lost"]) == (15, 15, 4985, 15)
    assert "15.00 of what is spent was lost by the store, and counts against" in spend().out


@on_sqlite
def test_it_makes_no_store_and_says_when_there_is_nothing_to_show(spend, backend):
    ran = spend("--json")
    assert (ran.code, [one["spent"] for one in json.loads(ran.out)]) == (0, [0, 0])
    assert f"There is no {backend.file}" in ran.err
    ran = spend("--json", budgets={})
    assert (ran.code, json.loads(ran.out), "no `budgets`" in ran.err) == (0, [], True)
    assert not backend.file.exists()


@on_sqlite
def test_a_store_that_is_away_or_damaged_gives_no_amounts(spend, backend, dead_address):
    backend.file.write_text("not a database" * 100)
    for store in (backend.settings, {"kind": "redis", "url": f"redis://{dead_address}"}):
        ran = spend("--json", store=store | {"timeout": 0.2})
        assert (ran.code, ran.out) == (2, "")
        assert "The store is away: " in ran.err


@pytest.mark.parametrize("backend", ["redis"], indirect=True)
def test_a_missing_password_is_named(spend, backend):
    ran = spend(store={"kind": "redis", "url": backend.settings["url"]})
    assert (ran.code, "Redis wants a password" in ran.err) == (2, True)


def test_it_opens_no_book(spend, backend):
    record(backend, {})
    before = sorted(backend.everything())
    ran = spend(budgets={"new": {"cost": 1, "per": "day"}})
    assert ("0.00 spent, 1.00 left" in ran.out, sorted(backend.everything())) == (True, before)
