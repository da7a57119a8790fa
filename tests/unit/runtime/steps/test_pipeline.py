import asyncio
from decimal import Decimal

import pytest
from pydantic import BaseModel

from tests.unit.runtime.steps.harness import bench, leaf, pipeline, step, summary
from worker import IntentDefinition
from worker.providers import Reply
from worker.records.routes import RouteSettings
from worker.runtime.events import Finished, ModelCalled, Stepped
from worker.runtime.policy import LIBRARY
from worker.runtime.result import Usage
from worker.runtime.shadows import Shadows
from worker.runtime.withholding import content_withheld, withheld

pytestmark = pytest.mark.usefixtures("jumping_clock")
THREE = (
    step("Count"),
    step("Upper", when="steps.count.n > 2"),
    step("Twice", input="steps.upper or input"),
)
SHORT = [{"max_length": 3}]


@pytest.mark.parametrize(
    ("given", "value", "middle"),
    [("ab", "abab", ("skipped", 0)), ("abc", "ABCABC", ("success", 1))],
)
async def test_steps_give_one_document_with_all_usage(given, value, middle):
    async with bench(pipeline(*THREE)) as b:
        result = await b.run(given, LIBRARY)
    calls = 2 + middle[1]
    assert (result.value, result.usage) == (value, Usage(calls, 100 * calls, 10 * calls, calls))
    assert summary(result) == [("count", "success", 1), ("upper", *middle), ("twice", "success", 1)]
    assert [one.intent.name for one in result.steps] == ["Count", "Upper", "Twice"]
    ran = [task for task, _ in b.model.calls]
    assert [one.step for one in result.attempts] == [task.lower() for task in ran]
    assert [e.intent.name for e in b.events if isinstance(e, ModelCalled)] == ran
    assert [e.result.intent.name for e in b.events if isinstance(e, Stepped)] == ran
    assert [e.result for e in b.events if isinstance(e, Finished)] == [result]


async def test_each_runs_side_by_side_and_keeps_the_order():
    each = step("Upper", each="input.words", input="item ~ input.mark")
    async with bench(pipeline(each)) as b:
        result = await b.run({"words": [f"w{n}" for n in range(40)], "mark": "!"})
        none = await b.run({"words": []})
    assert (none.value, [issue.code for issue in none.issues]) == ([], ["no_items"])
    assert (result.value, b.model.most_open) == ([f"W{n}!" for n in range(40)], 16)
    assert summary(result) == [("upper", "success", 40)]


@pytest.mark.parametrize(
    ("keys", "given", "reason", "words"),
    [
        ({"each": "input"}, "ab", "invalid_request", 'must give a list, not "ab"'),
        ({"each": "input"}, [0] * 1001, "too_large", "1,001 items, and the limit is 1,000"),
        ({"input": "'Dear ' ~ input.name"}, {}, "invalid_request", "found nothing"),
        ({"when": "input.n > 1"}, {}, "invalid_request", "raised TypeError"),
    ],
)
async def test_an_expression_that_gives_nothing_usable_costs_no_call(keys, given, reason, words):
    async with bench(pipeline(step("Upper", **keys))) as b:
        result = await b.run(given)
    assert (summary(result), b.model.calls) == ([("upper", reason, 0)], [])
    assert result.failure.summary.startswith("The step 'upper' failed. ")
    assert words in result.failure.summary


async def test_a_step_that_fails_ends_the_run_with_its_reason():
    async with bench(pipeline(*THREE), leaf("Upper", rules=SHORT)) as b:
        result = await b.run("abcd")
    assert summary(result) == [("count", "success", 1), ("upper", "attempts_exhausted", 2)]
    assert (result.outcome, result.value, result.failure.draft) == (
        "attempts_exhausted",
        None,
        None,
    )
    assert result.failure.summary.startswith("The step 'upper' failed. The answer must have")
    assert [(one.step, one.attempt) for one in result.issues] == [("upper", 1), ("upper", 2)]
    assert (result.usage.cost, result.request["input"]) == (3, "abcd")
    assert withheld(result).failure.summary.startswith("The step 'upper' failed. Withheld")


async def test_an_item_that_fails_lets_open_calls_end_and_no_other_begin():
    async with bench(pipeline(step("Upper", each="input")), leaf("Upper", rules=SHORT)) as b:
        b.model.before = lambda _, text: text == "no" and Reply("", "refused", 100, 10)
        result = await b.run(["no", *["too long"] * 30])
    assert result.failure.summary.startswith("The step 'upper[0]' failed. The model refused")
    assert (len(b.model.calls), result.usage.cost) == (16, 16)
    assert [issue.code for issue in result.issues] == ["refused"]


@pytest.mark.parametrize(
    ("keys", "outcome", "draft"),
    [
        ({"result": "{'n': steps.count.n, 'said': steps.twice}"}, "success", None),
        ({"result": "steps.count"}, "success", None),
        ({"result": "steps.count", "shape": {"kind": "text"}}, "rejected", None),
        ({"result": "steps.upper", "shape": {"kind": "text"}}, "rejected", None),
        ({"rules": SHORT}, "rejected", "abab"),
        ({"rules": [{"grounded": True}]}, "rejected", "abab"),
    ],
)
async def test_the_result_passes_the_outer_checks(keys, outcome, draft):
    async with bench(pipeline(*THREE, **keys)) as b:
        result = await b.run()
    assert (result.outcome, result.failure and result.failure.draft) == (outcome, draft)
    assert result.usage.model_calls == 2


async def test_keys_with_expressions_make_an_object():
    layout = {"size": "steps.count.n if input else 0", "it's": {"said": "steps.twice"}}
    async with bench(pipeline(*THREE, result=layout)) as b:
        assert (await b.run()).value == {"size": 2, "it's": {"said": "abab"}}


