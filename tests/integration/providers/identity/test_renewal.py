import asyncio
from types import SimpleNamespace

import pytest

from tests.integration.providers.identity.cloud import token_in
from worker.concurrency.tasks import until
from worker.providers import Cause, ProviderError
from worker.providers.identity import renewal


@pytest.fixture
def clock(monkeypatch):
    """The identity's own, which moves only as the test says."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(renewal, "time", clock)
    return clock


@pytest.fixture
async def identity(cloud, started, clock):
    cloud.google_federated()
    return await started("google")


async def token(identity):
    return token_in(await identity.headers("http://127.0.0.1/v1", {}, b""))


async def renewed(identity):
    await until(lambda: not identity._renewal)


async def test_many_calls_share_one_fetch_which_outlives_the_call_that_began_it(cloud, identity):
    cloud.gate.clear()
    first, *others = (asyncio.create_task(token(identity)) for _ in range(200))
    await until(lambda: cloud.asked)
    first.cancel()
    await asyncio.wait([first])
    cloud.gate.set()
    assert await asyncio.gather(*others) == cloud.issued * 199
    assert len(cloud.asked) == 1


async def test_no_call_waits_for_a_renewal_while_the_token_is_valid(cloud, identity, clock):
    old = await token(identity)
    cloud.gate.clear()
    clock.now = 3000
    assert await token(identity) == old
    await until(lambda: len(cloud.asked) == 2)
    assert await token(identity) == old
    cloud.gate.set()
    await renewed(identity)
    new = await token(identity)
    assert cloud.issued == [old, new]
    escaped = new.replace("/", "\\/")
    assert identity.hide(f"{old} {escaped}", in_answer=True) == "[secret] [secret]"


async def test_a_token_serves_through_an_outage_until_it_expires(cloud, identity, clock, caplog):
    old = await token(identity)
    cloud.trouble = 503, "busy"
    for now in (3000, 3000.5, 3500):
        clock.now = now
        assert await token(identity) == old
        await renewed(identity)
    assert len(cloud.asked) == 3
    assert caplog.messages.count("token_not_renewed") == 1
    clock.now = 3590
    with pytest.raises(ProviderError, match="no connection"):
        await token(identity)
    cloud.trouble, clock.now = None, 3592
    assert await token(identity) == cloud.issued[1]


async def test_refusals_renew_the_token_soon_but_not_for_every_call(cloud, identity, clock):
    for tenth in range(120):
        clock.now = tenth / 10
        assert await token(identity) == cloud.issued[tenth // 50]
        identity.refused()
    assert len(cloud.asked) == 3


async def test_a_refused_token_still_serves_if_no_other_comes(cloud, identity, clock):
    old = await token(identity)
    identity.refused()
    cloud.trouble, clock.now = "hangs up", 10
    assert await token(identity) == old


async def test_a_silent_token_service_is_an_outage(cloud, identity, clock, monkeypatch):
    cloud.gate.clear()
    with monkeypatch.context() as patch:
        patch.setattr(renewal, "FETCH_SECONDS", 0.05)
        with pytest.raises(ProviderError, match="no token came") as raised:
            await token(identity)
    assert raised.value.cause is Cause.NO_CONNECTION
    cloud.gate.set()
    clock.now = 2
    assert await token(identity) in cloud.issued


async def test_closing_does_not_wait_for_a_fetch(cloud, identity):
    cloud.gate.clear()
    call = asyncio.create_task(token(identity))
    await until(lambda: cloud.asked)
    await identity.close()
    with pytest.raises(ProviderError, match="no token came"):
        await call


@pytest.mark.parametrize(
    ("keys", "words"), [({"token": "two\nlines"}, "is no token"), ({"life": -5}, "has expired")]
)
async def test_a_token_that_cannot_serve_is_not_sent(cloud, identity, keys, words):
    vars(cloud).update(keys)
    with pytest.raises(ProviderError, match=words):
        await token(identity)


async def test_keys_that_never_expire_are_read_again(cloud, started, clock):
    cloud.aws_keys()
    identity = await started("aws")
    await token(identity)
    cloud.set(AWS_ACCESS_KEY_ID="AKIDNEXT")
    clock.now = 301
    await token(identity)
    await renewed(identity)
    assert "=AKIDNEXT/" in await token(identity)
