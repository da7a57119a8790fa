"""A provider's `auth`: the platform's own identity, through the platform's own library."""

from worker.providers.identity.renewal import Identity
from worker.providers.identity.settings import AuthSettings

__all__ = ["AuthSettings", "Identity"]
