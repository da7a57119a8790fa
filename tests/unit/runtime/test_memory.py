import pytest

from tests.unit.runtime.harness import intent, scripted
from worker.runtime.memory import LocalStore, MemorySettings
from worker.runtime.result import Usage
from worker.testing import error

LOCAL = {"memory": {"kind": "local"}}


async def test_an_accepted_value_is_reused_as_a_copy():
    async with scripted([{"bay": 4}, {"bay": 5}], LOCAL) as (runtime, _):
        (await runtime.run("T", {"a": 1, "b": 2})).value.clear()
        again = await runtime.run("T", {"b": 2, "a": 1})
    assert (again.value, again.from_memory, again.intent.version) == ({"bay": 4}, True, "1")
    assert (again.usage, again.attempts) == (Usage(), ())


@pytest.mark.parametrize(
    ("edit", "given", "options"),
    [
        ({}, 1, {}),
        ({}, "1", {"attachments": [{"media_type": "image/png", "data": "aGk="}]}),
        ({"instruction": "Find the dock."}, "1", {}),
        ({"model": "other"}, "1", {}),
    ],
)
async def test_another_question_is_a_miss(edit, given, options):
    async with scripted([{"bay": 4}, {"bay": 5}], LOCAL) as (runtime, _):
        await runtime.run("T", "1")
        runtime.catalog.replace(intent(**edit))
        assert (await runtime.run("T", given, **options)).value == {"bay": 5}


@pytest.mark.parametrize(
    ("settings", "keys", "first"),
    [(None, {}, {"bay": 4}), (LOCAL, {"memory": False}, {"bay": 4}), (LOCAL, {}, "no")],
)
async def test_nothing_is_kept_when_off_opted_out_or_failed(settings, keys, first):
    async with scripted([first, {"bay": 5}], settings, limits={"attempts": 1}, **keys) as (one, _):
        await one.run("T", "x")
        assert (await one.run("T", "x")).value == {"bay": 5}


async def test_a_value_that_no_longer_passes_is_replaced():
    shut = set()
    code = {"Open": lambda value: "Shut." if value["bay"] in shut else None}
    async with scripted([{"bay": 4}, {"bay": 5}], LOCAL, code, validators="Open") as (runtime, _):
        await runtime.run("T", "x")
        shut.add(4)
        results = [await runtime.run("T", "x") for _ in range(2)]
    assert [(r.value["bay"], r.from_memory, r.issues) for r in results] == [
        (5, False, ()),
        (5, True, ()),
    ]


async def test_the_local_store_is_bounded_and_drops_the_least_used():
    store = LocalStore(MemorySettings(max_bytes=3000))
    for key in "abac":
        await store.put(key, b"x" * 1000, 1)
    await store.put("huge", b"x" * 3000, 1)
    assert [key for key in ("a", "b", "c", "huge") if await store.get(key, 1)] == ["a", "c"]


async def test_a_fallbacks_answer_is_not_remembered_as_the_first_models():
    settings = LOCAL | {"providers": {"default": {"fallback": {"model": "small"}}}}
    async with scripted([error("no_credit"), {"bay": 1}, {"bay": 4}], settings) as (runtime, _):
        first, second, third = [await runtime.run("T", "x") for _ in range(3)]
    assert (first.value, first.attempts[0].model) == ({"bay": 1}, "small")
    assert (second.value, second.from_memory, third.from_memory) == ({"bay": 4}, False, True)


async def test_a_fallbacks_answer_that_an_earlier_release_stored_is_a_miss():
    async with scripted([{"bay": 1}, {"bay": 4}], LOCAL) as (runtime, _):
        await runtime.run("T", "x")
        entries = runtime.engine.memory.store._entries
        ((key, entry),) = entries.items()
        entries[key] = entry.replace(b'"model":"default"', b'"model":"small"')
        assert (await runtime.run("T", "x")).value == {"bay": 4}
