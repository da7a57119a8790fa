import json

import pytest

from tests.harness.redis import PASSWORD, RedisServer
from tests.unit.runtime.harness import scripted
from worker import ConfigError
from worker.runtime import memory

STORED = (
    b'{"format":1,"value":{"bay":81234567890123457},"intent":{"name":"T","version":"1",'
    b'"source":"code","fingerprint":"0123456789abcdef"},"provider":"default","model":"default"}'
)


@pytest.fixture
def redis(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_REDIS", PASSWORD)
    with RedisServer(tmp_path) as server:
        server.memory = {"kind": "redis", "url": server.url, "password_env": "TEST_REDIS"}
        yield server


async def answer(redis, bay, **keys):
    async with scripted([{"bay": bay}], {"memory": redis.memory}, **keys) as (runtime, _):
        result = await runtime.run("T", "x")
    return result.success and result.value["bay"], result.from_memory


async def test_runtimes_share_an_entry_that_expires_and_says_who_decided(redis):
    assert [await answer(redis, bay) for bay in (4, 5)] == [(4, False), (4, True)]
    (key,) = redis.client.keys("intent-worker:T:*")
    assert 0 < redis.client.ttl(key) <= 86400
    entry, expected = json.loads(redis.client.get(key)), json.loads(STORED)
    entry["intent"]["fingerprint"] = "0123456789abcdef"
    assert entry == expected | {"value": {"bay": 4}}


@pytest.mark.parametrize(
    ("stored", "outcome"),
    [
        (STORED, (81234567890123457, True)),
        (STORED.replace(b'"format":1', b'"format":2'), (5, False)),
        (b'{"format":1,"value":"not a bay"}', (5, False)),
        (b"\xff", (5, False)),
    ],
)
async def test_only_a_sound_entry_of_this_format_is_a_hit(redis, stored, outcome):
    await answer(redis, 4)
    (key,) = redis.client.keys()
    redis.client.set(key, stored)
    assert await answer(redis, 5) == outcome


async def test_an_outage_costs_misses_and_memory_returns_after_it(redis, monkeypatch):
    monkeypatch.setattr(memory, "_REST_SECONDS", 0)
    async with scripted([{"bay": 4}], {"memory": redis.memory}) as (runtime, _):
        results = [await runtime.run("T", "x")]
        redis.kill()
        results.append(await runtime.run("T", "x"))
        redis.start()
        results += [await runtime.run("T", "x") for _ in range(2)]
    assert [result.value for result in results] == [{"bay": 4}] * 4
    assert [result.from_memory for result in results] == [False, False, False, True]


@pytest.mark.parametrize(("wait", "limits"), [("100ms", {}), ("1h", {"timeout": "2s"})])
async def test_a_hanging_server_costs_a_miss_even_under_a_time_limit(redis, wait, limits):
    await answer(redis, 4, limits=limits)
    redis.memory["timeout"] = wait
    with redis.frozen():
        assert await answer(redis, 5, limits=limits) == (5, False)


async def test_a_wrong_password_costs_a_miss_and_a_warning(redis, monkeypatch, caplog):
    monkeypatch.setenv("TEST_REDIS", "wrong")
    assert await answer(redis, 4) == (4, False)
    assert caplog.messages == ["memory_unavailable"]


async def test_an_address_that_is_not_redis_is_a_config_error():
    with pytest.raises(ConfigError, match=r"memory\.url"):
        async with scripted([], {"memory": {"kind": "redis", "url": "127.0.0.1"}}):
            pass
