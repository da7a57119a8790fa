"""The `http`, `log` and `tracing` sections of the configuration."""

import os
from typing import Annotated, Literal

from pydantic import Field

from worker.formats.sections import Lowered, Section, WebAddress


class HttpSettings(Section):
    """Serves /metrics, /healthz and /readyz."""

    host: str = "127.0.0.1"
    port: int = Field(9464, ge=0, le=65535)
    """0 takes a free port, which the log names."""


class LogSettings(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], Lowered] = "info"
    content: bool = False
    """Also log values, replies, summaries and exception texts, which may quote the input."""


_ENDPOINT_VARIABLES = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")


class TracingSettings(Section):
    """Needs the `otel` extra. OpenTelemetry's own variables win over these keys."""

    enabled: bool = True
    endpoint: WebAddress | None = None
    """A collector that takes OTLP over HTTP. Default: http://localhost:4318."""
    service_name: str = Field("intent-worker", min_length=1)
    sample_ratio: float = Field(1.0, ge=0, le=1)
    """Of the requests that bring no `traceparent`; the others follow its decision."""
    content: bool = False
    """Also record inputs, values and summaries."""

    def url(self) -> str | None:
        """None leaves it to the exporter, which reads the variables."""
        if not self.endpoint or any(map(os.environ.get, _ENDPOINT_VARIABLES)):
            return None
        return self.endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"


def wanted_tracing(section: TracingSettings | None) -> TracingSettings | None:
    """On with the section or with a variable that names a collector, unless either says no."""
    exporters = os.environ.get("OTEL_TRACES_EXPORTER", "").lower()
    is_disabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    if is_disabled or (exporters and "otlp" not in exporters):
        return None
    if section:
        return section if section.enabled else None
    return TracingSettings() if exporters or any(map(os.environ.get, _ENDPOINT_VARIABLES)) else None


def tracing_protocol() -> str:
    names = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    return next(filter(None, map(os.environ.get, names)), "http/protobuf")
