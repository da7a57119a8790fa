import json
import shutil

import pytest

from tests.conftest import unavailable
from tests.release import scenario
from tests.release.comparing import assert_kept, types_in
from tests.release.surface import SECTIONS
from worker.testing import ScriptedProvider


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server"):
        unavailable("no redis-server on PATH")
    with scenario.redis_server(tmp_path) as server:
        yield server


@pytest.mark.parametrize("section", SECTIONS)
def test_the_public_surface_has_only_grown(surface, section):
    assert_kept(surface[section], SECTIONS[section]())


async def test_the_built_in_limits_stay():
    model = ScriptedProvider(["no line"])
    async with scenario.runtime(model) as runtime:
        by_default = await runtime.run("Lines.Read", "x")
        insistent = await runtime.run("Lines.Read", "x", limits={"attempts": 99})
    limits = len(by_default.attempts), insistent.usage.model_calls, model.calls[0].output_tokens
    assert limits == (2, 6, 4096)


@pytest.mark.parametrize("section", ["settings", "fingerprints"])
def test_a_project_opens_as_it_did(stored, section):
    assert_kept(stored[section], scenario.opened_project()[section])


async def test_a_canary_takes_the_same_keys(stored):
    assert await scenario.canary_keys(ScriptedProvider(["Short."])) == stored["canary"]


async def test_a_stored_memory_entry_spares_the_call(stored, redis):
    (client, memory), model = redis, ScriptedProvider()
    client.set(stored["memory"]["key"], stored["memory"]["entry"])
    result = await scenario.ask_with_memory(model, memory)
    assert (result.from_memory, list(model.calls)) == (True, [])
    assert result.to_dict()["value"] == json.loads(stored["memory"]["entry"])["value"]


async def test_a_new_memory_entry_is_one_that_the_release_would_use(stored, redis):
    (client, memory), old = redis, json.loads(stored["memory"]["entry"])
    await scenario.ask_with_memory(ScriptedProvider([old["value"]]), memory)
    assert client.keys() == [stored["memory"]["key"]]
    new = json.loads(client.get(stored["memory"]["key"]))
    assert_kept(types_in(("entry", old)), types_in(("entry", new)))
    assert new["format"] == old["format"]
