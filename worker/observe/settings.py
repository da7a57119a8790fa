"""The `http` and `log` sections of the configuration."""

from typing import Annotated, Literal

from pydantic import Field

from worker.sections import Lowered, Section


class HttpSettings(Section):
    """Serves /metrics, /healthz and /readyz."""

    host: str = "127.0.0.1"
    port: int = Field(9464, ge=0, le=65535)
    """0 takes a free port, which the log names."""


class LogSettings(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], Lowered] = "info"
    content: bool = False
    """Also log values, replies, summaries and exception texts, which may quote the input."""
