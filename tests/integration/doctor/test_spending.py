"""What `doctor` says of the store, budgets and batch APIs."""

from contextlib import aclosing

import pytest

from tests.harness.batches import STAND_INS
from tests.harness.redis import RedisServer
from tests.harness.vendors import KEY
from worker import InMemoryCatalog
from worker.app.project import Project
from worker.doctor import examination

PRICES = {"m": {"input": 0, "output": 100_000}}  # the worst case of a call is 10
SCRIPTED = {"kind": "scripted", "model": "m", "options": {"replies": ["OK"]}, "prices": PRICES}
BUDGETS = {"daily": {"cost": 10, "per": "day"}}


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    async def nothing(_):
        for finding in ():
            yield finding

    monkeypatch.setattr(examination, "try_kafka", nothing)
    monkeypatch.setenv("STAND_IN_KEY", KEY)

    async def run(provider=SCRIPTED, **settings):
        """What it says of each subject."""
        base = {"data_dir": str(tmp_path / "data"), "limits": {"output_tokens": 100}}
        catalog = InMemoryCatalog([{"name": "Mail.Sort", "instruction": "Say."}])
        project = Project(base | {"providers": {"default": provider}} | settings, catalog=catalog)
        async with aclosing(examination.examine(project, (), lambda _: None)) as findings:
            return {f.subject: f"{f.status}: {f.message} {f.cure}" async for f in findings}

    return run


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path, "--save", "") as server:
        yield server


async def test_a_store_is_tried_only_if_it_is_used(doctor, tmp_path):
    assert "store" not in await doctor()
    assert not (tmp_path / "data" / "store.sqlite").exists()
    assert (await doctor(journal=True))["store"].startswith("ok: SQLite")


async def test_a_store_that_cannot_be_reached_fails(doctor, tmp_path, dead_address):
    (tmp_path / "data" / "store.sqlite").mkdir(parents=True)
    away = {"kind": "redis", "url": f"redis://{dead_address}", "timeout": 0.2}
    for store, cure in (
        ({}, "Check that data_dir"),
        (away, "Check store.url"),
        (away | {"password_env": "NO_SUCH_PASSWORD"}, "NO_SUCH_PASSWORD"),
    ):
        said = (await doctor(store=store, journal=True))["store"]
        assert (said[:4], cure in said) == ("fail", True)


async def test_redis_must_persist_for_budgets_and_should_for_the_journal(doctor, redis):
    said = (await doctor(store=redis.settings, budgets=BUDGETS))["store"]
    assert (said[:4], "appendonly yes" in said) == ("fail", True)
    assert (await doctor(store=redis.settings, journal=True))["store"].startswith("warn")
    redis.client.config_set("appendonly", "yes")
    assert (await doctor(store=redis.settings, budgets=BUDGETS))["store"].startswith("ok")


@pytest.mark.parametrize(
    ("denied", "status"), [("info", "warn"), ("evalsha", "fail"), ("hset", "fail")]
)
async def test_redis_must_allow_scripts_that_write_and_may_hide_its_settings(
    doctor, redis, denied, status
):
    redis.client.config_set("appendonly", "yes")
    redis.client.execute_command("ACL", "SETUSER", "default", f"-{denied}")
    assert (await doctor(store=redis.settings, budgets=BUDGETS))["store"].startswith(status)


async def test_a_budget_must_fit_a_call_and_its_globs_should_match(doctor):
    budgets = BUDGETS | {
        "small": {"cost": 9, "per": "day", "each": "tenant"},
        "misspelt": {"cost": 10, "per": "day", "intents": ["mail.*", "Odrers.*"]},
        "elsewhere": {"cost": 1, "per": "day", "intents": "Other"},
    }
    said = await doctor(budgets=budgets)
    assert said["budget daily"].startswith("ok: It covers 1 intent.")
    assert said["budget small"].startswith(
        "fail: A call of Mail.Sort@1 on default/m could cost 10,"
    )
    assert said["budget misspelt"].startswith("warn: No intent matches 'Odrers.*'.")
    assert said["budget elsewhere"].startswith("warn")


@pytest.mark.parametrize("api", STAND_INS)
async def test_a_batch_api_is_tried_by_listing_and_its_calls_reserve_half(doctor, api):
    with STAND_INS[api]() as server:
        provider = server.settings() | {"prices": PRICES}
        said = await doctor(provider, budgets={"half": {"cost": 5, "per": "day"}})
        assert (said["batch API of default"][:2], said["budget half"][:2]) == ("ok", "ok")
        refusal = lambda: server.error(403, "This key may not use batches.")  # noqa: E731
        server.trouble = lambda request: refusal() if "batches" in request.path else None
        said = await doctor(provider)
    assert said["batch API of default"].startswith("fail: Listing jobs failed")
    assert "that it may use batches" in said["batch API of default"]
    assert said["model default/m"].startswith("ok")
    assert [method for method, path in server.requests if "batches" in path] == ["GET", "GET"]
