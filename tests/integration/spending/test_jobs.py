import asyncio

import pytest

from tests.harness.batches import STAND_INS
from tests.harness.vendors import KEY
from tests.integration.spending.workers import eventually
from worker.providers.gateway import GivenUp
from worker.runtime import batching
from worker.runtime.policy import LIBRARY
from worker.spending.jobs import collecting, submitting

BUDGET = {"monthly": {"cost": 1000, "per": "month"}}
SPARE = {"kind": "scripted", "model": "m", "options": {"replies": ["spare"]}}
pytestmark = pytest.mark.parametrize(
    ("backend", "api"), [("sqlite", "anthropic"), ("redis", "openai")], indirect=["backend"]
)


@pytest.fixture
def server(api, monkeypatch):
    monkeypatch.setenv("STAND_IN_KEY", KEY)
    monkeypatch.setattr(collecting, "FIRST_LOOK", 0.02)
    monkeypatch.setattr(submitting, "FIRST_RETRY", 0.02)
    monkeypatch.setattr(batching, "FIRST_PAUSE", 0.01)
    with STAND_INS[api](seconds=None) as server:
        yield server


@pytest.fixture
def start(workers, server):
    def start(gather="50ms", own=None, **settings):
        return workers.start(provider=server.settings(gather=gather) | (own or {}), **settings)

    return start


def submit(worker, texts):
    return asyncio.gather(*(worker.submit(text, record=text) for text in texts))


async def end(server, **fields):
    await eventually(server.running)
    await asyncio.to_thread(server.end, **fields)


def values(results):
    return "".join(result.value for result in results)


async def test_calls_share_a_job_and_cost_half_however_long_it_takes(start, server):
    own = {"request_timeout": "10ms", "max_concurrency": 1, "max_wait": "10ms"}
    worker = await start(own=own, intent={"limits": {"timeout": "10s"}}, budgets=BUDGET)
    results = submit(worker, "abc")
    await eventually(server.running)
    assert await worker.spent() == 3 * 5
    await end(server)
    assert (values(await results), len(server.jobs), server.total()) == ("abc", 1, 0)
    usage = (await results)[0].usage
    assert usage.cost == pytest.approx(usage.output_tokens * 0.1 / 2)
    assert await worker.spent() == pytest.approx(3 * usage.cost)


async def test_all_but_a_route_makes_ordinary_calls(start, server):
    worker = await start()
    assert (await worker.submit("a", LIBRARY)).value == "a"
    assert (server.jobs, server.total()) == ([], 1)


async def test_a_second_attempt_joins_a_later_job(start, server):
    server.seconds = 0
    server.respond = lambda text, body: "good" if "not accepted" in str(body) else "bad"
    code = {"v": lambda value: ["No."] * (value == "bad")}
    worker = await start(intent={"validators": ["v"]}, code=code)
    assert (values(await submit(worker, "a")), len(server.jobs)) == ("good", 2)


async def test_successors_collect_a_job_and_settle_each_call_once(start, server):
    first = await start(budgets=BUDGET)
    submit(first, "abcd").add_done_callback(lambda ended: ended.exception())
    await eventually(server.running)
    await first.crash()
    second, third = await start(budgets=BUDGET), await start(budgets=BUDGET)
    results = asyncio.gather(submit(second, "abc"), submit(third, "c"))
    await end(server)
    assert list(map(values, await results)) == ["abc", "c"]
    (late,) = await submit(third, "d")  # its record is read only after the job was collected
    assert (late.value, set(server.submitted().values())) == ("d", {1})
    await second.spent()
    assert await third.spent() == pytest.approx(4 * late.usage.cost)


async def test_a_crash_between_creating_a_job_and_recording_it_submits_nothing_twice(start, server):
    server.create_faults = ["hang"]
    first = await start()
    submit(first, "ab").add_done_callback(lambda ended: ended.exception())
    await eventually(server.running)
    await first.crash()
    results = submit(await start(), "ab")
    await end(server)
    assert (values(await results), len(server.jobs)) == ("ab", 1)


async def test_a_create_whose_answer_is_lost_is_found_again(start, server):
    server.seconds, server.create_faults = 0, ["drop"]
    assert (values(await submit(await start(), "ab")), len(server.jobs)) == ("ab", 1)


async def test_calls_tied_to_a_job_that_was_never_begun_go_into_the_next(
    start, server, monkeypatch
):
    monkeypatch.setattr(collecting, "TO_BEGIN", 0.05)
    server.seconds, thawed = 0, asyncio.Event()
    frozen = await start(budgets=BUDGET)
    submitter = frozen.engine.office.desks["default"]._submitter
    create = submitter.create

    async def create_late(*arguments):
        await thawed.wait()
        await create(*arguments)

    submitter.create = create_late
    late = submit(frozen, "ab")
    await eventually(lambda: frozen.engine.office.desks["default"].watches)
    successor = await start(budgets=BUDGET)
    results = await submit(successor, "ab")
    thawed.set()
    assert (values(results), values(await late)) == ("ab", "ab")
    assert server.submitted() == {"a": 1, "b": 1}
    await frozen.spent()
    assert await successor.spent() == pytest.approx(2 * results[0].usage.cost)


