"""The vendors' batch APIs: `by_file.py` for `kind: openai`, `inline.py` for `kind: anthropic`."""

from worker.providers.batches.base import Batches, NotCreatedError, NotRunError, Search, Status

__all__ = ["Batches", "NotCreatedError", "NotRunError", "Search", "Status"]
