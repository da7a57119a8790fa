"""The `plugins` and `agents` sections of the configuration."""

from typing import Any

from pydantic import Field, model_validator

from worker.formats.durations import PositiveDuration
from worker.formats.sections import RelativePath, Section


class SecretSource(Section):
    env: str | None = None
    file: RelativePath | None = None

    @model_validator(mode="after")
    def _has_one(self) -> "SecretSource":
        if bool(self.env) == bool(self.file):
            raise ValueError("give env or file")
        return self


class PluginSettings(Section):
    use: str
    """An entry point's name, or `package.module:Class`."""
    settings: dict[str, Any] = Field(default_factory=dict)
    secrets: dict[str, SecretSource] = Field(default_factory=dict)
    tool_timeout: PositiveDuration = 60.0

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: Any) -> Any:
        return {"use": given} if isinstance(given, str) else given


class AgentSettings(Section):
    data_source_items: bool = True
    """false: neither models nor MCP clients may read any item."""
