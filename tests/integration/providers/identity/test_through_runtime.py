"""A provider with `auth`, from its settings to the model's API."""

import pytest

from tests.integration.providers.server import ask_at, runtime_at
from worker.providers.identity import renewal

each_kind = pytest.mark.parametrize("kind", ["azure", "google", "aws"])


@each_kind
async def test_a_workload_identity_gets_an_answer_with_no_key(cloud, kind):
    getattr(cloud, f"{kind}_federated")()
    async with runtime_at(f"{cloud.url}/v1", {"auth": {"kind": kind}}) as runtime:
        results = [await runtime.run("T", "bay 4") for _ in range(2)]
    assert [result.failure for result in results] == [None, None]
    assert (len(cloud.asked), len(cloud.calls)) == (1, 2)


@each_kind
async def test_a_token_that_the_api_refuses_is_hidden_and_replaced(cloud, kind, monkeypatch):
    monkeypatch.setattr(renewal, "_REFUSED_SECONDS", 0)
    getattr(cloud, f"{kind}_federated")()
    async with runtime_at(f"{cloud.url}/v1", {"auth": {"kind": kind}}) as runtime:
        await runtime.run("T", "bay 4")
        cloud.revoked.add(cloud.issued[0])
        refused = await runtime.run("T", "bay 4")
        assert "[secret] is not accepted" in refused.failure.summary
        assert (await runtime.run("T", "bay 4")).failure is None


@each_kind
async def test_an_identity_that_is_refused_makes_no_call(cloud, kind):
    getattr(cloud, f"{kind}_federated")()
    cloud.trouble = 403, "denied"
    result = await ask_at(f"{cloud.url}/v1", {"auth": {"kind": kind}})
    assert "gave no token: HTTP 403, denied" in result.failure.summary
    assert not cloud.calls
