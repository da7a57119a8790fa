import json

import httpx
import msgspec
import pytest
from aiohttp import web

from tests.harness.batches import KEY
from tests.harness.vendors import Use, sdk
from tests.integration.providers.batches.jobs import call, only, outcomes, prepare, started, submit
from worker.plugin import ToolSpec
from worker.providers import Prefix, ProviderError, ProviderSettings
from worker.providers.batches import NotRunError, Status
from worker.providers.hosted import HostedProvider
from worker.providers.settings import Price

TOOLS = (ToolSpec("find", "Finds it.", {"type": "object"}),)


async def test_each_call_gets_its_own_reply_at_half_price(server, batches):
    texts = [f'{n}: "é"\n\u2028{"x" * 3000}' for n in range(200)]  # several slices, both ways
    job_id = await submit(batches, texts)
    assert await batches.status(job_id) == Status(False)
    with pytest.raises(ProviderError, match="no results yet"):
        await outcomes(batches, job_id)
    server.end()
    assert await batches.status(job_id) == Status(True)
    replies = await outcomes(batches, job_id)
    assert list(replies) != sorted(replies)
    assert [replies[n].text for n in range(200)] == texts
    assert Price(input=1e6, output=2e6).of(replies[0]) == (100 + 2 * 10) / 2
    assert (server.submitted(), server.total()) == (dict.fromkeys(texts, 1), 0)


@pytest.mark.parametrize("model", ["m", "gpt-6-luna"])  # which takes tools only by Responses
async def test_an_item_is_an_ordinary_call_less_its_tier(server, model):
    bodies = []
    server.respond = lambda text, body: bodies.append(body) or Use("find", {"sku": text})
    tier = {"openai": {"service_tier": "flex"}, "anthropic": {"speed": "fast"}}[server.kind]
    prefix = Prefix(model, "Look.", params={"metadata": {"user_id": "u"}} | tier, tools=TOOLS)
    async with started(server.settings()) as provider:
        job_id = await submit(provider.batches, ["A-1"], prefix=prefix)
        server.end()
        (reply,) = (await outcomes(provider.batches, job_id, prefix)).values()
        ordinary = await provider.complete(call("A-1", prefix))
    assert bodies[0] | tier == bodies[1] != bodies[0]
    assert (server.jobs[0].api == "responses") == (server.kind == "openai" and model != "m")
    assert sdk.request_misfits(server.jobs[0].api, bodies[0]) == []
    assert reply.tool_calls[0].arguments == ordinary.tool_calls[0].arguments == '{"sku": "A-1"}'
    assert reply.signed["author"] == ordinary.signed["author"]
    assert (reply.price_factor, ordinary.price_factor) == (0.5, 1)


async def test_calls_may_share_a_job_as_the_vendor_allows(server, batches):
    prefixes = [Prefix("m", "A"), Prefix("m", "B"), Prefix("gpt-6-luna", "A")]
    prefixes.append(Prefix("gpt-6-luna", "A", tools=TOOLS))
    kinds = [batches.kind(call("x", prefix)) for prefix in prefixes]
    assert kinds[0] == kinds[1]
    assert len(set(kinds)) == {"openai": 3, "anthropic": 1}[server.kind]


async def test_a_job_that_is_as_large_as_allowed_is_taken(server, batches):
    assert batches.most_calls <= server.most_calls
    assert batches.most_bytes + batches.most_calls + 1000 <= server.most_bytes
    batches.most_bytes = 1000
    with pytest.raises(ProviderError, match="that a batch job holds") as raised:
        batches.line("t1-0", call("x" * 1000))
    assert raised.value.blames_input
    with pytest.raises(ValueError, match="cannot be the id"):
        batches.line("topic:0", call("x"))


