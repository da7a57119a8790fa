"""A span for each run over HTTP. Imported only when tracing is on."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from opentelemetry.trace import Span, SpanKind, StatusCode

from worker.agents.http_api.settings import NAME, PATH
from worker.observe.traces import Traces

_ROUTE = f"{PATH}{{name}}"


class ApiTraces(Traces):
    @contextmanager
    def call(self, headers: Iterable[tuple[bytes, bytes]], intent: str) -> Iterator[Span]:
        """Continues the caller's `traceparent`. Model calls made inside become its children."""
        attributes = {
            "http.request.method": "POST",
            "http.route": _ROUTE,
            "url.scheme": "http",
            "url.path": PATH + intent,
            "intent.route": NAME,
        }
        with self._tracer.start_as_current_span(
            f"POST {_ROUTE}",
            self.parent((name.decode("latin-1"), value) for name, value in headers),
            SpanKind.SERVER,
            attributes,
            record_exception=False,  # its text may quote the input
            set_status_on_exception=False,
        ) as span:
            try:
                yield span
            except BaseException:
                span.set_attribute("error.type", "given_up")
                span.set_status(StatusCode.ERROR)
                raise
