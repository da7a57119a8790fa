import asyncio

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.unit.runtime.harness import run
from worker.providers import Cause
from worker.runtime.result import read_result
from worker.testing import Reply, error

JSON = ['{"bay": 4}', '{"bay": 0}', '{"value": null, "abstain": "no"}', '{"bay": "\ud83c"}']
VERDICTS = ['{"pass": true, "findings": []}', '{"pass": false, "findings": ["No."]}']
PIECES = [*"{}[]\",:'\\ 4", '"bay"', '"value"', "null", "```", "<think>", "</think>", "1e999"]
texts = st.one_of(
    st.sampled_from(JSON),
    st.sampled_from(VERDICTS),
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
    st.text(max_size=10),
)
finishes = st.sampled_from(["stop"] * 8 + ["cut_off", "refused", "discarded"])
replies = st.builds(Reply, texts, finishes, st.just(1000), st.just(0))
steps = st.lists(replies | st.sampled_from(Cause).map(error), min_size=1, max_size=10)
limits = st.fixed_dictionaries(
    {
        "attempts": st.integers(1, 5),
        "model_calls": st.integers(1, 8),
        "output_tokens": st.integers(1, 99),
        "cost": st.sampled_from([0.001, 0.003, 1]),
    }
)
features = st.fixed_dictionaries(
    {"abstain": st.booleans(), "repair": st.booleans()},
    optional={"judge": st.just({"criteria": "Right."})},
)
PRICED = {"providers": {"default": {"prices": {"default": {"input": 1, "output": 1}}}}}


@settings(
    derandomize=True, max_examples=400, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(steps, limits, features)
def test_no_sequence_of_replies_and_errors_passes_a_budget_or_raises(steps, limits, features):
    rules = [{"path": "bay", "min": 1}]
    result, calls = asyncio.run(run(steps, PRICED, limits=limits, rules=rules, **features))
    assert result.outcome != "internal_error"
    assert len(calls) == result.usage.model_calls <= limits["model_calls"]
    assert len(result.attempts) <= limits["attempts"]
    assert (result.usage.cost or 0) <= limits["cost"]
    assert {call.output_tokens for call in calls} == {limits["output_tokens"]}
    assert result.value["bay"] >= 1 if result.success else result.value is None
    assert read_result(result.to_json()) == result
