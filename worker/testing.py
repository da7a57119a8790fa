"""For tests of your own intents and failure paths: a model that does as it is told.

model = ScriptedProvider([error("unavailable"), {"sku": "A1192"}, {"sku": "A-1192"}])
async with Runtime.from_config(providers={"default": model}) as runtime:
    result = await runtime.run("Orders.Extract", email)
"""

from typing import Any

from worker.formats import strictjson
from worker.providers.calls import Call, Cause, ProviderError, Reply, ToolCall
from worker.providers.scripted import Delayed, ScriptedProvider

__all__ = [
    "Call",
    "Reply",
    "ScriptedProvider",
    "cut_off",
    "delayed",
    "error",
    "refusal",
    "tool_call",
]


def refusal(text: str = "I cannot help with that.") -> Reply:
    return Reply(text, "refused", 1, 1)


def cut_off(text: str) -> Reply:
    """A reply that reached the limit of output tokens."""
    return Reply(text, "cut_off", 1, 1)


def error(cause: Cause | str = "server_error", retry_after: float | None = None) -> ProviderError:
    """rate_limit, unavailable, no_connection, bad_key, no_credit, unknown_model, bad_request,
    server_error or timeout."""
    return ProviderError(cause, "scripted", retry_after)


def tool_call(name: str, **arguments: Any) -> Reply:
    """The model asks for a tool, named as in the intent."""
    call = ToolCall("call_1", name.replace(".", "_"), strictjson.dumps(arguments))
    return Reply("", "stop", 1, 1, tool_calls=(call,))


def delayed(seconds: float, step: Any) -> Delayed:
    return Delayed(seconds, step)
