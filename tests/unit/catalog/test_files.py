import gc
import json
import weakref
from dataclasses import make_dataclass

import pytest

from worker import FileCatalog
from worker.errors import IntentNotFoundError


def write(folder, file, name="A", more=""):
    (folder / file).parent.mkdir(parents=True, exist_ok=True)
    (folder / file).write_text(f"name: {name}\ninstruction: Do it.\n{more}")


def sources(catalog):
    return {intent.name: intent.source for intent in catalog.reload()}


def test_subfolders_are_read_and_hidden_ones_skipped(tmp_path):
    write(tmp_path, "a.intent.yaml")
    write(tmp_path, "dépôt/b.intent.yml", "B")
    for ignored in (".git/c.intent.yaml", ".#c.intent.yaml", "c.yaml", "c.intent.yaml~"):
        write(tmp_path, ignored, "C")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert sources(FileCatalog(tmp_path)) == {"A": "a.intent.yaml", "B": "dépôt/b.intent.yml"}
    assert sources(FileCatalog(tmp_path, recursive=False)) == {"A": "a.intent.yaml"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("yaml", "name: A\ninstruction: |\n  Réponds\n  vite\n"),
        ("json", json.dumps({"name": "A", "instruction": "Réponds\nvite\n"}, indent=1)),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline, suffix, text):
    (tmp_path / f"a.intent.{suffix}").write_text(text, encoding, newline=newline)
    assert FileCatalog(tmp_path).describe("A").instruction == "Réponds\nvite\n"


def test_of_two_files_with_one_name_and_version_the_one_in_service_stays(tmp_path):
    write(tmp_path, "z.intent.yaml", more="version: 1.10")
    catalog = FileCatalog(tmp_path)
    catalog.reload()
    write(tmp_path, "a.intent.yaml", "a", "version: 1.10")
    write(tmp_path, "b.intent.yaml", "A", "version: 1.1")
    assert [intent.source for intent in catalog.reload()] == ["b.intent.yaml", "z.intent.yaml"]
    assert [str(problem) for problem in catalog.problems] == [
        "a.intent.yaml:3: a version 1.10 is also in z.intent.yaml."
    ]


def test_a_name_that_failed_to_load_points_to_its_problem(tmp_path):
    (tmp_path / "x.intent.yaml").write_text("name: Orders.Cancel\nrules: [", "utf-8-sig")
    with pytest.raises(IntentNotFoundError, match=r"failed to load: x\.intent\.yaml:"):
        FileCatalog(tmp_path).snapshot.resolve("orders.cancel")


def test_a_file_that_cannot_be_read_keeps_its_definition(tmp_path):
    write(tmp_path, "a.intent.yaml")
    catalog = FileCatalog(tmp_path)
    catalog.reload()
    (tmp_path / "a.intent.yaml").unlink()
    (tmp_path / "a.intent.yaml").symlink_to("nowhere")
    assert sources(catalog) == {"A": "a.intent.yaml"}
    assert "cannot be read" in catalog.problems[0].message


def test_registering_what_a_file_names_clears_its_problem(tmp_path):
    write(tmp_path, "a.intent.yaml", more="validators: [Known]\nshape: {kind: python, type: Box}")
    catalog = FileCatalog(tmp_path)
    assert len(catalog.problems) == 2
    catalog.scope.validators.register("Known", print)
    catalog.scope.types.register(make_dataclass("Box", [("size", int)]))
    assert (catalog.problems, len(catalog.snapshot)) == ((), 1)


def test_nothing_is_published_when_nothing_changed(tmp_path):
    write(tmp_path, "a.intent.yaml")
    catalog = FileCatalog(tmp_path)
    assert catalog.reload() is catalog.reload()


async def test_a_large_reload_leaks_no_definition_and_leaves_the_collector_alone(tmp_path):
    gc.freeze()  # as a host may, before it forks
    frozen, thresholds, seen = gc.get_freeze_count(), gc.get_threshold(), []
    try:
        async with FileCatalog(tmp_path, debounce=60) as catalog:
            catalog.subscribe(lambda _: seen.append(gc.get_threshold()))
            for number in range(200):
                write(tmp_path, f"{number}.intent.yaml", f"A{number}", "rules: [{expr: value}]")
            first = weakref.ref(catalog.reload().find("A0"))
            write(tmp_path, "0.intent.yaml", "A0")
            catalog.reload()
            assert first() is None
        assert 0 < gc.get_freeze_count() <= frozen
        assert {*seen, gc.get_threshold()} == {thresholds}
    finally:
        gc.unfreeze()
