import asyncio

from tests.harness.learning import School, tickets
from tests.integration.spending.workers import Worker


async def test_an_embedding_that_a_time_limit_cuts_off_counts_at_its_worst_case(tmp_path, leap):
    school = School(tmp_path)
    await school.learn(list(tickets(30)), nearest=2)
    prices = {"m": {"input": 0, "output": 0}, "e": {"input": 1e6, "output": 0}}
    school.settings |= {
        "providers": {"default": {"model": "m", "prices": prices}},
        "budgets": {"monthly": {"cost": 100, "per": "month"}},
        "store": {"timeout": 20},
        "data_dir": str(tmp_path),
    }
    async with school.runtime() as runtime:
        worker = Worker(runtime, school.model)
        await runtime.run("T", "fee")
        assert await worker.spent() == 5
        school.model.embed = lambda *_: leap(11) or asyncio.Event().wait()
        assert (await runtime.run("T", "fee", limits={"timeout": "10s"})).outcome == "timeout"
        assert await worker.spent() == 5 + len('["fee"]')
