"""Model providers, and the queues in front of them. These names are all that a new one needs."""

from worker.providers.calls import (
    Attachment,
    Call,
    Cause,
    Prefix,
    ProviderError,
    Reply,
    Token,
    ToolCall,
    ToolOutput,
    Turn,
)
from worker.providers.provider import Provider
from worker.providers.settings import ProviderSettings

__all__ = [
    "Attachment",
    "Call",
    "Cause",
    "Prefix",
    "Provider",
    "ProviderError",
    "ProviderSettings",
    "Reply",
    "Token",
    "ToolCall",
    "ToolOutput",
    "Turn",
]
