import asyncio
import datetime

import pytest

from tests.unit.runtime.harness import codes, handle, run, scripted, shaped
from worker.runtime.policy import Policy
from worker.runtime.result import read_result
from worker.runtime.retries import Patience
from worker.testing import Reply, cut_off, delayed, error, refusal

POSITIVE = [{"id": "bay", "path": "bay", "min": 1, "message": "Bay must be positive."}]
GOOD, BAD, NEVER = {"bay": 4}, {"bay": 0}, delayed(3600, {"bay": 4})


async def test_the_document_records_each_attempt():
    steps = [Reply('{"bay": 0}', "stop", 70, 9), Reply('{"bay": 4,}', "stop", 95, 11)]
    result, _ = await run(steps, rules=POSITIVE, tags={"team": "x"}, request={"context": [1]})
    document = result.to_dict()
    assert read_result(result.to_json()) == result
    for timed in (document, *document["attempts"]):
        assert timed.pop("duration_ms") >= 0
    assert len(document["intent"].pop("fingerprint")) == 16
    issue = {"source": "rule", "attempt": 1, "code": "bay", "path": "/bay", "severity": "error"}
    issue["message"] = "Bay must be positive."
    asked = {"provider": "default", "model": "default"}
    first = {"number": 1, "passed": False, "input_tokens": 70, "output_tokens": 9}
    second = {"number": 2, "passed": True, "input_tokens": 95, "output_tokens": 11}
    assert document == {
        "format": 1,
        "id": "r-1",
        "success": True,
        "value": {"bay": 4},
        "failure": None,
        "answered_by": "model",
        "confidence": None,
        "intent": {"name": "T", "version": "1", "source": "code"},
        "issues": [issue],
        "attempts": [
            asked | first | {"reply": '{"bay": 0}', "repairs": [], "issues": [issue]},
            asked | second | {"reply": '{"bay": 4,}', "repairs": ["trailing_comma"], "issues": []},
        ],
        "usage": {"model_calls": 2, "input_tokens": 165, "output_tokens": 20, "cost": None},
        "from_memory": False,
        "tags": {"team": "x"},
        "context": [1],
        "origin": None,
    }


async def test_a_failure_sums_up_the_last_attempt_and_carries_its_request():
    result, _ = await run(["no idea", BAD], rules=POSITIVE, limits={"attempts": 3})
    document = result.to_dict()
    assert document["failure"] == {
        "reason": "attempts_exhausted",
        "summary": "Bay must be positive.",
        "draft": {"bay": 0},
    }
    assert (document["value"], len(document["attempts"])) == (None, 3)
    assert document["request"] == {"intent": "T", "input": "bay 4"}


async def test_asking_again_sends_the_previous_reply_and_every_finding():
    rules = [*POSITIVE, {"path": "bay", "not_one_of": [0], "message": "Bay 0 is shut."}]
    _, calls = await run(["x" * 7000, BAD, GOOD], rules=rules, limits={"attempts": 3})
    assert calls[1].turns[1].text == "x" * 6000
    question, echo, feedback = calls[2].turns
    assert (question.text, echo.text) == ("bay 4", '{"bay": 0}')
    assert "- Bay must be positive.\n- Bay 0 is shut." in feedback.text


@pytest.mark.parametrize(
    ("step", "keys", "reason", "calls", "last_issue"),
    [
        (BAD, {}, "attempts_exhausted", 2, ("rule", "bay")),
        (BAD, {"attempts": 9}, "model_calls_exhausted", 6, ("guardrail", "model_calls")),
        (" \n", {}, "attempts_exhausted", 2, ("reply", "empty")),
        (cut_off('{"bay": 4}'), {}, "attempts_exhausted", 2, ("reply", "cut_off")),
        (refusal(), {}, "refused", 1, ("reply", "refused")),
        (NEVER, {"timeout": "100ms"}, "timeout", 1, ("guardrail", "timeout")),
        (error(), {"model_calls": 3}, "model_calls_exhausted", 3, ("guardrail", "model_calls")),
        (error("bad_request"), {}, "provider_error", 1, ("provider", "bad_request")),
        (error("bad_key"), {}, "provider_error", 1, ("provider", "bad_key")),
        (error("unknown_model"), {}, "provider_error", 1, ("provider", "unknown_model")),
        (error("rate_limit", 900), {}, "provider_error", 1, ("provider", "rate_limit")),
    ],
)
@pytest.mark.usefixtures("jumping_clock")
async def test_a_failure_is_a_result(step, keys, reason, calls, last_issue):
    result, seen = await run([step], rules=POSITIVE, limits=keys)
    assert (result.outcome, result.usage.model_calls, len(seen)) == (reason, calls, calls)
    assert codes(result)[-1] == last_issue


async def test_a_cut_off_reply_names_the_limit():
    result, calls = await run([cut_off("{")], limits={"output_tokens": 50})
    assert calls[0].output_tokens == 50
    assert "50 output tokens (output_tokens)" in result.failure.summary


@pytest.mark.parametrize("raised", [KeyError("private"), asyncio.CancelledError("private")])
async def test_a_crash_is_an_internal_error_that_quotes_nothing(raised):
    def crash(_):
        raise raised

    result, _ = await run([crash])
    assert result.outcome == "internal_error"
    assert b"private" not in result.to_json()


async def test_a_transient_error_spends_a_call_but_no_attempt_and_enters_no_prompt():
    result, calls = await run([error(), error("unavailable"), GOOD], limits={"attempts": 1})
    assert (result.value, result.usage.model_calls, len(result.attempts)) == (GOOD, 3, 1)
    assert calls[0] == calls[2]


