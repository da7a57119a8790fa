"""A second runtime on a catalog leaves the first as it was."""

import asyncio
import gc
import json
import weakref

import pytest

from worker import DefinitionError, FileCatalog, InMemoryCatalog, Runtime
from worker.plugin import Plugin, ToolSpec
from worker.testing import ScriptedProvider

PLAIN = {"name": "Plain", "instruction": "Say.", "validators": ["Check"]}
NEEDY = {"name": "Needy", "instruction": "Say.", "provider": "spare", "tools": ["desk.Get"]}


class Desk(Plugin):
    id = "desk"

    def tools(self):
        return [ToolSpec("Get", "Reads a ticket.")]


class Passing(Plugin):
    id = "passing"

    def register(self, registry):
        registry.validator("Check", lambda value: None)


def first_on(catalog):
    providers = {"default": ScriptedProvider("first"), "spare": ScriptedProvider("spare")}
    return Runtime(catalog=catalog, providers=providers, plugins=[Desk(), Passing()])


def second_on(catalog):
    """It lacks what NEEDY needs, and its validator passes nothing."""
    providers, validators = {"default": ScriptedProvider("second")}, {"Check": lambda value: "No."}
    return Runtime(catalog=catalog, providers=providers, validators=validators)


def write(folder, *definitions):
    for definition in definitions:
        (folder / f"{definition['name']}.intent.json").write_text(json.dumps(definition))


def names(runtime):
    return {intent.name: intent.describe().instruction for intent in runtime.catalog.snapshot}


def in_memory(*definitions):
    """With its first runtime, which has what the definitions need."""
    first = first_on(catalog := InMemoryCatalog())
    catalog.add(*definitions)
    return catalog, first


@pytest.fixture(params=["files", "in memory"])
def taken(request, tmp_path):
    if request.param == "in memory":
        return in_memory(PLAIN)
    write(tmp_path, PLAIN)
    return (catalog := FileCatalog(tmp_path)), first_on(catalog)


async def test_each_runtime_keeps_its_own_providers_and_validators(taken):
    catalog, first = taken
    async with first, second_on(catalog) as second:
        passed, failed = await first.run("Plain", "x"), await second.run("Plain", "x")
    assert (passed.value, failed.outcome) == ("first", "attempts_exhausted")
    assert failed.attempts[0].reply == "second"


def test_a_file_that_the_second_cannot_run_stays_with_the_first_through_a_reload(tmp_path):
    write(tmp_path, PLAIN, NEEDY)
    first = first_on(catalog := FileCatalog(tmp_path))
    assert len(names(first)) == 2
    second = second_on(catalog)
    assert (len(names(first)), list(names(second))) == (2, ["Plain"])
    write(tmp_path, PLAIN | {"instruction": "New."}, NEEDY | {"instruction": "New."})
    second.catalog.reload()
    assert (names(first), names(second)) == ({"Plain": "New.", "Needy": "New."}, {"Plain": "New."})
    assert not first.catalog.problems
    assert {problem.name for problem in second.catalog.problems} == {"Needy"}


def test_changes_in_memory_reach_each_runtime_that_can_run_them():
    catalog, first = in_memory(PLAIN)
    second = second_on(catalog)
    catalog.add(NEEDY)
    second.catalog.replace(PLAIN | {"instruction": "New."})
    assert (names(first), names(second)) == ({"Plain": "New.", "Needy": "Say."}, {"Plain": "New."})
    with pytest.raises(DefinitionError):
        catalog.add(PLAIN | {"name": "Unsound", "provider": "nobody's"})
    second.catalog.remove("Needy")
    catalog.remove("Plain")
    assert (names(first), names(second), second.catalog.problems) == ({}, {}, ())


async def test_a_second_runtime_that_is_refused_changes_nothing():
    catalog, first = in_memory(PLAIN, NEEDY)
    async with first:
        with pytest.raises(DefinitionError, match="spare"):
            second_on(catalog)
        catalog.replace(NEEDY)
        values = [(await first.run(name, "x")).value for name in ("Plain", "Needy")]
    assert values == ["first", "spare"]


@pytest.mark.parametrize("closed", [0, 1])
async def test_closing_one_runtime_leaves_the_other_watching(tmp_path, closed):
    write(tmp_path, PLAIN)
    catalog = FileCatalog(tmp_path, debounce=0.01)
    runtimes = [first_on(catalog), second_on(catalog)]
    async with runtimes[closed]:
        staying = await runtimes[1 - closed].__aenter__()
    try:
        for instruction in ("One.", "Two."):  # a watch that begins reads the folder anyway
            write(tmp_path, PLAIN | {"instruction": instruction})
            async with asyncio.timeout(20):
                while names(staying) != {"Plain": instruction}:
                    await asyncio.sleep(0.005)
    finally:
        await staying.__aexit__()


async def test_a_second_runtime_that_is_dropped_is_collected(taken):
    catalog, first = taken
    async with second_on(catalog) as second:
        await second.run("Plain", "x")
    parts = [weakref.ref(part) for part in (second, second.engine, second.catalog)]
    del second
    gc.collect()
    assert [part() for part in parts] == [None] * 3
    assert list(names(first)) == ["Plain"]


def test_a_catalog_does_not_keep_the_providers_of_its_first_runtime():
    catalog, first = in_memory(PLAIN)
    parts = [weakref.ref(part) for part in (first.engine, first.providers["default"])]
    del first
    gc.collect()
    assert ([part() for part in parts], len(catalog.snapshot)) == ([None] * 2, 1)


async def test_a_closed_runtime_leaves_the_catalog_to_the_next_and_can_be_opened_again():
    catalog = InMemoryCatalog([{"name": "Say", "instruction": "Say it."}])
    model = ScriptedProvider("Said.")
    async with Runtime(catalog=catalog, providers={"default": model, "old": model}) as first:
        pass
    async with Runtime(catalog=catalog, providers={"default": model, "new": model}) as second:
        assert second.catalog is catalog
        with pytest.raises(DefinitionError, match="unknown provider 'old'"):
            catalog.replace({"name": "Say", "instruction": "Say it.", "provider": "old"})
        async with first:
            catalog.add({"name": "Old", "instruction": "Say it.", "provider": "old"})
            assert (await first.run("Old", "x")).success
            assert (await second.run("Say", "x")).success
