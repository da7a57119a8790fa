import pytest
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.unit.runtime.steps.harness import bench, pipeline, step
from worker.observe import traces
from worker.observe.settings import TracingSettings
from worker.providers import ProviderSettings
from worker.runtime.events import ModelCalled, Replayed
from worker.runtime.result import IntentRef, Origin


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ({}, "openai"),
        ({"base_url": "https://r.openai.azure.com"}, "azure.ai.openai"),
        ({"vendor": "gemini"}, "gcp.gemini"),
        ({"vendor": "groq"}, "groq"),
        ({"kind": "anthropic", "base_url": "http://gateway"}, "anthropic"),
        ({"kind": "scripted"}, "scripted"),
    ],
)
async def test_a_calls_span_names_the_vendor_and_the_finish_reason(monkeypatch, provider, name):
    exporter = InMemorySpanExporter()
    monkeypatch.setattr(traces, "_Exporter", lambda url: exporter)
    tracing = traces.Traces(TracingSettings(), {"p": ProviderSettings(**provider)})
    intent = IntentRef("T", "1", "code", "f")
    with tracing.request(tracing.parent([]), Origin("t", 0, 0), "g", "r"):
        tracing(ModelCalled(intent, "r-1", "p", "m", "ok", 0.1, finish_reason="length"))
    await tracing.close(5)
    said = exporter.get_finished_spans()[0].attributes
    assert said["gen_ai.provider.name"] == name
    assert said["gen_ai.response.finish_reasons"] == ("length",)


async def test_a_replay_is_a_child_span_with_no_cost_and_none_without_a_request(monkeypatch):
    exporter = InMemorySpanExporter()
    monkeypatch.setattr(traces, "_Exporter", lambda url: exporter)
    tracing = traces.Traces(TracingSettings(), {})
    replayed = Replayed(IntentRef("T", "1", "code", "f"), "r-1")
    tracing(replayed)
    with tracing.request(tracing.parent([]), Origin("t", 0, 0), "g", "r"):
        tracing(replayed)
    await tracing.close(5)
    replay, request = exporter.get_finished_spans()
    assert (replay.name, replay.parent.span_id) == ("replay", request.context.span_id)
    assert replay.attributes == {"intent.name": "T", "intent.version": "1"}


async def test_each_run_of_a_step_is_a_child_of_the_request_with_its_own_calls(monkeypatch):
    exporter = InMemorySpanExporter()
    monkeypatch.setattr(traces, "_Exporter", lambda url: exporter)
    async with bench(pipeline(step("Count"), step("Upper", each="[input, input]"))) as b:
        tracing = traces.Traces(TracingSettings(), b.runtime.settings.providers)
        b.runtime.engine.events.subscribe(tracing)
        b.runtime.engine.step_span, b.model.seconds = tracing.step, 0
        with tracing.request(tracing.parent([]), Origin("t", 0, 0), "g", "r"):
            await b.run()
    await tracing.close(5)
    spans = {span.context.span_id: span for span in exporter.get_finished_spans()}
    steps = [spans[span.parent.span_id] for span in spans.values() if span.name == "chat m"]
    assert [(span.attributes["intent.step"], span.attributes["intent.name"]) for span in steps] == [
        ("count", "Count"),
        ("upper[0]", "Upper"),
        ("upper[1]", "Upper"),
    ]
    assert {spans[span.parent.span_id].name for span in steps} == {"process t"}
