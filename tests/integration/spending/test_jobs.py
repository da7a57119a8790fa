import asyncio
import datetime

import pytest

from tests.integration.spending.workers import eventually, paid
from worker.providers import Cause, ProviderError
from worker.providers.batches import Status
from worker.providers.gateway import GivenUp
from worker.runtime import batching
from worker.runtime.policy import LIBRARY
from worker.spending.jobs import collecting, submitting
from worker.spending.page import page_key

BUDGET = {"monthly": {"cost": 1000, "per": "month"}}
SPARE = {"kind": "scripted", "model": "m", "options": {"replies": ["spare"]}}
pytestmark = pytest.mark.parametrize(
    ("backend", "api"), [("sqlite", "anthropic"), ("redis", "openai")], indirect=["backend"]
)


def in_ten_seconds():
    return (datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=10)).isoformat()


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


async def test_a_job_is_sent_as_soon_as_it_is_full(start, server, monkeypatch):
    monkeypatch.setattr("worker.spending.jobs.desk._MOST_BYTES", 2900)
    worker = await start(gather="1h")
    for letter in "abcde":
        worker.submit(letter * 1000, record=letter)
    await eventually(lambda: len(server.jobs) == 2)
    assert [len(job.items) for job in server.jobs] == [2, 2]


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


async def test_a_call_that_waits_for_a_budget_keeps_its_deadline(start, leap):
    worker = await start(budgets={"monthly": {"cost": 1, "per": "month"}})
    task = worker.submit("a", record="a", deadline=in_ten_seconds())
    await eventually(lambda: worker.waiting("budget"))
    leap(11)
    await eventually(task.done)
    assert task.result().outcome == "expired"


async def test_a_slow_store_uses_none_of_a_runs_time(start, server, leap):
    server.seconds = 0
    server.respond = lambda text, body: "good" if "not accepted" in str(body) else "bad"
    code = {"v": lambda value: ["No."] * (value == "bad")}
    worker = await start(intent={"validators": ["v"], "limits": {"timeout": "10s"}}, code=code)
    journal = worker.engine.office.journal
    read = journal.read
    journal.read = lambda key: leap(11) or read(key)
    assert (await worker.submit("a", record="a")).outcome == "success"


async def test_a_successor_does_not_sit_out_the_pauses_between_earlier_jobs(
    start, server, monkeypatch
):
    def expire_three(job):
        job.seconds, job.expires = (0, bool) if len(server.jobs) < 3 else (None, job.expires)

    server.on_job = expire_three
    first = await start()
    first.submit("a", record="a")
    await eventually(lambda: len(server.jobs) == 4)
    await first.crash()
    monkeypatch.setattr(batching, "FIRST_PAUSE", 900)
    task = (await start()).submit("a", record="a")
    await end(server)
    await eventually(task.done)
    assert (task.result().value, len(server.jobs)) == ("a", 4)


async def test_an_edit_frees_a_run_whose_later_call_is_for_an_unknown_model(start, server):
    def respond(text, body):
        return text if body["model"] == "m" else server.error(404, "The model does not exist.")

    server.seconds, server.respond = 0, respond
    worker = await start(intent={"judge": {"criteria": "Is it kind?", "model": "misspelt"}})
    task = worker.submit("a", record="a")
    await eventually(lambda: len(server.jobs) > 2)
    worker.engine.catalog.replace({"name": "T", "instruction": "Say."})
    await eventually(task.done)
    assert task.result().value == "a"


async def test_a_full_queue_does_not_turn_a_backlog_into_a_job_for_each_call(start, server):
    server.seconds, worker = None, await start()
    batches = worker.engine.office.desks["default"].batches
    status = batches.status

    async def full_at_first(job_id):
        is_first = job_id == server.jobs[0].id
        return Status(True, ProviderError(Cause.RATE_LIMIT)) if is_first else await status(job_id)

    batches.status = full_at_first
    for text in "ab":
        worker.submit(text, record=text)
    await eventually(lambda: server.submitted() == {"a": 2, "b": 2})
    assert [len(job.items) for job in server.jobs] == [2, 1, 1]
    for number in range(60):
        worker.submit(str(number), record=str(number))
    await eventually(lambda: len(server.submitted()) == 62)
    assert len(server.jobs) < 20


