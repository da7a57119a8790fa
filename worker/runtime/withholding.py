"""Whether the work at hand is under `content: none`, which outranks any `content: true`."""

from contextvars import ContextVar

content_withheld: ContextVar[bool] = ContextVar("content_withheld", default=False)
