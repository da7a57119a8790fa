from concurrent.futures import ThreadPoolExecutor

import pytest

from worker import Catalog, InMemoryCatalog, IntentDefinition
from worker.errors import DefinitionError, IntentDisabledError, IntentNotFoundError


def intent(name="Tag", **keys):
    return {"name": name, "instruction": "Do it.", **keys}


def test_a_request_gets_the_highest_enabled_version_in_natural_order():
    versions = [intent(version=v, enabled=v != "2") for v in ("1.9", "1.10", "2", "1.1")]
    snapshot = InMemoryCatalog(versions).snapshot
    assert snapshot.resolve("TAG").version == "1.10"
    assert snapshot.resolve("tag", "1.1").version == "1.1"
    with pytest.raises(IntentDisabledError):
        snapshot.resolve("Tag", "2")
    with pytest.raises(IntentNotFoundError, match=r"It has: 1\.1, 1\.9, 1\.10, 2"):
        snapshot.resolve("Tag", "3")


def test_only_names_that_may_run_are_suggested():
    snapshot = InMemoryCatalog([intent("Tags"), intent("Tagx")]).snapshot
    with pytest.raises(IntentNotFoundError) as caught:
        snapshot.resolve("Tag", may_run=lambda name: name != "Tagx")
    assert caught.value.suggestions == ("Tags",)


def test_each_change_publishes_a_snapshot_that_never_changes():
    catalog, seen = InMemoryCatalog(), []
    assert isinstance(catalog, Catalog)
    catalog.subscribe(lambda _: 1 / 0)
    unsubscribe = catalog.subscribe(seen.append)
    catalog.add(intent(), intent(version=2))
    catalog.replace(intent(version=2, instruction="New."))
    catalog.remove("tag", "2")
    unsubscribe()
    catalog.remove("tag")
    assert [s.describe("Tag").instruction for s in seen] == ["Do it.", "New.", "Do it."]
    assert [len(snapshot) for snapshot in (*seen, catalog.snapshot)] == [2, 2, 1, 0]


def test_a_bad_change_lists_every_problem_and_changes_nothing():
    catalog = InMemoryCatalog([intent()])
    before = catalog.snapshot
    with pytest.raises(DefinitionError) as caught:
        catalog.add(intent("Fine"), intent("TAG"), intent("B", levl=1, rules=[{"pattern": "("}]))
    assert [problem.name for problem in caught.value.problems] == ["TAG", "B", "B"]
    assert catalog.snapshot is before


@pytest.mark.parametrize("make", [dict, IntentDefinition])
def test_what_goes_in_and_comes_out_is_a_copy(make):
    schema = {"required": ["a"]}
    catalog = InMemoryCatalog([make(**intent(shape={"kind": "schema", "schema": schema}))])
    schema["required"].clear()
    catalog.describe("Tag").shape.json_schema["required"].clear()
    assert catalog.describe("Tag").shape.json_schema == {"required": ["a"]}


def test_an_edited_copy_is_checked_again():
    catalog = InMemoryCatalog([intent()])
    edited = catalog.describe("Tag")
    edited.limits.attempts = 0
    with pytest.raises(DefinitionError, match=r"limits\.attempts"):
        catalog.replace(edited)


def test_changes_from_many_threads_are_all_seen_in_order():
    catalog, sizes = InMemoryCatalog(), []
    catalog.subscribe(lambda snapshot: sizes.append(len(snapshot)))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(catalog.add, (intent(f"T{number}") for number in range(100))))
    assert sizes == list(range(1, 101))
