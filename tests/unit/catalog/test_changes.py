"""`check --against`."""

import json
from dataclasses import dataclass

import pytest

from tests.unit.cli.conftest import cli  # noqa: F401
from worker import InMemoryCatalog, TypeRegistry
from worker.catalog import changes

TEXT = {"type": "string"}


def write(folder, *definitions):
    folder.mkdir(parents=True)
    for keys in definitions:
        text = json.dumps({"name": "T", "instruction": "Do."} | keys)
        (folder / f"t{keys.get('version', 1)}.intent.json").write_text(text)


@pytest.fixture
def check(cli, tmp_path):  # noqa: F811
    def run(before, now, *options, at="", against="../earlier"):
        write(tmp_path / "earlier" / at, *before)
        write(tmp_path / "project/intents", *now)
        (tmp_path / "project/config").mkdir()
        (tmp_path / "project/config/items.csv").write_text("id,label\na,A\n")
        (tmp_path / "project/config/worker.yaml").write_text(
            "providers: {default: {kind: scripted, model: m}}\n"
            "data_sources: {Items: {file: items.csv, id: id, label: label}}"
        )
        return cli("check", "--against", against, *options)

    return run


def primitive(type, **keys):
    return {"shape": {"kind": "primitive", "type": type, **keys}}


V1, V2 = {"version": 1}, {"version": 2} | primitive("integer")
RETYPED = "t2.intent.json:1: T version 2 would break readers of version 1: the value {}.\n"
BROKEN = RETYPED.format("was string, and is now integer")
CHANGED = "t1.intent.json:1: T version 1 changed, but kept its version: {}.\n"
LABELS = {"description": "d", "tags": {"a": "b"}, "priority": 1, "mcp_visible": True, "name": "t"}


def canary(percent):
    return V2 | {"rollout": {"canary": percent}}


@pytest.mark.parametrize(
    ("before", "now", "printed"),
    [
        ([V1], [{"instruction": "Do more.", "model": "x"}], CHANGED.format("instruction, model")),
        ([{"params": {"a": 1}}], [{"params": {"a": True}}], CHANGED.format("params")),
        ([{"provider": "gone"}], [V1], CHANGED.format("provider")),
        ([V1], [LABELS | {"repair": True, "enabled": False}], ""),
        ([primitive("Date")], [primitive("date")], ""),
        ([V1], [V2], BROKEN),
        ([V1], [V1, V2], BROKEN),
        ([{"validators": ["Gone"], "tools": ["gone.Tool"]}], [V2], BROKEN),
        ([V1], [V1, canary(5)], BROKEN),
        ([V1, canary(5)], [V1, canary(50)], BROKEN),
        ([V1, canary(5)], [V2], BROKEN),
        ([V1, V2 | {"enabled": False}], [V1, V2], BROKEN),
        ([V1, canary(5)], [V1, canary(5)], ""),
        ([V1, canary(5)], [V1], ""),
        ([V1, canary(100)], [V2], ""),
        ([V1, V2], [V1, V2], ""),
        ([V1], [V1, canary(0)], ""),
        ([V1], [V1, V2 | {"enabled": False}], ""),
        ([V1], [V1, V2 | {"rollout": {"shadow": 100}}], ""),
        ([V1], [V2 | primitive("string", enum=["a"])], ""),
        (
            [primitive("string", enum_from="Items")],
            [V2 | primitive("string", enum_from="items")],
            "",
        ),
        (
            [primitive("string", enum_from="Items")],
            [V2 | primitive("string")],
            RETYPED.format("is no longer limited to the items of items"),
        ),
        (
            [V1, V2],
            [V1 | primitive("boolean"), V2],
            CHANGED.format("shape") + "t1.intent.json:1: T version 1 would break readers of "
            "version 1: the value was string, and is now boolean.\n",
        ),
    ],
)
def test_what_requests_got_is_compared_with_what_they_get(check, before, now, printed):
    ran = check(before, now)
    assert (ran.out, ran.code) == (printed, 1 if printed else 0)


@pytest.mark.parametrize(
    ("at", "config"),
    [
        ("intents", None),
        ("intents", "catalog: {path: ../../project/intents}"),
        ("prompts", "catalog: {path: ../prompts}"),
    ],
)
def test_a_project_folder_is_searched_for_its_own_catalog(check, tmp_path, at, config):
    write(tmp_path / "earlier/examples", V2)
    if config:
        (tmp_path / "earlier/config").mkdir()
        (tmp_path / "earlier/config/worker.yaml").write_text(config)
    (problem,) = json.loads(check([V1], [V2], "--json", at=at).out)
    assert f"t2.intent.json:1: {problem['message']}\n" == BROKEN


@pytest.mark.parametrize(
    ("against", "cause"), [("../earlier", "No file in"), ("nowhere", "needs a folder")]
)
def test_a_folder_with_nothing_to_compare_is_a_wrong_call(check, against, cause):
    ran = check([], [V1], against=against)
    assert (ran.code, cause in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("before", "note"),
    [
        ({"instrution": "x"}, "The earlier t1.intent.json is not compared: "),
        ({"shape": {"kind": "python", "type": "Gone"}}, "The shape of the earlier t1.intent.json"),
        ({"name": "Old"}, "Old no longer answers requests."),
    ],
)
def test_what_cannot_be_compared_is_said_and_fails_nothing(check, before, note):
    ran = check([before], [V2])
    assert (ran.code, ran.out, note in ran.err) == (0, "", True)


def test_a_python_type_is_compared_by_its_schema(tmp_path):
    @dataclass
    class Order:
        sku: str | None

    types = TypeRegistry()
    types.register(Order)
    order = {"type": "object", "properties": {"sku": TEXT}, "required": ["sku"]}
    write(tmp_path / "old", {"shape": {"kind": "schema", "schema": order}})
    new = {"name": "T", "instruction": "Do."} | V2 | {"shape": {"kind": "python", "type": "Order"}}
    earlier, _ = changes.read_earlier(tmp_path / "old", True, None, types)
    (problem,), _ = changes.compare(earlier, InMemoryCatalog([new], types=types).snapshot, types)
    assert problem.message == "T version 2 would break readers of version 1: sku may now be null."