async def test_a_call_for_which_whole_jobs_are_refused_holds_up_no_other(start, server):
    server.seconds, worker = 0, await start()
    batches = worker.engine.office.desks["default"].batches
    prepare = batches.prepare

    async def refuse(token, kind, lines):
        if any(b"poison" in line for line in lines):
            raise ProviderError(Cause.BAD_REQUEST)
        return await prepare(token, kind, lines)

    batches.prepare = refuse
    others = [worker.submit(text, record=text) for text in ("a", "b", "poison", "c")]
    del others[2]
    await eventually(lambda: all(task.done() for task in others))
    assert values(task.result() for task in others) == "abc"


async def test_a_job_that_is_refused_at_once_as_too_large_for_the_queue_is_split(start, server):
    def refuse_the_first(request):
        if (request.method, request.path[-8:]) == ("POST", "/batches") and not refused:
            refused.append(request)
            return server.error(400, "Enqueued token limit reached for m.")
        return None

    server.seconds, server.trouble, refused = 0, refuse_the_first, []
    assert values(await submit(await start(), "ab")) == "ab"
    assert [len(job.items) for job in server.jobs] == [1, 1]


async def test_a_shared_job_outlasts_the_record_that_began_it_and_leaves_no_page(
    start, server, backend, leap
):
    worker = await start(intent={"memory": True}, memory={"kind": "local"})
    first = worker.submit("a", record="first", deadline=in_ten_seconds())
    await eventually(server.running)
    second, journal = worker.submit("a", record="second"), worker.engine.office.journal
    await eventually(lambda: worker.waiting("shared"))
    leap(11)
    assert (await first).outcome == "expired"
    journal.forget([page_key("first")])
    await end(server)
    assert ((await second).value, len(server.jobs)) == ("a", 1)
    await eventually(lambda: page_key("first") not in str(backend.everything()))


async def test_no_result_is_kept_for_a_record_that_was_committed_meanwhile(start, server):
    worker = await start()
    gone, stays = (worker.submit(text, record=text) for text in "ab")
    await eventually(lambda: server.submitted().total() == 2)
    gone.cancel()
    (journal := worker.engine.office.journal).forget([page_key("a")])
    assert await journal.read(page_key("a")) == ""
    await end(server)
    assert ((await stays).value, await journal.read(page_key("a"))) == ("b", "")


async def test_a_successor_collects_a_judges_job_although_the_answer_was_an_ordinary_call(
    workers, server
):
    server.respond = lambda text, body: {"pass": True, "findings": []}
    intent = {"judge": {"criteria": "Is it kind?", "provider": "overnight"}}
    providers = {"overnight": server.settings(gather="50ms")}
    first = await workers.start([paid("one")], intent, providers=providers)
    first.submit(record="r")
    await eventually(server.running)
    await first.crash()
    server.seconds = 0
    task = (await workers.start([paid("another")], intent, providers=providers)).submit(record="r")
    await asyncio.to_thread(server.end, server.jobs[0])
    assert ((await task).value, len(server.jobs)) == ("one", 1)


async def test_the_call_of_an_expired_request_is_not_waited_for_to_leave_room(start, server, leap):
    worker = await start(budgets={"monthly": {"cost": 9, "per": "month", "when_spent": "fail"}})
    first = worker.submit("a", record="a", deadline=in_ten_seconds())
    await eventually(server.running)
    leap(11)
    assert ((await first).outcome, await worker.spent()) == ("expired", 5)
    second = worker.submit("b", record="b")
    await eventually(second.done)
    assert second.result().outcome == "over_budget"


async def test_a_run_that_leaves_just_before_its_call_is_tied_leaves_nothing_reserved(start):
    worker = await start(budgets=BUDGET)
    desk, task = worker.engine.office.desks["default"], worker.submit("a", record="a")
    reserve = desk._submitter._reserve

    async def leave_once_reserved(item):
        await reserve(item)
        task.cancel()
        await asyncio.wait([task])

    desk._submitter._reserve = leave_once_reserved
    await eventually(lambda: task.done() and not desk._submissions)
    assert await worker.spent() == 0


async def test_an_edit_frees_a_call_whose_job_cannot_be_created(start, server, monkeypatch):
    monkeypatch.setattr(submitting, "_TRIES", 2)
    server.key = "another"
    worker = await start(providers={"spare": SPARE})
    task = worker.submit("a", record="a")
    await eventually(lambda: worker.engine.office.desks["default"].outcomes["refused"])
    worker.engine.catalog.replace({"name": "T", "instruction": "Say.", "provider": "spare"})
    await eventually(task.done)
    assert task.result().value == "spare"
