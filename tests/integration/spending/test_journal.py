from tests.integration.spending.workers import eventually, hang, paid
from worker.providers import Cause, ProviderError, Reply
from worker.runtime.events import ModelCalled, Replayed
from worker.spending.page import Page, page_key
from worker.spending.store import StoreError

NUMBER = {"shape": {"kind": "schema", "schema": {"type": "object", "required": ["n"]}}}


async def page_of(worker, record):
    return await worker.engine.office.journal.read(page_key(record))


async def test_a_run_that_starts_again_pays_only_for_the_call_that_was_open(workers):
    budgets = {"daily": {"cost": 100, "per": "month"}}
    first = await workers.start([paid("no"), hang], NUMBER, journal=True, budgets=budgets)
    first.submit(record="r")
    await eventually(lambda: len(first.model.calls) == 2)
    await first.crash()
    second = await workers.start([paid({"n": 1})], NUMBER, journal=True, budgets=budgets)
    events = []
    second.engine.events.subscribe(events.append)
    result = await second.submit(record="r")
    assert [attempt.reply for attempt in result.attempts] == ["no", '{"n": 1}']
    assert (result.usage.model_calls, result.usage.cost) == (2, 2)
    assert [type(event) for event in events] == [Replayed, ModelCalled]
    assert await second.spent() == 1 + 10 + 1


async def test_a_thawed_worker_calls_nothing_until_its_record_is_its_own_and_then_replays(workers):
    owners = ["thawed"]

    def lose_it(_):
        owners[0] = "other"
        return paid("no")

    thawed = await workers.start([lose_it], NUMBER, journal=True)
    run = thawed.submit(record="r", is_own=lambda: owners[0] == "thawed")
    await eventually(lambda: thawed.waiting("outage"))
    other = await workers.start([paid({"n": 1})], NUMBER, journal=True)
    await other.submit(record="r")
    owners[0] = "thawed"
    assert [attempt.reply for attempt in (await run).attempts] == ["no", '{"n": 1}']
    assert (len(thawed.model.calls), len(other.model.calls)) == (1, 1)


async def test_a_reply_serves_only_its_own_record_and_the_same_call(workers):
    first = await workers.start([paid("old")], journal=True)
    await first.submit(record="r")
    same = await workers.start([paid("new")], journal=True)
    edited = await workers.start([paid("new")], {"instruction": "Shout."}, journal=True)
    assert (await same.submit(record="r")).value == "old"
    assert (await same.submit(record="other")).value == "new"
    assert (await same.submit("another input", record="r")).value == "new"
    assert (await edited.submit(record="r")).value == "new"


async def test_equal_calls_of_one_run_get_their_replies_in_order_and_each_once(workers):
    intent = NUMBER | {"limits": {"attempts": 4, "model_calls": 4}}
    first = await workers.start([paid("no"), paid("no"), hang], intent, journal=True)
    first.submit(record="r")
    await eventually(lambda: len(first.model.calls) == 3)
    assert first.model.calls[1].turns == first.model.calls[2].turns
    await first.crash()
    second = await workers.start([paid({"n": 1})], intent, journal=True)
    assert len((await second.submit(record="r")).attempts) == 3


async def test_a_replayed_reply_passes_the_checks_as_they_are_now(workers):
    intent = {"validators": ["v"], "limits": {"attempts": 1}}
    for findings, outcome in (([], "success"), (["It is wrong."], "attempts_exhausted")):
        code = {"v": lambda _, findings=findings: findings}
        worker = await workers.start(intent=intent, code=code, journal=True)
        assert (await worker.submit(record="r")).outcome == outcome
    assert not worker.model.calls


async def test_a_fallbacks_reply_is_replayed_although_the_model_is_back(workers):
    spare = {"kind": "scripted", "model": "s", "options": {"replies": ["spare"]}}
    own = {"kind": "scripted", "model": "m", "fallback": {"provider": "spare"}}
    settings = {"journal": True, "providers": {"default": own, "spare": spare}}
    first = await workers.start([ProviderError(Cause.BAD_KEY)], **settings)
    await first.submit(record="r")
    second = await workers.start(**settings)
    result = await second.submit(record="r")
    assert (result.value, result.attempts[0].provider) == ("spare", "spare")


async def test_under_redact_it_holds_placeholders_and_a_replay_restores_them(workers):
    intent, text = {"redact": {"detect": ["email"]}}, "Write to ann@example.org"
    first = await workers.start([paid("To [EMAIL_1]")], intent, journal=True)
    await first.submit(text, record="r")
    assert "[EMAIL_1]" in (page := await page_of(first, "r"))
    assert "ann@" not in page
    second = await workers.start([], intent, journal=True)
    assert (await second.submit(text, record="r")).value == "To ann@example.org"


async def test_an_odd_reply_is_kept_whole_and_a_damaged_line_is_passed_over(workers):
    first = await workers.start([Reply("half \udc80\u2028\0"), paid()], journal=True)
    await first.engine.office.journal.append(page_key("r"), '{"is": "newer"}\n{"cut\n')
    before = await first.submit(record="r")
    second = await workers.start([], journal=True)
    after = await second.submit(record="r")
    assert after.success
    assert [a.reply for a in after.attempts] == [a.reply for a in before.attempts]


async def test_with_the_store_away_it_is_a_miss(workers, backend):
    worker = await workers.start(journal=True)
    await worker.submit(record="first")
    worker.engine.office.store.settings.timeout = 0.05
    with backend.frozen():
        results = [await worker.submit(record=record) for record in "abc"]
    assert all(result.success for result in results)


async def test_a_page_is_deleted_once_the_store_is_back(workers, backend, monkeypatch):
    monkeypatch.setattr("worker.spending.journal._REST_SECONDS", 0.02)
    worker = await workers.start(journal=True)
    await worker.submit(record="r")
    office = worker.engine.office
    turn = office.store.turn_pages

    async def away(*_):
        office.store.turn_pages = turn
        raise StoreError("away")

    office.store.turn_pages = away
    office.journal.forget([page_key("r")])
    await eventually(lambda: page_key("r") not in str(backend.everything()))


async def test_a_jobs_reply_that_two_workers_have_kept_is_replayed_once(workers):
    journal = (await workers.start(journal=True)).engine.office.journal
    for _ in range(2):
        await Page(journal, "r").keep("call", paid(), turn=0)
    await (page := Page(journal, "r")).read()
    assert [page.replay("call"), page.replay("call")] == [paid(), None]