async def test_two_workers_that_gather_the_same_record_submit_it_once(start, server):
    server.seconds = 0
    one, other = await start(), await start()
    results = await asyncio.gather(submit(one, "abc"), submit(other, "bcd"))
    assert list(map(values, results)) == ["abc", "bcd"]
    assert server.submitted() == dict.fromkeys("abcd", 1)


@pytest.mark.parametrize("how", ["expires", "lost"])
async def test_what_a_job_leaves_undone_goes_into_the_next_at_no_cost_to_its_limits(
    start, server, how
):
    results = submit(await start(intent={"limits": {"model_calls": 1}}), "ab")
    await eventually(server.running)
    server.seconds = 0
    await end(server, **{how: lambda text: text == "b"})
    assert (values(await results), server.submitted()) == ("ab", {"a": 1, "b": 2})


async def test_what_expires_goes_to_the_fallback_and_is_replayed_from_there(start, server):
    settings = {"own": {"fallback": {"provider": "spare"}}, "providers": {"spare": SPARE}}
    results = submit(await start(**settings), "ab")
    await end(server, expires=lambda text: text == "b")
    assert values(await results) == "aspare"
    settings["providers"] = {"spare": SPARE | {"options": {}}}
    assert (values(await submit(await start(**settings), "ab")), len(server.jobs)) == ("aspare", 1)


async def test_jobs_that_fail_lose_no_request_and_spend_nothing(start, server):
    def fail_three(job):
        job.seconds = 0
        job.failure = ("api_error", "It broke.") if len(server.jobs) < 3 else None

    server.on_job = fail_three
    worker = await start(budgets=BUDGET, intent={"limits": {"model_calls": 1}})
    results = await submit(worker, "ab")
    assert values(results) == "ab"
    assert await worker.spent() == pytest.approx(2 * results[0].usage.cost)


@pytest.mark.parametrize("content", ["full", "none"])
async def test_a_vendors_words_are_logged_unless_a_route_keeps_content_out(
    start, server, caplog, content
):
    server.trouble = lambda request: server.error(400, "Cannot take 'Ann'.")
    worker = await start(routes={"default": {"content": content}})
    worker.submit("Ann", record="a")
    await eventually(lambda: "batch_refused" in caplog.messages)
    assert any("Ann" in str(vars(one)) for one in caplog.records) == (content == "full")


async def test_an_input_that_fails_in_every_job_comes_to_an_end(start, server):
    server.seconds, server.respond = 0, lambda text, body: server.error(500, "It broke.")
    (result,) = await submit(await start(gather="0s", intent={"limits": {"model_calls": 1}}), "a")
    assert (result.outcome, len(server.jobs)) == ("model_calls_exhausted", 5)


async def test_a_call_that_is_refused_fails_alone(start, server):
    server.seconds = 0
    server.respond = lambda text, body: server.error(400, "No.") if text == "b" else text
    results = await submit(await start(), "ab")
    assert [result.outcome for result in results] == ["success", "provider_error"]


async def test_an_outage_of_the_vendor_or_a_cut_download_only_delays(start, server):
    worker = await start(own={"fallback": {"provider": "spare"}}, providers={"spare": SPARE})
    await asyncio.to_thread(server.go_away)
    results = submit(worker, "ab")
    await eventually(lambda: worker.engine.office.desks["default"].outcomes["refused"] > 1)
    server.seconds, server.cut_downloads = 0, 2
    await asyncio.to_thread(server.come_back)
    assert (values(await results), len(server.jobs)) == ("ab", 1)


async def test_with_the_store_away_nothing_is_submitted(start, server, backend):
    server.seconds = 0
    worker = await start()
    await submit(worker, "a")
    worker.engine.office.store.settings.timeout = 0.05
    with backend.frozen():
        results = submit(worker, "b")
        await eventually(lambda: worker.engine.office.store.trouble)
        assert len(server.jobs) == 1
        worker.engine.office.store.settings.timeout = 20
    assert (values(await results), server.submitted()) == ("b", {"a": 1, "b": 1})


async def test_only_what_a_budget_has_room_for_is_submitted(start, server):
    worker = await start(budgets={"monthly": {"cost": 11, "per": "month"}})
    results = submit(worker, "abc")
    await eventually(lambda: server.running() and worker.waiting("budget") == 1)
    assert len(server.submitted()) == 2
    server.seconds = 0
    await end(server)
    assert values(await results) == "abc"


async def test_a_stop_gives_waiting_runs_up_and_reserves_nothing_for_those_it_gathered(
    start, server
):
    worker = await start(gather="1h", budgets=BUDGET)
    task = worker.submit("a", record="a")
    await eventually(lambda: worker.waiting("batch"))
    worker.engine.gateway.drain()
    with pytest.raises(GivenUp):
        await task
    assert (await worker.spent(), server.jobs) == (0, [])
