"""A person's answer, and the draft of a failure."""

import pytest

from tests.unit.runtime.harness import handle, run, scripted
from worker.runtime.policy import Policy
from worker.runtime.retries import Patience

OPEN = Policy(Patience.NOTHING, takes_answer=lambda _: True)
CHECKS = {
    "rules": [{"path": "bay", "grounded": True}],
    "validators": "odd",
    "judge": {"criteria": "Good."},
}
CODE = {"odd": lambda value: ["Odd."] * (value["bay"] % 2)}


@pytest.mark.parametrize(
    ("answer", "outcome", "draft"),
    [
        ({"bay": 4}, "success", None),
        ({"bay": "4"}, "rejected", None),
        (None, "rejected", None),
        ({"bay": 6}, "rejected", {"bay": 6}),
        ({"bay": 5}, "rejected", {"bay": 5}),
    ],
    ids=["right", "the shape", "null", "a rule", "a validator"],
)
async def test_it_is_checked_and_no_model_is_called(answer, outcome, draft):
    async with scripted([], code=CODE, **CHECKS) as (runtime, model):
        result = await handle(runtime, OPEN, input="bay 4 or 5", answer=answer)
    assert (result.outcome, result.failure and result.failure.draft, len(model.calls)) == (
        outcome,
        draft,
        0,
    )
    assert (result.answered_by, result.value) == (
        ("person", answer) if result.success else (None, None)
    )


async def test_it_is_not_allowed_unless_the_policy_says_so():
    result, calls = await run([{"bay": 4}], request={"answer": {"bay": 4}})
    assert (result.outcome, calls) == ("not_allowed", [])


async def test_memory_neither_keeps_it_nor_overrules_it():
    async with scripted([{"bay": 4}], {"memory": {}}) as (runtime, _):
        given = [{"answer": {"bay": 9}}, {}, {"answer": {"bay": 7}}, {}]
        results = [await handle(runtime, OPEN, **keys) for keys in given]
    assert [(r.value["bay"], r.answered_by) for r in results] == [
        (9, "person"),
        (4, "model"),
        (7, "person"),
        (4, "memory"),
    ]


async def test_the_draft_is_the_last_value_that_fitted_the_shape():
    result, _ = await run(
        [{"bay": 1}, {"bay": 2}, {"bay": "x"}], rules=CHECKS["rules"], limits={"attempts": 3}
    )
    assert (result.value, result.answered_by, result.failure.draft) == (None, None, {"bay": 2})