async def test_steps_may_have_steps():
    inner = pipeline(step("Upper"), step("Twice", input="steps.upper"), name="Inner")
    async with bench(pipeline(step("Inner", each="input")), inner) as b:
        result = await b.run(["a", "b"])
    assert (result.value, summary(result)) == (["AA", "BB"], [("inner", "success", 4)])
    assert [one.step for one in result.attempts][:2] == ["inner[0]/upper", "inner[0]/twice"]


async def test_a_definition_from_code_finds_its_steps_in_the_catalog():
    async with bench() as b:
        result = await b.runtime.run(IntentDefinition(**pipeline(step("Count"))), "abc")
    assert result.value == {"n": 3}


@pytest.mark.parametrize(
    ("twice", "policy", "reason"),
    [
        ({}, RouteSettings(intents=["P", "Count", "Upper"]).policy(2**20), "not_allowed"),
        ({"level": "critical"}, RouteSettings().policy(2**20), "not_allowed"),
        ({"enabled": False}, LIBRARY, "disabled"),
        ({"paused": True}, LIBRARY, "disabled"),
    ],
)
async def test_no_step_is_paid_for_on_the_way_to_one_that_may_not_run(twice, policy, reason):
    async with bench(pipeline(*THREE), leaf("Twice", **twice)) as b:
        result = await b.run(policy=policy)
    assert (result.outcome, b.model.calls) == (reason, [])


async def test_a_steps_canary_takes_the_keys_that_it_would_take_alone():
    canary = leaf("Upper", version="2", instruction="Lower", rollout={"canary": 50})
    async with bench(
        pipeline(step("Upper"), step("Upper@1", id="pinned"), result="steps"), canary
    ) as b:
        for id in "abcdefgh":
            alone, within = await b.run("Ab", intent="Upper", id=id), await b.run("Ab", id=id)
            assert within.value == {"upper": alone.value, "pinned": "AB"}
            assert within.steps[0].intent == alone.intent
    assert {task for task, _ in b.model.calls} == {"Upper", "Lower"}


async def test_a_steps_shadow_is_compared_and_redacted_like_the_step():
    shadow = leaf("Upper", version="2", instruction="Lower", rollout={"shadow": 100})
    async with bench(pipeline(step("Upper"), redact={"detect": "email"}), shadow) as b:
        compared = asyncio.Queue()
        follow = Shadows(b.runtime.engine, 4, compared.put_nowait).follow
        result = await b.run("to a@example.com", follower=follow)
        assert (await compared.get()).shadow.intent.version == "2"
    assert result.value == "TO a@example.com"
    assert {text for _, text in b.model.calls} == {"to [EMAIL_1]"}


async def test_steps_use_memory_unless_the_outer_intent_forbids_it():
    async with bench(pipeline(*THREE), pipeline(*THREE, name="Q", memory=False), memory={}) as b:
        together = await asyncio.gather(b.run(), b.run())
        again, fresh = await b.run(), await b.run(intent="Q")
    assert sum(result.usage.model_calls for result in together) == 2
    assert (again.answered_by, again.usage.model_calls, fresh.usage.model_calls) == ("memory", 0, 2)


async def test_a_disabled_step_within_a_step_costs_nothing():
    outer, inner = pipeline(step("Upper"), step("Inner")), pipeline(step("Twice"), name="Inner")
    async with bench(outer, inner, leaf("Twice", enabled=False)) as b:
        assert ((await b.run()).outcome, b.model.calls) == ("disabled", [])


async def test_a_steps_shadow_can_refuse_no_request():
    shadows = (
        pipeline(step("Count"), name="Upper", version="2", rollout={"shadow": 1}),
        leaf("Upper", version="3", model="unpriced", rollout={"shadow": 1}),
    )
    async with bench(pipeline(step("Upper")), *shadows) as b:
        policy = RouteSettings(intents=["P", "Upper"]).policy(2**20)
        assert (await b.run(policy=policy, limits={"cost": 5})).success


async def test_a_canary_of_another_shape_is_not_published_under_the_usual_one():
    canary = leaf(
        "Count", instruction="Upper", shape={"kind": "text"}, version="2", rollout={"canary": 100}
    )
    async with bench(pipeline(step("Count")), canary) as b:
        assert (await b.run()).outcome == "rejected"


async def test_chunks_cut_nothing_that_is_to_be_redacted():
    async with bench(
        pipeline(step("Upper", each="input | chunks(40)"), redact={"detect": "card"})
    ) as b:
        await b.run("please charge the order to card 4111 1111 1111 1111 today")
    assert [text for _, text in b.model.calls] == [
        "please charge the order to card",
        "[CARD_1] today",
    ]


class Bill(BaseModel):
    total: Decimal


@pytest.mark.parametrize(
    "when", ["steps.bill.total > 100", "steps.bill.total != 0", "steps.bill.total"]
)
async def test_a_decimal_is_a_number_to_work_with_and_is_passed_on_as_written(when):
    async with bench() as b:
        b.runtime.types.register(Bill)
        outer = pipeline(step("Bill"), step("Upper", when=when), result="{'sum': steps.bill.total}")
        b.catalog.add(leaf("Bill", shape={"kind": "python", "type": "Bill"}), outer)
        b.model.before = lambda *_: Reply('{"total": "0.00"}')
        result = await b.run()
    assert (result.value, result.steps[1].outcome) == ({"sum": "0.00"}, "skipped")


async def test_under_content_none_observers_get_no_steps_value():
    content_withheld.set(True)
    async with bench(pipeline(step("Upper"), result="steps.upper | length")) as b:
        assert (await b.run("secret")).value == 6
    assert [e.result.value for e in b.events if isinstance(e, Stepped)] == [None]
