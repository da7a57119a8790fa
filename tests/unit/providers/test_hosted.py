import json

import httpx
import pytest

from tests.unit.runtime.harness import codes, no_backoff  # noqa: F401
from worker import Runtime
from worker.providers.chat import Chat
from worker.providers.messages import Messages

TEXT = {"type": "text", "text": "Four."}
GOOD = {
    "openai": {"choices": [{"message": {"content": "Four."}}]},
    "anthropic": {"content": [TEXT]},
}


async def ask(kind, first):
    """The result, and the number of calls. Every later call gets a good body."""
    calls = []

    def answer(request):
        calls.append(request)
        return httpx.Response(200, text=json.dumps(first if len(calls) == 1 else GOOD[kind]))

    settings = {"providers": {"default": {"kind": kind, "model": "m"}}}
    async with Runtime(settings, transport=httpx.MockTransport(answer)) as runtime:
        return await runtime.run({"name": "T", "instruction": "Say."}, "x"), len(calls)


@pytest.mark.parametrize("fault", [KeyError, TypeError, AttributeError, ValueError])
@pytest.mark.parametrize(("kind", "adapter"), [("openai", Chat), ("anthropic", Messages)])
async def test_a_bug_in_an_adapter_is_not_paid_for_twice(kind, adapter, fault, monkeypatch):
    def read(self, body, call):
        raise fault

    monkeypatch.setattr(adapter, "read", read)
    result, calls = await ask(kind, GOOD[kind])
    assert (result.outcome, calls) == ("internal_error", 1)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("openai", [1]),
        ("openai", {"choices": [{"message": {"tool_calls": [{}]}}]}),
        ("openai", {"choices": "\udcff"}),
        ("anthropic", {}),
        ("anthropic", {"content": ["\udcff"]}),
        ("anthropic", {"content": [{"type": "text"}]}),
        ("anthropic", {"content": [{"type": "tool_use", "name": "n"}]}),
    ],
    ids=ascii,
)
async def test_a_malformed_body_is_the_providers_error_and_is_asked_for_again(kind, body):
    result, calls = await ask(kind, body)
    assert (result.value, codes(result), calls) == ("Four.", [("provider", "server_error")], 2)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("anthropic", {"content": [{"type": "thinking", "text": None}, TEXT | {"id": None}]}),
        ("anthropic", {"content": [TEXT], "stop_details": "none", "stop_reason": 0}),
        ("openai", {"choices": [*GOOD["openai"]["choices"], None], "\udcff": 1}),
        ("openai", {"choices": [{"message": {"content": "Four.", "tool_calls": {}}}]}),
        ("openai", {"choices": [{"message": {"content": [{"text": {"a": 1}}, TEXT]}}]}),
    ],
)
async def test_an_odd_field_that_is_not_needed_costs_no_second_call(kind, body):
    result, calls = await ask(kind, body)
    assert (result.value, calls) == ("Four.", 1)
