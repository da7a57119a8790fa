"""Deadlines, cancels and waits in shared runs. On a clock that jumps to the next timer."""

import asyncio
import random

import pytest

from tests.unit.runtime.harness import intent
from tests.unit.runtime.sharing.crowd import (
    GOOD,
    HASTY,
    PATIENT,
    WRONG,
    Route,
    calls_billed,
    crowd_of,
    outcomes,
)
from worker.providers import ProviderError
from worker.providers.gateway import GivenUp
from worker.runtime.events import ModelCalled

pytestmark = pytest.mark.usefixtures("jumping_clock")
EITHER = pytest.mark.parametrize("policy", [PATIENT, HASTY], ids=["patient", "hasty"])
IN_A_HURRY = pytest.mark.parametrize(
    ("keys", "reason"), [({"within": 0.5}, "expired"), ({"limits": {"timeout": 0.5}}, "timeout")]
)


@pytest.fixture
def no_backoff():
    """Replaces the fixture of that name: here the real pauses take no time."""


def statuses(crowd):
    return [event.status for event in crowd.events if isinstance(event, ModelCalled)]


def down_until(crowd, seconds, cause="no_credit", **keys):
    crowd.says = lambda call: ProviderError(cause, **keys) if crowd.now < seconds else GOOD


@EITHER
@IN_A_HURRY
async def test_when_the_first_runs_out_of_time_its_call_answers_the_others(policy, keys, reason):
    async with crowd_of() as crowd:
        first = crowd.ask(policy, **keys)
        await asyncio.sleep(0.2)
        results = [*await crowd.many(2, policy), first.result()]
    assert (outcomes(results), statuses(crowd)) == (["success", "success", reason], ["ok"])
    assert calls_billed(results) == [1, 0, 0]
    assert (results[0].answered_by, len(results[0].attempts)) == ("model", 1)


async def test_when_the_first_is_cancelled_the_next_reports_all_that_the_run_has_spent():
    async with crowd_of(lambda call: GOOD if len(call.turns) > 1 else WRONG) as crowd:
        first, others = crowd.ask(), crowd.many(2)
        await asyncio.sleep(1.5)
        first.cancel()
        assert [result.usage.cost for result in await others] == [2, None]
    assert statuses(crowd) == ["ok", "ok"]


async def test_when_all_have_left_the_call_is_cancelled_and_the_next_request_starts_afresh():
    async with crowd_of() as crowd:
        asked = crowd.many(3)
        await asyncio.sleep(0.5)
        asked.cancel()
        await asyncio.gather(asked, return_exceptions=True)
        assert (await crowd.ask()).success
    assert statuses(crowd) == ["cancelled", "ok"]


@EITHER
@IN_A_HURRY
async def test_a_later_requests_own_time_holds_for_it(policy, keys, reason):
    async with crowd_of() as crowd:
        first = crowd.ask()
        late = await crowd.ask(policy, **keys)
        assert (late.outcome, crowd.now) == (reason, pytest.approx(0.5, abs=0.06))
        assert calls_billed([await first, late]) == [1, 0]


async def test_the_last_to_run_out_of_time_reports_the_attempts_and_the_call_that_was_cut_off():
    async with crowd_of(lambda call: WRONG) as crowd:
        early, last = await asyncio.gather(crowd.ask(within=1.2), crowd.ask(within=1.5))
    assert (outcomes([early, last]), calls_billed([early, last])) == (["expired"] * 2, [0, 2])
    assert (len(last.attempts), statuses(crowd)) == (1, ["ok", "timeout"])


@EITHER
async def test_a_run_that_times_out_is_begun_again_only_for_those_who_came_late(policy):
    async with crowd_of(limits={"timeout": 10}) as crowd:
        crowd.takes = 100
        early = crowd.many(20, policy)
        await asyncio.sleep(8)
        crowd.takes = 1
        assert outcomes(await crowd.many(2, policy)) == ["success"] * 2
    assert (outcomes(await early), len(crowd.calls)) == (["timeout"] * 20, 2)


