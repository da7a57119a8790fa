"""A span for each request, for each run of a step, and for each call or replay.

Imported only when tracing is on.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.sampling import ParentBasedTraceIdRatio
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from worker.concurrency.tasks import until
from worker.formats import strictjson
from worker.observe.settings import TracingSettings
from worker.providers.settings import ProviderSettings
from worker.providers.vendors import KINDS
from worker.runtime.events import Event, ModelCalled, Replayed
from worker.runtime.request import InvalidRequest, Request
from worker.runtime.result import IntentRef, Origin, Result
from worker.runtime.withholding import content_withheld

log = logging.getLogger(__name__)
_W3C = TraceContextTextMapPropagator()
_LONGEST_CONTENT = 8192  # bytes: thousands of spans may wait for a collector


class _Exporter(OTLPSpanExporter):
    """Logs when exporting starts to fail and when it works again, in place of every retry."""

    _is_failing = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        outcome = SpanExportResult.FAILURE
        try:
            outcome = super().export(spans)
        finally:
            was_failing, self._is_failing = self._is_failing, outcome != SpanExportResult.SUCCESS
            if self._is_failing and not was_failing:
                log.warning("traces_not_exported")
            elif was_failing and not self._is_failing:
                log.info("traces_exported_again")
        return outcome


class Traces:
    """Also an observer. Spans leave through a bounded queue and a thread: no request waits."""

    def __init__(
        self, settings: TracingSettings, providers: Mapping[str, ProviderSettings]
    ) -> None:
        self._content = settings.content
        self._providers = {name: _about_provider(one) for name, one in providers.items()}
        release = version("intent-worker")
        service = {"service.name": settings.service_name, "service.version": release}
        is_sampler_set = os.environ.get("OTEL_TRACES_SAMPLER")
        self._provider = TracerProvider(
            sampler=None if is_sampler_set else ParentBasedTraceIdRatio(settings.sample_ratio),
            resource=Resource.create(service).merge(OTELResourceDetector().detect()),
            shutdown_on_exit=False,
        )
        self._provider.add_span_processor(BatchSpanProcessor(_Exporter(settings.url())))
        self._tracer = self._provider.get_tracer("intent-worker", release)

    @staticmethod
    def parent(headers: Iterable[tuple[str, bytes | None]]) -> Context:
        """Empty where the record has no valid `traceparent`."""
        carrier = {
            name.lower(): value.decode("latin-1")
            for name, value in headers
            if value and name.lower() in _W3C.fields
        }
        return _W3C.extract(carrier, Context())

    def request(
        self, parent: Context, origin: Origin, group: str, route: str
    ) -> AbstractContextManager[Span]:
        attributes: dict[str, Any] = {
            "messaging.system": "kafka",
            "messaging.operation.name": "process",
            "messaging.operation.type": "process",
            "messaging.destination.name": origin.topic,
            "messaging.destination.partition.id": str(origin.partition),
            "messaging.kafka.offset": origin.offset,
            "messaging.consumer.group.name": group,
            "intent.route": route,
        }
        return self._span(f"process {origin.topic}", parent, SpanKind.CONSUMER, attributes)

    def http_request(
        self, headers: Iterable[tuple[bytes, bytes]], folder: str, intent: str, route: str
    ) -> AbstractContextManager[Span]:
        """For a POST to the intent's name in that folder."""
        attributes = {
            "http.request.method": "POST",
            "http.route": f"{folder}{{name}}",
            "url.scheme": "http",
            "url.path": folder + intent,
            "intent.route": route,
        }
        parent = self.parent((name.decode("latin-1"), value) for name, value in headers)
        return self._span(f"POST {folder}{{name}}", parent, SpanKind.SERVER, attributes)

    @contextmanager
    def step(self, label: str) -> Iterator[Callable[[Result[Any]], None]]:
        """Without a request's span around it, as in a shadow, there is none."""
        if not trace.get_current_span().is_recording():
            yield lambda _: None
            return
        name = f"step {label.partition('[')[0]}"
        with self._span(name, None, SpanKind.INTERNAL, {"intent.step": label}) as span:
            yield partial(_describe, span)

    @contextmanager
    def _span(
        self, name: str, parent: Context | None, kind: SpanKind, attributes: dict[str, Any]
    ) -> Iterator[Span]:
        """Model calls that are made inside become its children."""
        with self._tracer.start_as_current_span(
            name,
            parent,
            kind,
            attributes,
            record_exception=False,  # its text may quote the input
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except BaseException:
                _fail(span, "given_up")
                raise

    def conclude(self, span: Span, request: Request | InvalidRequest, result: Result[Any]) -> bytes:
        """Returns the `traceparent` for the result's record."""
        if span.is_recording():
            span.set_attribute("messaging.message.id", result.id)
            _describe(span, result)
            if self._content and not content_withheld.get():
                span.set_attributes(_content(request, result))
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, trace.set_span_in_context(span))
        return carrier["traceparent"].encode()

    def __call__(self, event: Event) -> None:
        if isinstance(event, ModelCalled) and trace.get_current_span().is_recording():
            self._add_call(event)
        elif isinstance(event, Replayed) and trace.get_current_span().is_recording():
            # With no tokens or cost, which the span of the call itself has had.
            self._tracer.start_span("replay", attributes=_about_intent(event.intent)).end()

    def _add_call(self, event: ModelCalled) -> None:
        reason = event.finish_reason or None
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": event.model,
            "gen_ai.usage.input_tokens": event.input_tokens,
            "gen_ai.usage.output_tokens": event.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": event.cache_read_tokens or None,
            "gen_ai.response.finish_reasons": reason and [strictjson.encodable(reason[:100])],
            "intent.provider": event.provider,
            "intent.cost": event.cost,
            **self._providers[event.provider],
            **_about_intent(event.intent),
        }
        now = time.time_ns()
        span = self._tracer.start_span(
            f"chat {event.model}",
            kind=SpanKind.CLIENT,
            attributes=_without_none(attributes),
            start_time=now - int(event.seconds * 1e9),
        )
        if event.status != "ok":
            _fail(span, event.status)
        span.end(now)

    async def close(self, seconds: float) -> None:
        """Sends what is queued. A daemon thread does it, so that a dead collector holds no exit."""
        sending = threading.Thread(target=self._provider.shutdown, daemon=True)
        sending.start()
        await until(lambda: not sending.is_alive(), seconds)
        if sending.is_alive():
            log.warning("traces_not_flushed")


