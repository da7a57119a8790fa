"""Reloading through the system's own file notifications."""

import asyncio
import shutil

import pytest

from worker import FileCatalog, Runtime
from worker.testing import ScriptedProvider


def write(folder, name, instruction):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.intent.yaml").write_text(f"name: {name}\ninstruction: {instruction}\n")


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.005)


async def serves(catalog, problems=0, **instructions):
    def state():
        snapshot = catalog.snapshot
        return {i.name: i.describe().instruction for i in snapshot}, len(snapshot.problems)

    try:
        await until(lambda: state() == (instructions, problems))
    except TimeoutError:
        pytest.fail(f"the catalog stayed at {state()}")


@pytest.fixture
async def catalog(tmp_path):
    write(tmp_path / "intents", "a", "start")
    async with FileCatalog(tmp_path / "intents", debounce=0.05) as catalog:
        await serves(catalog, a="start")
        write(catalog.path, "a", "one")  # once this is seen, the watch is in place
        await serves(catalog, a="one")
        yield catalog


async def test_new_edited_and_deleted_files_apply(catalog):
    write(catalog.path / "new" / "deeper", "b", "one")
    await serves(catalog, a="one", b="one")
    write(catalog.path / "new" / "deeper", "b", "two")
    await serves(catalog, a="one", b="two")
    (catalog.path / "a.intent.yaml").unlink()
    await serves(catalog, b="two")


async def test_saving_by_rename_applies_each_time(catalog):
    for word in ("two", "three"):
        (catalog.path / ".a.swp").write_text(f"name: a\ninstruction: {word}")
        (catalog.path / ".a.swp").replace(catalog.path / "a.intent.yaml")
        await serves(catalog, a=word)


async def test_a_broken_file_keeps_its_last_good_definition_while_others_apply(catalog):
    write(catalog.path, "a", "[")
    write(catalog.path, "b", "one")
    await serves(catalog, problems=1, a="one", b="one")
    write(catalog.path, "a", "two")
    await serves(catalog, a="two", b="one")


@pytest.mark.parametrize("loss", ["emptied", "deleted", "a file"])
async def test_a_lost_folder_keeps_the_snapshot_and_is_watched_when_it_returns(catalog, loss):
    if loss == "emptied":
        (catalog.path / "a.intent.yaml").unlink()
    else:
        shutil.rmtree(catalog.path)
    if loss == "a file":
        catalog.path.touch()
    await serves(catalog, problems=1, a="one")
    if loss == "a file":
        catalog.path.unlink()
    for word in ("two", "three"):
        write(catalog.path, "b", word)
        await serves(catalog, b=word)


@pytest.mark.parametrize("discard", [shutil.rmtree, lambda p: p.rename(p.with_name("old"))])
async def test_a_replaced_folder_is_watched_in_place_of_the_old_one(catalog, discard):
    discard(catalog.path)
    for word in ("two", "three"):
        write(catalog.path, "a", word)
        await serves(catalog, a=word)


@pytest.mark.parametrize(("inner", "link"), [("", "a.intent.yaml"), ("intents", "intents")])
async def test_a_config_map_swap_applies(tmp_path, inner, link):
    def project(word):
        write(tmp_path / f"..{word}" / inner, "a", word)
        (tmp_path / "..data_tmp").symlink_to(f"..{word}")
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    project("one")
    (tmp_path / link).symlink_to(f"..data/{link}")
    async with FileCatalog(tmp_path / inner, debounce=0.05) as catalog:
        await serves(catalog, a="one")
        for old, new in (("one", "two"), ("two", "three")):
            project(new)
            shutil.rmtree(tmp_path / f"..{old}")
            await serves(catalog, a=new)


async def test_200_reloads_under_traffic_lose_no_request_and_mix_no_definitions(tmp_path):
    def edit(number):
        (tmp_path / ".next").write_text(
            f"name: a\nversion: {number}\ninstruction: Say <{number}>.\ntags: {{n: {number}}}\n"
            f"rules: [{{id: r{number}, pattern: '^{'(' * (number % 7 == 3)}{number}$'}}]"
        )
        (tmp_path / ".next").replace(tmp_path / "a.intent.yaml")

    async def answer(call):
        # The first attempt outlives its definition and fails, so the second would show a mix.
        if len(call.turns) == 1:
            waiting.append(began_with := runtime.catalog.snapshot)
            await until(lambda: done or runtime.catalog.snapshot is not began_with)
            return "wrong"
        return call.prefix.system.split("Say <")[1].split(">")[0]

    async def client():
        while not done:
            results.append(await runtime.run("a", "go"))

    edit(0)
    done, results, snapshots, waiting = False, [], [], []
    providers = {"default": ScriptedProvider([answer])}
    async with Runtime({"catalog": {"path": tmp_path}}, providers=providers) as runtime:
        runtime.catalog.subscribe(snapshots.append)
        clients = asyncio.gather(*(client() for _ in range(5)))
        for number in range(1, 201):
            await until(lambda: waiting.count(runtime.catalog.snapshot) == 5)
            edit(number)
            await asyncio.to_thread(runtime.catalog.reload)
        done = True
        await clients

    assert (len(snapshots), len(results)) == (200, len(waiting))
    assert sum(bool(snapshot.problems) for snapshot in snapshots) == 29
    for result in results:
        version = result.intent.version
        assert (result.success, result.value, result.tags) == (True, version, {"n": version})
        assert [issue.code for issue in result.issues] == [f"r{version}"]
        assert int(version) % 7 != 3
    assert len({result.value for result in results}) > 100
