import pytest
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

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