def _describe(span: Span, result: Result[Any]) -> None:
    attributes = {
        "intent.outcome": result.outcome,
        "intent.attempts": len(result.attempts),
        "intent.model_calls": result.usage.model_calls,
        "intent.cost": result.usage.cost,
        "intent.from_memory": result.from_memory,
        "intent.answered_by": result.answered_by,
        "intent.confidence": result.confidence,
    }
    span.set_attributes(_without_none(attributes | _about_intent(result.intent)))
    if result.failure:
        _fail(span, result.outcome)


def _fail(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _without_none(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}


def _about_intent(intent: IntentRef | None) -> dict[str, Any]:
    return {"intent.name": intent.name, "intent.version": intent.version} if intent else {}


def _about_provider(settings: ProviderSettings) -> dict[str, Any]:
    url, vendor = urlsplit(settings.base_url or ""), settings.about_vendor()
    is_known = settings.kind in KINDS and vendor.name != "compatible"
    return {
        "gen_ai.provider.name": (vendor.trace_name or vendor.name) if is_known else settings.kind,
        "server.address": url.hostname,
        "server.port": url.port or {"http": 80, "https": 443}.get(url.scheme),
    }


def _content(request: Request | InvalidRequest, result: Result[Any]) -> dict[str, str]:
    parts = {
        "intent.input": request.input if isinstance(request, Request) else None,
        "intent.value": result.value,
        "intent.summary": result.failure and result.failure.summary,
    }
    encoded = {
        key: part.encode() if isinstance(part, str) else strictjson.encode(part)
        for key, part in _without_none(parts).items()
    }
    return {key: text[:_LONGEST_CONTENT].decode(errors="ignore") for key, text in encoded.items()}