@pytest.mark.parametrize("waits_for", ["an outage", "a rate limit", "a queue"])
async def test_waiting_for_a_provider_uses_none_of_a_patient_requests_timeout(waits_for):
    async with crowd_of(provider={"max_concurrency": 1}, limits={"timeout": 3}) as crowd:
        ahead = [crowd.ask(given=n) for n in range(10 * (waits_for == "a queue"))]
        if not ahead:
            down_until(crowd, 60, "no_credit" if waits_for == "an outage" else "rate_limit")
        results = await asyncio.gather(crowd.ask(), crowd.ask(limits={"timeout": 2}), *ahead)
    assert (set(outcomes(results)), calls_billed(results[:2])) == ({"success"}, [1, 0])


@pytest.mark.parametrize("order", [(PATIENT, HASTY), (HASTY, PATIENT)])
@pytest.mark.parametrize("fault", [{}, {"cause": "rate_limit", "retry_after": 200}])
async def test_in_trouble_the_impatient_fail_soon_and_the_patient_wait(order, fault):
    async with crowd_of() as crowd:
        down_until(crowd, 100, **fault)
        asked = {id(policy): crowd.many(3, policy) for policy in order}
        assert outcomes(await asked[id(HASTY)]) == ["provider_error"] * 3
        assert crowd.now < 1
        assert outcomes(await asked[id(PATIENT)]) == ["success"] * 3
    assert statuses(crowd).count("ok") == 1


async def test_a_deadline_still_sends_a_run_to_its_fallback_in_time():
    def says(call):
        return GOOD if call.prefix.model == "spare" else ProviderError("unavailable", "", 5)

    async with crowd_of(says, {"fallback": {"model": "spare"}}) as crowd:
        assert outcomes(await crowd.many(2, HASTY, within=3)) == ["success"] * 2


async def test_so_does_a_patient_requests_own_timeout():
    def says(call):
        return GOOD if call.prefix.model == "spare" else ProviderError("server_error", "", 5)

    async with crowd_of(says, {"fallback": {"model": "spare"}}) as crowd:
        assert (await crowd.ask(limits={"timeout": 3})).success


async def test_a_store_that_hangs_takes_only_a_quarter_of_the_time_to_the_deadline():
    async def hang(key, seconds):
        await asyncio.sleep(min(seconds, 100))

    async with crowd_of() as crowd:
        crowd.engine.memory.store.get = hang
        assert (await crowd.ask(within=2)).success


@pytest.mark.parametrize("first_leaves", [False, True])
async def test_through_an_outage_nobody_keeps_a_slot_and_the_run_gets_one_back(first_leaves):
    code = {"V": lambda value: None}
    async with crowd_of(code=code, validators="V") as crowd:
        crowd.says = lambda call: (
            ProviderError("no_credit") if crowd.now < 60 else GOOD if call.turns[1:] else WRONG
        )
        route = Route(crowd, concurrency=1)
        first, *others = [await route.take() for _ in range(20)]
        await asyncio.sleep(30)
        assert route.admission.running == 0
        assert crowd.engine.waiting.counts == {("T", "1", "outage"): 1, ("T", "1", "shared"): 19}
        if first_leaves:
            first.cancel()
        others += [await route.take() for _ in range(5)]
        assert outcomes(await asyncio.gather(*others)) == ["success"] * 24
    assert statuses(crowd).count("ok") == 2


async def test_a_run_that_queues_for_a_slot_gets_one_although_its_oldest_member_leaves():
    async with crowd_of(lambda call: GOOD if call.turns[1:] else WRONG) as crowd:
        route = Route(crowd, concurrency=2)
        first, second, third = [await route.take() for _ in range(3)]
        others = [await route.take(given="a")]
        first.cancel()
        others += [await route.take(given="b")]
        await asyncio.sleep(1.5)
        assert (len(crowd.calls), route.admission.running) == (5, 2)
        second.cancel()
        assert calls_billed(await asyncio.gather(third, *others)) == [2, 2, 2]


async def test_a_run_goes_on_with_whichever_member_is_given_a_slot():
    async with crowd_of() as crowd:
        down_until(crowd, 60)
        full, free = Route(crowd, concurrency=1), Route(crowd, concurrency=1)
        asked = [await full.take(), await free.take(), await free.take()]
        await asyncio.sleep(1)
        full.admission.max_running = 0
        crowd.says = lambda call: GOOD if call.turns[1:] else WRONG
        assert calls_billed(await asyncio.gather(*asked)) == [2, 0, 0]