async def test_an_item_fails_as_an_ordinary_call_would(server):
    errors = {
        "long": (400, "prompt is too long"),
        "setting": (400, "temperature is not supported"),
        "busy": (429, "Slow down."),
        "model": (404, "No such model."),
        "broken": (500, f"Oh no, {KEY}."),
        "overloaded": (529, "Overloaded."),
    }
    server.respond = lambda text, body: server.error(*errors[text])
    async with started(server.settings()) as provider:
        job_id = await submit(provider.batches, errors)
        server.end()
        found = await outcomes(provider.batches, job_id)
        for number, text in enumerate(errors):
            with pytest.raises(ProviderError) as raised:
                await provider.complete(call(text))
            assert vars(found[number]) == vars(raised.value)
    assert found[0].blames_input
    assert "[secret]" in found[4].detail


@only("openai")
async def test_a_reply_is_treated_as_an_ordinary_one(server, batches):
    thrown_away = {"error": {"code": "json_validate_failed", "failed_generation": "{"}}
    answers = {"key": f"It is {KEY}.", "bad": web.json_response(thrown_away, status=400)}
    server.respond = lambda text, body: answers[text]
    job_id = await submit(batches, answers)
    server.end()
    found = await outcomes(batches, job_id)
    assert found[0].text == "It is [secret]."
    assert (found[1].text, found[1].finish) == ("{", "discarded")


async def test_a_job_that_expires_gives_what_was_done(server, batches):
    job_id = await submit(batches, ["done", "late", "lost"])
    server.end(expires=lambda text: text == "late", lost=lambda text: text == "lost")
    assert await batches.status(job_id) == Status(True)
    found = await outcomes(batches, job_id)
    assert (found[0].text, type(found[1]), 2 in found) == ("done", NotRunError, False)


async def test_a_cancelled_job_runs_no_more_and_may_be_cancelled_again(server, batches):
    job_id = await submit(batches, ["a"])
    await batches.cancel(job_id)
    server.end()
    await batches.cancel(job_id)
    await batches.cancel("unknown")
    assert isinstance((await outcomes(batches, job_id))[0], NotRunError)


async def test_a_cancel_that_is_refused_says_so(server, batches):
    job_id = await submit(batches, ["a"])
    server.trouble = lambda request: (
        server.error(429, "Wait.") if request.method == "POST" else None
    )
    with pytest.raises(ProviderError, match="rate limit"):
        await batches.cancel(job_id)


@only("openai")
@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (("token_limit_exceeded", "Enqueued token limit reached. Limit: 90,000."), "rate_limit"),
        (("model_not_found", "The Batch API does not support it."), "unknown_model"),
        (("invalid_json_line", "This line of the file is not JSON."), "bad_request"),
    ],
)
async def test_a_job_that_fails_gives_its_cause_and_blames_no_input(
    server, batches, failure, cause
):
    job_id = await submit(batches, ["a"])
    server.end(failure=failure)
    status = await batches.status(job_id)
    assert (status.is_over, status.error.cause, status.error.blames_input) == (True, cause, False)
    assert status.error.detail == f"the job failed: {failure[1]}"
    assert await outcomes(batches, job_id) == {}


async def test_forgetting_leaves_nothing_at_the_vendor_but_spares_a_running_job(server, batches):
    server.respond = lambda text, body: text if text == "a" else server.error(400, "No.")
    job_id = await submit(batches, ["a", "b"])
    await batches.forget(job_id)
    server.end()
    server.go_away()
    await batches.forget(job_id)
    server.come_back()
    assert len(await outcomes(batches, job_id)) == 2
    await batches.forget(job_id)
    assert (server.files, await outcomes(batches, job_id)) == ({}, {})


async def test_only_the_vendors_own_404_ends_a_job(server, batches):
    status = await batches.status("no/such job")
    assert status.is_over
    assert "no longer has" in status.error.detail
    job_id = await submit(batches, ["a"])
    for cause, response in {
        "unknown_model": web.Response(status=404, text="default backend - 404"),
        "bad_key": server.error(401, "No."),
        "unavailable": server.error(503, "No."),
        "server_error": web.Response(text="<p>Sign in</p>"),
    }.items():
        server.trouble = lambda request, response=response: response
        with pytest.raises(ProviderError) as raised:
            await batches.status(job_id)
        assert raised.value.cause == cause


