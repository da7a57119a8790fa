import pytest

from tests.harness.vendors import sdk
from tests.integration.providers.server import ask
from tests.integration.providers.test_openai import LINKED, PDF
from tests.unit.runtime.harness import codes
from worker.runtime.result import Usage

API = {"api": "responses"}


def said(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]} | fields


def response(*items, status="completed", reason=None, **fields):
    details = {"incomplete_details": {"reason": reason} if reason else None}
    return 200, {"status": status, "output": items, "error": None} | details | fields


GOOD, DOUBTFUL = response(said('{"bay": 4}')), said('{"bay": 5}')


async def test_params_are_respelled_and_nothing_is_stored():
    params = {"reasoning_effort": "low", "reasoning": {"summary": "auto"}, "verbosity": "low"}
    _, server = await ask(GOOD, provider=API, params=params | {"logprobs": True})
    (body,) = server.bodies
    assert (server.requests[0].path, sdk.request_misfits("responses", body)) == (
        "/v1/responses",
        [],
    )
    assert body["text"].pop("format").keys() == {"type", "name", "strict", "schema"}
    assert [turn["role"] for turn in body.pop("input")] == ["system", "user"]
    assert body == {
        "model": "m",
        "store": False,
        "reasoning": {"summary": "auto", "effort": "low"},
        "text": {"verbosity": "low"},
        "include": ["message.output_text.logprobs"],
        "max_output_tokens": 4096,
    }


async def test_attachments_become_parts():
    linked_pdf = {"media_type": "application/pdf", "url": "https://example.com/a.pdf"}
    _, server = await ask(GOOD, provider=API, options={"attachments": [LINKED, PDF, linked_pdf]})
    data = "data:application/pdf;base64,aGk="
    assert server.bodies[0]["input"][1]["content"][1:] == [
        {"type": "input_image", "image_url": LINKED["url"], "detail": "auto"},
        {"type": "input_file", "filename": "attachment.pdf", "file_data": data},
        {"type": "input_file", "file_url": linked_pdf["url"]},
    ]


async def test_reasoning_and_commentary_are_no_part_of_the_answer():
    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Five?"}]}
    step = response(thought, said("Let me see.", phase="commentary"), said("Four."))
    result, _ = await ask(step, provider=API, shape={"kind": "text"})
    assert result.value == "Four."


@pytest.mark.parametrize(
    ("step", "issue"),
    [
        (response(DOUBTFUL, status="incomplete", reason="max_output_tokens"), "cut_off"),
        (response(DOUBTFUL, status="incomplete", reason="steered"), "discarded"),
        (response(DOUBTFUL, status="incomplete"), "discarded"),
        (response(DOUBTFUL | {"status": "incomplete"}), "discarded"),
        (response(DOUBTFUL, usage={"input_tokens": 1, "output_tokens": 4096}), "cut_off"),
        (response(), "empty"),
        (response(DOUBTFUL, status="failed", error={"code": "server_error"}), "server_error"),
        (response(status="failed", error={"code": "rate_limit_exceeded"}), "rate_limit"),
        *((response(DOUBTFUL, status=one), "server_error") for one in ("cancelled", "in_progress")),
        (response(None), "server_error"),
    ],
)
async def test_a_reply_that_is_not_whole_is_no_answer(step, issue):
    result, _ = await ask(step, GOOD, provider=API)
    assert (result.value, [code for _, code in codes(result)]) == ({"bay": 4}, [issue])


@pytest.mark.parametrize(
    ("step", "outcome"),
    [
        (response(said("") | {"content": [{"type": "refusal", "refusal": "No."}]}), "refused"),
        (response(DOUBTFUL, status="incomplete", reason="content_filter"), "refused"),
        (response(status="failed", error={"code": "invalid_image"}), "provider_error"),
    ],
)
async def test_a_refusal_is_not_asked_for_again(step, outcome):
    result, server = await ask(step, GOOD, provider=API)
    assert (result.outcome, len(server.bodies)) == (outcome, 1)


@pytest.mark.parametrize(("price", "cost"), [({}, 0.00089), ({"cache_write": 1}, 0.00074)])
async def test_a_cache_write_costs_a_quarter_more_unless_it_has_a_price(price, cost):
    usage = {"input_tokens": 1000, "output_tokens": 10}
    usage["input_tokens_details"] = {"cached_tokens": 400, "cache_write_tokens": 600}
    prices = {"m": {"input": 1, "output": 10, "cache_read": 0.1} | price}
    result, _ = await ask(response(DOUBTFUL, usage=usage), provider=API | {"prices": prices})
    assert result.usage == Usage(1, 1000, 10, cost)
