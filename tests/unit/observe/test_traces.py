import pytest
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from worker.observe import traces
from worker.observe.settings import TracingSettings
from worker.providers import ProviderSettings
from worker.runtime.events import ModelCalled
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