async def test_a_download_that_breaks_off_raises_and_can_be_repeated(server, batches):
    job_id = await submit(batches, ["a", "b"])
    server.end()
    server.cut_downloads = 1
    with pytest.raises(ProviderError, match="connection broke"):
        await outcomes(batches, job_id)
    assert len(await outcomes(batches, job_id)) == 2


@only("anthropic")
async def test_the_key_goes_to_no_other_host_whatever_the_job_says(server, batches):
    job_id = await submit(batches, ["a"])
    server.end()
    with type(server)() as other:
        server.jobs[0].about["results_url"] = f"{other.url}/messages/batches/{job_id}/results"
        assert (await outcomes(batches, job_id))[0].text == "a"
        moved = web.Response(status=307, headers={"location": server.jobs[0].about["results_url"]})
        server.trouble = lambda request: moved if request.path.endswith("results") else None
        with pytest.raises(ProviderError, match="HTTP 307"):
            await outcomes(batches, job_id)
    assert other.requests == []


async def test_every_request_keeps_the_query_of_base_url(server):
    queries = []
    server.trouble = lambda request: queries.append(request.query.getall("team"))
    async with started(server.settings() | {"base_url": f"{server.url}?team=a"}) as provider:
        job_id = await submit(provider.batches, ["a"])
        server.end()
        await provider.batches.find("t1", 0, 0, 2, None)
        assert len(await outcomes(provider.batches, job_id)) == 1
    assert queries == [["a"]] * len(server.requests)


async def test_a_body_with_no_marked_end_is_held_against_the_jobs_counts():
    async def unmarked():
        yield b'{"custom_id": "t1-0", "result": {"type": "expired"}}\n'

    def answer(request):
        if request.url.path.endswith("/results"):
            response = httpx.Response(200, content=unmarked())
            del response.headers["transfer-encoding"]
            return response
        assert request.method == "GET" or len(json.loads(request.content)["requests"]) == 2
        job = {"id": "j", "processing_status": "ended", "created_at": "2026-01-01T00:00:00Z"}
        return httpx.Response(200, json=job | {"request_counts": {"expired": 2}})

    async with started({"kind": "anthropic", "batch": True}, httpx.MockTransport(answer)) as one:
        job_id = await one.batches.create(await prepare(one.batches, ["a", "b"]))
        with pytest.raises(ProviderError, match="cut short"):
            await outcomes(one.batches, job_id)


@pytest.mark.parametrize(
    ("kind", "line", "cause"),
    [
        ("openai", {"response": None, "error": {"code": "request_timeout"}}, "server_error"),
        ("openai", {"response": None, "error": {"code": "invalid_request"}}, "bad_request"),
        ("openai", {"response": {"status_code": 429, "body": None}}, "rate_limit"),
        ("openai", {"response": {"status_code": 200, "body": {"choices": []}}}, "server_error"),
        ("openai", [], "server_error"),
        ("anthropic", {"result": {"type": "errored", "error": {"type": "billing"}}}, "no_credit"),
        ("anthropic", {"result": {"type": "succeeded", "message": 4}}, "server_error"),
        ("anthropic", {"result": {"type": "new"}}, "server_error"),
        ("anthropic", msgspec.Raw(b'{"custom_id": "t1-0", oops'), "server_error"),
    ],
)
def test_an_odd_line_is_a_failed_call(kind, line, cause):
    batches = HostedProvider(ProviderSettings(kind=kind, batch=True)).batches
    with pytest.raises(ProviderError) as raised:
        batches.read(msgspec.json.encode(line), call("a"))
    assert raised.value.cause == cause