@pytest.mark.parametrize(("level", "spent"), [("standard", 1), ("ephemeral", 2)])
async def test_a_turned_away_call_is_free_for_a_request_that_waits(level, spent):
    async with scripted([error("unavailable"), GOOD], level=level) as (runtime, _):
        result = await handle(runtime, Policy(Patience.OUTAGES))
    assert (result.value, result.usage.model_calls) == (GOOD, spent)


@pytest.mark.parametrize(
    ("configured", "own", "asked", "attempts"),
    [(None, None, None, 2), (4, None, None, 4), (4, 3, None, 3), (4, 3, 1, 1), (1, 3, 5, 3)],
)
async def test_the_intent_overrides_the_config_and_a_request_only_tightens(
    configured, own, asked, attempts
):
    settings, request = {"limits": {"attempts": configured}}, {"limits": {"attempts": asked}}
    result, _ = await run(["no"], settings, request=request, limits={"attempts": own})
    assert len(result.attempts) == attempts


async def test_a_library_call_may_loosen_a_limit():
    async with scripted(["no"]) as (runtime, _):
        result = await runtime.run("T", "x", limits={"attempts": 4})
    assert len(result.attempts) == 4


async def test_a_request_may_add_a_time_limit():
    result, _ = await run([NEVER], request={"limits": {"timeout": "50ms"}})
    assert result.failure.summary == "The time limit of 50ms (timeout) was reached."


async def test_a_past_deadline_costs_no_call():
    result, calls = await run([GOOD], request={"deadline": "2020-01-01T00:00:00Z"})
    assert (result.outcome, calls) == ("expired", [])


async def test_a_deadline_ends_a_call_in_flight():
    async with scripted([NEVER], limits={"timeout": "1h"}) as (runtime, _):
        soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(milliseconds=100)
        result = await runtime.run("T", "x", deadline=soon)
    assert (result.outcome, codes(result)) == ("expired", [("guardrail", "deadline")])


async def test_a_cancel_stays_a_cancel_and_frees_its_place():
    called = asyncio.Event()
    steps = [lambda _: called.set() or NEVER, GOOD]
    settings = {"providers": {"default": {"max_concurrency": 1}}}
    async with scripted(steps, settings, limits={"timeout": "1h"}) as (runtime, _):
        tasks = [asyncio.create_task(runtime.run("T", "x")) for _ in range(2)]
        await called.wait()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        assert [task.cancelled() for task in tasks] == [True, True]
        assert (await runtime.run("T", "x")).value == GOOD
        assert runtime.engine.in_flight["T", "1"] == 0


async def test_a_rule_without_retry_rejects_at_once():
    result, calls = await run([BAD], rules=[POSITIVE[0] | {"retry": False}])
    assert (result.outcome, len(calls)) == ("rejected", 1)


async def test_a_warning_is_recorded_and_passes():
    result, _ = await run([BAD], rules=[POSITIVE[0] | {"severity": "warn", "retry": False}])
    assert (result.value, result.issues[0].severity) == (BAD, "warn")


async def test_input_is_never_a_template():
    _, calls = await run([GOOD], prompt="Mail: {{ input }}", request={"input": "{{ 7 * 7 }}"})
    assert calls[0].turns[0].text == "Mail: {{ 7 * 7 }}"
    assert "7" not in calls[0].prefix.system


@pytest.mark.parametrize(
    ("keys", "asked", "policy", "reason", "says"),
    [
        ({"input": {"type": "object"}}, {}, {}, "invalid_request", "object"),
        ({"prompt": "{{ input + 1 }}"}, {}, {}, "invalid_request", "The prompt fails"),
        ({}, {"limits": {"cost": 1}}, {}, "invalid_request", "needs a price"),
        ({"name": "Tally"}, {"intent": "taly"}, {}, "unknown_intent", "Did you mean Tally?"),
        ({}, {"version": "9"}, {}, "unknown_intent", "no version '9'"),
        ({"enabled": False}, {}, {}, "disabled", "disabled"),
        ({}, {}, {"may_run": lambda _: False}, "not_allowed", "may not run"),
        ({"level": "critical"}, {}, {"has_audit": False}, "not_allowed", "audit"),
    ],
)
async def test_a_refused_request_costs_no_call(keys, asked, policy, reason, says):
    async with scripted([GOOD], **keys) as (runtime, model):
        result = await handle(runtime, Policy(Patience.NOTHING, **policy), **asked)
    assert (result.outcome, len(model.calls), result.issues[0].source) == (reason, 0, "request")
    assert says in result.failure.summary
    assert (result.intent is None) == (reason == "unknown_intent" or "may_run" in policy)


@pytest.mark.parametrize(
    ("shape", "reply", "value"),
    [
        ({"kind": "text"}, '{"value": 1}', '{"value": 1}'),
        ({"kind": "text"}, "<think>hm</think>Four.", "Four."),
        ({"kind": "primitive", "type": "integer"}, '{"value": "4"}', 4),
        ({"kind": "primitive", "type": "boolean"}, "false", False),
        ({"kind": "primitive", "type": "string", "enum": ["low"]}, "Low", "low"),
        ({"kind": "primitive", "type": "date"}, '{"value": "2027-01-05"}', "2027-01-05"),
        (shaped({"type": "array", "items": {"type": "integer"}}), '{"value": []}', []),
        (shaped({"type": ["integer", "null"]}), '{"value": null}', None),
        (shaped({"type": "object"}), '{"value": 1}', {"value": 1}),
    ],
)
async def test_each_shape_comes_out_of_its_envelope(shape, reply, value):
    result, _ = await run([reply], shape=shape)
    assert (result.success, result.value) == (True, value)


async def test_without_repair_a_fence_fails_the_attempt():
    result, _ = await run(['```json\n{"bay": 4}\n```', GOOD], repair=False)
    assert codes(result) == [("reply", "invalid_json")]
