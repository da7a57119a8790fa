import pytest

from tests.integration.providers.server import ask
from tests.integration.providers.test_openai import LINKED, PDF, PNG
from tests.unit.runtime.harness import codes
from worker.runtime.result import Usage

KIND = {"kind": "anthropic"}
CACHED = {"cache_control": {"type": "ephemeral"}}


def text(words):
    return {"type": "text", "text": words}


def message(*blocks, stop="end_turn", **fields):
    usage = {"input_tokens": 10, "output_tokens": 2, "cache_read_input_tokens": None}
    return 200, {"content": blocks, "stop_reason": stop, "usage": usage} | fields


GOOD = message(text('{"bay": 4}'))


async def test_a_call_is_in_the_messages_format(monkeypatch):
    monkeypatch.setenv("TEST_KEY", "k-1")
    result, server = await ask(
        message(text("4")),
        provider=KIND | {"api_key_env": "TEST_KEY"},
        shape={"kind": "primitive", "type": "integer"},
        params={"output_config": {"effort": "low"}},
    )
    (body,), (request,) = server.bodies, server.requests
    assert (result.value, request.path) == (4, "/v1/messages")
    assert request.headers["x-api-key"] == "k-1"
    assert request.headers["anthropic-version"] == "2023-06-01"
    assert body["system"][0].pop("text").startswith("Find the bay.")
    assert body == {
        "model": "m",
        "system": [{"type": "text"} | CACHED],
        "output_config": {
            "effort": "low",
            "format": {"type": "json_schema", "schema": {"type": "integer"}},
        },
        "messages": [{"role": "user", "content": [text("bay 4")]}],
        "max_tokens": 4096,
    }


@pytest.mark.parametrize(("cache", "mark"), [(True, CACHED), (False, {})])
async def test_the_cache_mark_ends_the_stable_part(cache, mark):
    examples = [{"input": "bay 1", "output": {"bay": 1}}]
    _, server = await ask(GOOD, provider=KIND | {"prompt_cache": cache}, examples=examples)
    assert [turn["content"] for turn in server.bodies[0]["messages"]] == [
        [text("bay 1")],
        [text('{"bay": 1}') | mark],
        [text("bay 4")],
    ]


async def test_cached_tokens_count_as_input():
    usage = {"input_tokens": 10, "output_tokens": 2}
    usage |= {"cache_read_input_tokens": 100, "cache_creation_input_tokens": 20}
    prices = {"m": {"input": 4, "output": 20, "cache_read": 0.4, "cache_write": 5}}
    result, _ = await ask(
        message(text('{"bay":4}'), usage=usage), provider=KIND | {"prices": prices}
    )
    assert result.usage == Usage(1, 130, 2, 0.00022)


async def test_text_blocks_are_joined_past_thinking():
    blocks = {"type": "thinking", "thinking": '{"bay": 5}'}, text('{"bay"'), text(": 4}")
    result, _ = await ask(message(*blocks), provider=KIND)
    assert result.value == {"bay": 4}


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (message(text('{"bay": 5}'), stop="max_tokens"), "cut_off"),
        (message(text('{"bay": 5}'), stop="model_context_window_exceeded"), "cut_off"),
        (message(text('{"bay": 5}'), stop="schema_enforcement_failed"), "discarded"),
        (message(text('{"bay": 5}'), stop="pause_turn"), "discarded"),
        (message(text('{"bay": 5}'), stop="a_new_reason"), "discarded"),
        (message(), "empty"),
    ],
)
async def test_an_unusable_reply_fails_its_attempt(step, code):
    result, server = await ask(step, GOOD, provider=KIND)
    assert (result.value, codes(result)) == ({"bay": 4}, [("reply", code)])
    assert server.bodies[1]["messages"][-1]["role"] == "user"


async def test_a_refusal_gives_its_explanation():
    step = message(stop="refusal", stop_details={"category": None, "explanation": "Unsafe."})
    result, _ = await ask(step, provider=KIND)
    assert (result.outcome, result.failure.summary) == ("refused", "The model refused: Unsafe.")


async def test_attachments_become_blocks():
    _, server = await ask(GOOD, provider=KIND, options={"attachments": [PNG, PDF, LINKED]})
    assert server.bodies[0]["messages"][0]["content"] == [
        {"type": "image", "source": {"type": "base64"} | PNG},
        {"type": "document", "source": {"type": "base64"} | PDF},
        {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}},
        text("bay 4"),
    ]
