import asyncio

from worker import InMemoryCatalog, Runtime
from worker.testing import ScriptedProvider


def new_runtime(backend):
    rate = {"requests_per_minute": 6000, "shared": True}
    settings = {
        "providers": {"default": {"model": "m", "rate": rate}},
        "store": backend.settings,
        "data_dir": str(backend.folder),
    }
    catalog = InMemoryCatalog([{"name": "T", "instruction": "Say."}])
    return Runtime(settings, catalog=catalog, providers={"default": ScriptedProvider(["Four."])})


async def has_share(runtime, per_second):
    async with asyncio.timeout(30):
        while runtime.engine.gateway.upstreams["default"].requests.per_second != per_second:
            await asyncio.sleep(0.01)


async def test_runtimes_on_one_store_split_a_rate_and_one_that_ends_hands_back_its_share(
    backend, monkeypatch
):
    monkeypatch.setattr("worker.spending.rates._EVERY", 0.02)
    monkeypatch.setattr("worker.spending.rates.NOTE_SECONDS", 300)
    async with new_runtime(backend) as first:
        async with new_runtime(backend) as second:
            await has_share(first, 50)
            await has_share(second, 50)
        await has_share(first, 100)
        with backend.frozen():
            assert (await first.run("T", "x")).success