async def test_a_stop_gives_up_all_who_wait_and_delivers_to_all_whose_call_is_under_way():
    code = {"V": lambda value: None}
    async with crowd_of(provider={"max_concurrency": 1}, code=code, validators="V") as crowd:
        route = Route(crowd, concurrency=4)
        calling = [await route.take() for _ in range(3)]
        queued = [await route.take(given="other") for _ in range(3)]
        await asyncio.sleep(0.5)
        route.slots.close()
        crowd.engine.gateway.drain()
        assert outcomes(await asyncio.gather(*calling)) == ["success"] * 3
        assert [type(task.exception()) for task in queued] == [GivenUp] * 3


async def test_after_an_edit_all_who_waited_share_a_run_on_the_new_definition():
    def says(call):
        return ProviderError("unknown_model") if call.prefix.model == "retired" else GOOD

    async with crowd_of(says, model="retired") as crowd:
        first, others = crowd.ask(within=10), crowd.many(3)
        await asyncio.sleep(30)
        crowd.catalog.replace(intent(model="m"))
        results = await others
    assert (first.result().outcome, calls_billed(results)) == ("expired", [1, 0, 0])
    current = crowd.catalog.snapshot.resolve("T").fingerprint
    assert {result.intent.fingerprint for result in results} == {current}


@pytest.mark.parametrize("seed", range(15))
async def test_in_any_crowd_each_ends_in_its_time_and_every_reply_is_billed_once(seed):
    rng = random.Random(seed)
    faults = [ProviderError("rate_limit", "", 2), ProviderError("unavailable")]
    async with crowd_of(lambda call: rng.choice([GOOD, WRONG, WRONG, WRONG, *faults])) as crowd:
        route, asked = Route(crowd, concurrency=2), []
        for _ in range(40):
            within = rng.choice([None, 0.3, 1.5, 4])
            limits = rng.choice([{}, {}, {"attempts": 1}, {"timeout": 0.7}, {"timeout": 2.5}])
            keys = {"given": rng.randrange(3), "within": within, "limits": limits}
            is_hasty = rng.random() < 0.3
            asked.append(crowd.ask(HASTY, **keys) if is_hasty else await route.take(**keys))
            asked[-1].most = min(within or 1e9, limits.get("timeout", 1e9) if is_hasty else 1e9)
            await asyncio.sleep(rng.choice([0, 0, 0.2, 0.6]))
        results = await asyncio.gather(*asked)
    assert sum(result.usage.cost or 0 for result in results) == statuses(crowd).count("ok")
    assert "internal_error" not in outcomes(results)
    for task, result in zip(asked, results, strict=True):
        assert result.duration_ms / 1000 < task.most + 0.05
    assert route.admission.running == route.admission.held == 0


@pytest.mark.parametrize("whose", ["the intent's", "their own"])
async def test_a_pause_before_another_call_counts_against_every_members_timeout(whose):
    limits = {"limits": {"timeout": 3}}
    intents, own = (limits, {}) if whose == "the intent's" else ({}, limits)
    async with crowd_of(lambda call: ProviderError("server_error", "", 100), **intents) as crowd:
        results = await asyncio.wait_for(crowd.many(3, **own), 4)
    assert (outcomes(results), len(crowd.calls)) == (["timeout"] * 3, 1)


async def test_who_queued_for_a_slot_for_one_run_takes_none_while_the_next_run_waits():
    async with crowd_of() as crowd:
        crowd.says = lambda call: ProviderError("no_credit")
        route, first = Route(crowd, concurrency=2), crowd.ask(limits={"attempts": 1})
        others = [await route.take() for _ in range(3)]
        await asyncio.sleep(5)
        route.admission.max_running = 0
        answers = iter([WRONG])
        crowd.says = lambda call: next(answers, ProviderError("unavailable", "", 100))
        assert (await first).outcome == "attempts_exhausted"
        route.admission.max_running = 1
        route.slots.hand_on()
        await asyncio.sleep(30)
        running, crowd.says = route.admission.running, lambda call: GOOD
        assert (outcomes(await asyncio.gather(*others)), running) == (["success"] * 3, 0)
