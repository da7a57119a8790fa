"""The `http_api` section of the configuration."""

from typing import Self

from pydantic import Field, PositiveInt, model_validator

from worker.agents.access import is_loopback
from worker.formats.globs import Globs
from worker.formats.sections import RelativePath, Section

NAME = "http_api"  # where a log line or a span has a route's name
PATH = "/v1/intents/"


class HttpApiSettings(Section):
    """Makes `serve` answer POST /v1/intents/NAME."""

    host: str = Field("127.0.0.1", min_length=1)
    """Beyond loopback it needs a token."""
    port: int = Field(8080, ge=0, le=65535)
    """0 takes a free port, which the log names."""
    token_env: str | None = Field(None, min_length=1)
    """The environment variable that holds the bearer token."""
    token_file: RelativePath | None = None
    """Or the file that holds it, which may change without a restart."""
    intents: Globs = Field(default_factory=lambda: ["*"])
    """Globs of the intents that callers may run."""
    concurrency: PositiveInt = 64
    """Requests under way. One more gets 429."""

    @property
    def has_token(self) -> bool:
        return bool(self.token_env or self.token_file)

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if self.token_env and self.token_file:
            raise ValueError("give token_env or token_file, not both")
        if not self.has_token and not is_loopback(self.host):
            raise ValueError(
                f"'{self.host}' is not a loopback address, so it needs a bearer token: "
                "give token_env or token_file"
            )
        return self
