import pytest

from tests.integration.providers.server import GOOD, ask, chat

PNG = {"media_type": "image/png", "data": "aGk="}
PDF = {"media_type": "application/pdf", "data": "aGk="}
LINKED = {"media_type": "image/png", "url": "https://example.com/a.png"}


async def test_a_call_holds_nothing_optional():
    _, server = await ask(GOOD)
    (body,), (request,) = server.bodies, server.requests
    assert (request.path, request.headers.get("authorization")) == ("/v1/chat/completions", None)
    assert body["messages"].pop(0)["content"].startswith("Find the bay.")
    schema = {"type": "object", "properties": {"bay": {"type": "integer"}}, "required": ["bay"]}
    named = {"name": "T", "strict": True, "schema": schema | {"additionalProperties": False}}
    assert body == {
        "model": "m",
        "response_format": {"type": "json_schema", "json_schema": named},
        "messages": [{"role": "user", "content": "bay 4"}],
        "max_tokens": 4096,
    }


@pytest.mark.parametrize(("mode", "sent"), [("json", {"type": "json_object"}), ("prompt", None)])
async def test_weaker_modes_send_no_schema(mode, sent):
    _, server = await ask(GOOD, provider={"structured_output": mode})
    assert server.bodies[0].get("response_format") == sent


async def test_the_intents_params_go_over_the_providers():
    _, server = await ask(GOOD, provider={"params": {"seed": 1, "top_p": 1}}, params={"seed": 2})
    assert (server.bodies[0]["seed"], server.bodies[0]["top_p"]) == (2, 1)


async def test_attachments_are_sent_with_every_attempt():
    _, server = await ask(chat(""), GOOD, options={"attachments": [PNG, PDF, LINKED]})
    file = {"filename": "attachment.pdf", "file_data": "data:application/pdf;base64,aGk="}
    parts = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}},
        {"type": "file", "file": file},
        {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}},
    ]
    assert [body["messages"][1]["content"][1:] for body in server.bodies] == [parts, parts]


async def test_cached_tokens_have_their_own_price():
    usage = {"prompt_tokens": 1000, "completion_tokens": 10}
    usage["prompt_tokens_details"] = {"cached_tokens": 800}
    prices = {"m": {"input": 1, "output": 10, "cache_read": 0.1}}
    result, _ = await ask(chat('{"bay":4}', usage=usage), provider={"prices": prices})
    assert result.usage.cost == 0.00038
