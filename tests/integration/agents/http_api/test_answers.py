import pytest

from worker.concurrency.tasks import until
from worker.providers import Cause, ProviderError
from worker.runtime.events import Finished, Shadowed

JSON = {"Content-Type": "application/json"}


async def test_a_success_is_the_document_with_200(serve):
    api = await serve()
    named = await api.ask("héllo", "open.echo", id="r-1", intent="OPEN.ECHO", context={"a": 1})
    document = named.json()
    assert (named.status_code, named.headers["Content-Type"]) == (200, "application/json")
    assert [document[key] for key in ("id", "value", "context")] == ["r-1", "héllo", {"a": 1}]
    ids = [(await api.ask()).json()["id"] for _ in range(2)]
    assert len(set(ids)) == 2
    told = [(one.result.id, one.route) for one in api.events if isinstance(one, Finished)]
    assert told == [(one, "http_api") for one in ("r-1", *ids)]


async def test_the_tenant_comes_back(serve):
    assert (await (await serve()).ask(tenant="acme")).json()["tenant"] == "acme"


@pytest.mark.parametrize(
    ("name", "fields", "reason", "calls"),
    [
        ("Open.Count", {}, "attempts_exhausted", 2),
        ("Open.Count", {"limits": {"attempts": 1}}, "attempts_exhausted", 1),
        ("Open.Count", {"limits": {"attempts": 5}}, "attempts_exhausted", 2),
        ("Open.Echo", {"answer": "mine"}, "not_allowed", 0),
        ("Open.Echo", {"deadline": "2001-01-01T00:00:00Z"}, "expired", 0),
        ("Open.Critical", {}, "not_allowed", 0),
        ("Open.Paused", {}, "disabled", 0),
    ],
)
async def test_a_failure_is_the_document_with_422(serve, name, fields, reason, calls):
    api = await serve()
    response = await api.ask("no number", name, **fields)
    assert (response.status_code, response.json()["failure"]["reason"]) == (422, reason)
    assert len(api.model.calls) == calls


async def test_a_provider_that_turns_calls_away_is_not_waited_for(serve):
    api = await serve()
    api.model.error = ProviderError(Cause.RATE_LIMIT, "later", retry_after=3600)
    response = await api.ask()
    assert (response.status_code, response.json()["failure"]["reason"]) == (422, "provider_error")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "not valid JSON"),
        (b'{"input": NaN}', "not valid JSON"),
        (b'{"input": "\xff"}', "not valid JSON"),
        (b"[" * 900, "not valid JSON"),
        (b'"text"', "a JSON object with `input`"),
        (b"{}", "no `input`"),
        (b'{"inptu": 1}', "Did you mean 'input'"),
        (b'{"input": 1, "limits": {"attempts": 0}}', "In `limits`"),
        (b'{"input": 1, "intent": "Secret.Plan"}', "The path names Open.Echo"),
        (b'{"input": 1, "intent": ["Open.Echo"]}', "The path names Open.Echo"),
    ],
    ids=lambda one: one[:20],
)
async def test_what_is_no_request_gets_400_with_the_cause(serve, body, words):
    api = await serve()
    response = await api.client.post("Open.Echo", content=body, headers=JSON)
    assert response.status_code == 400
    assert words in response.json()["detail"]
    assert (len(api.model.calls), api.endpoint.refused[400]) == (0, 1)


async def test_an_intent_that_is_not_served_cannot_be_told_from_none(serve):
    hiding = await serve(intents="open.*")
    lacking = await serve({"name": "Open.Echo"})
    for name in ("Secret.Plan", "secret.plan", "Secret.Pla", "Open.Ecko", "", "a/%ff"):
        for fields in ({}, {"version": "9"}, {"unknown": 1}):
            one, other = [await api.ask("hi", name, **fields) for api in (hiding, lacking)]
            assert (one.status_code, other.status_code, one.text) == (404, 404, other.text)
    assert "Did you mean 'Open.Echo'" in (await hiding.ask("hi", "Open.Ecko")).text


async def test_a_request_may_name_a_version_and_is_shadowed_if_it_does_not(serve):
    api = await serve(
        {"name": "Open.Echo"}, {"name": "Open.Echo", "version": "2", "rollout": {"shadow": "100%"}}
    )
    assert (await api.ask(version=2)).json()["intent"]["version"] == "2"
    assert (await api.ask(version=3)).status_code == 404
    assert (await api.ask()).json()["intent"]["version"] == "1"
    await until(lambda: isinstance(api.events[-1], Shadowed))
    assert api.events[-1].agreed


async def test_only_a_post_to_an_intent_is_answered(serve):
    api = await serve()
    for method in ("GET", "HEAD", "PUT", "OPTIONS"):
        response = await api.client.request(method, "Open.Echo")
        assert (response.status_code, response.headers["Allow"]) == (405, "POST")
    assert (await api.client.get(f"{api.endpoint.address}/metrics")).status_code == 404
