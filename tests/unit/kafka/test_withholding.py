"""Under `content: none`, nothing of an input is in a failure, a log line or a trace."""

import json
import logging

import pytest
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.harness.planting import PLACEHOLDER, REDACT, Planter
from tests.unit.kafka.world import until
from worker.observe.logs import JsonFormatter
from worker.plugin import Plugin, ToolSpec
from worker.providers.calls import ProviderError
from worker.testing import refusal, tool_call

SHAPE = {
    "type": "object",
    "properties": {"said": {"type": "string"}},
    "additionalProperties": False,
}
FATES = {
    "passes": ({}, "success"),
    "breaks_a_rule": (
        {"rules": [{"path": "said", "one_of": ["-"], "message": "{{ value }}"}]},
        "attempts_exhausted",
    ),
    "is_rejected": ({"rules": [{"path": "said", "one_of": ["-"], "retry": False}]}, "rejected"),
    "runs_out": (
        {"rules": [{"path": "said", "one_of": ["-"]}], "limits": {"model_calls": 1}},
        "model_calls_exhausted",
    ),
    "makes_keys": ({}, "attempts_exhausted"),
    "refuses": ({}, "refused"),
    "abstains": ({"abstain": True}, "abstained"),
    "errs": ({}, "provider_error"),
    "is_judged": ({"judge": {"criteria": "None."}}, "attempts_exhausted"),
    "crashes": ({"validators": ["crash"]}, "internal_error"),
    "uses_a_tool": (
        {"tools": ["desk.Find"], "limits": {"model_calls": 2}},
        "model_calls_exhausted",
    ),
    "has_bad_input": ({"input": {"type": "integer"}}, "invalid_request"),
    "misfits": ({}, "rejected"),
}


class Desk(Plugin):
    id = "desk"

    def register(self, registry):
        async def crash(value, _):
            raise ValueError(value)

        registry.validator("crash", crash)

    def tools(self):
        return [ToolSpec("Find", "Finds.", {"type": "object"})]

    async def invoke(self, tool, args):
        raise LookupError(args)


def quoting(call):
    """A model, and a provider, that repeat the input wherever they can."""
    text = call.turns[call.question_at].text
    if call.prefix.name == "verdict":
        return {"pass": False, "findings": [text]}
    fate = next(name for name in FATES if f"Fate {name}." in call.messages[0]["content"])
    return {
        "makes_keys": {text: 1},
        "refuses": refusal(text),
        "abstains": {"abstain": text},
        "errs": ProviderError("bad_request", text, blames_input=True),
        "uses_a_tool": tool_call("desk.Find", q=text),
    }.get(fate, {"said": text})


@pytest.mark.parametrize("delivery", ["at_least_once"])
@pytest.mark.parametrize(
    ("seed", "redact", "content"), [(1, REDACT, "none"), (2, None, "none"), (3, REDACT, "full")]
)
async def test_no_planted_value_is_in_a_failure_a_log_line_or_a_trace(
    world, caplog, monkeypatch, seed, redact, content
):
    planter, spans, sent = Planter(seed), InMemorySpanExporter(), []
    monkeypatch.setattr(
        "worker.observe.traces.BatchSpanProcessor", lambda _: SimpleSpanProcessor(spans)
    )
    caplog.set_level(logging.DEBUG, "worker")
    caplog.handler.setFormatter(JsonFormatter(content=True))
    world._complete = lambda call: sent.append(json.dumps(call.messages)) or quoting(call)
    world.plugins = [Desk()]
    world.more_settings = {"log": {"content": True}, "tracing": {"content": True}}
    common = {"shape": {"kind": "schema", "schema": SHAPE}, "level": "critical", "redact": redact}
    world.more_intents = [
        {"name": fate, "instruction": f"Fate {fate}.", **common, **keys}
        for fate, (keys, _) in FATES.items()
    ]
    for fate in [*FATES] * 3:
        world.produce(json.dumps({"id": fate, "intent": fate, "input": planter.data()}).encode())
    world.produce(planter.text().encode(), json.dumps({planter.text(): 1}).encode())
    world.produce(json.dumps({"intent": "passes", "input": 1, "deadline": planter.text()}).encode())
    output = {"topic": "out", "when": "document.id == 'misfits'", "schema": {"type": "null"}}
    monkeypatch.setattr(world, "store", lambda checkpoints: world.checkpoints.update(checkpoints))
    async with world.workers(content=content, audit="audit", outputs=[output]):
        await until(lambda: world.offset() == 3 * len(FATES) + 3)

    documents = [one.get("document", one) for one in world.documents]
    outcomes = {d["id"]: d["failure"]["reason"] if d["failure"] else "success" for d in documents}
    assert outcomes.items() >= {(fate, outcome) for fate, (_, outcome) in FATES.items()}
    values = json.dumps([one.pop("value") for one in documents], ensure_ascii=False)
    assert planter.found_in(values)
    assert not PLACEHOLDER.search(values)
    assert bool(planter.found_in("".join(sent))) == (not redact)
    traced = json.dumps(
        [dict(span.attributes) for span in spans.get_finished_spans()], ensure_ascii=False
    )
    for told in (json.dumps(world.documents, ensure_ascii=False), caplog.text, traced):
        assert bool(planter.found_in(told)) == (content == "full"), planter.found_in(told)


@pytest.mark.parametrize("delivery", ["at_least_once"])
@pytest.mark.parametrize(("cause", "content"), [("server_error", "full"), ("unavailable", "none")])
async def test_a_providers_words_about_one_input_are_in_no_other_requests_failure(
    world, cause, content
):
    world._complete = lambda call: ProviderError(cause, f"HTTP 500: not {call.turns[0].text}")
    world.produce(*(f"private {n}" for n in range(8)))
    async with world.workers(content=content) as worker:
        await until(
            lambda: any(t.circuit.is_open for t in worker._runtime.engine.gateway.targets())
        )
        summary = (await worker._runtime.run("Echo", "a stranger's")).failure.summary
    assert summary.endswith(f"is down: {cause.replace('_', ' ')} (HTTP 500).")
