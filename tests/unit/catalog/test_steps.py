"""The problems of an intent with `steps`, and what stays in service."""

import pytest
import yaml

from tests.unit.runtime.steps.harness import COUNT, leaf, pipeline, step
from worker import DefinitionError, FileCatalog, InMemoryCatalog, Runtime
from worker.testing import ScriptedProvider

CLOSED = {"kind": "schema", "schema": COUNT["schema"] | {"additionalProperties": False}}


def write(folder, *definitions):
    for one in definitions:
        name = f"{one['name']}{one.get('version', '')}.intent.yaml"
        (folder / name).write_text(yaml.safe_dump(one, sort_keys=False))


@pytest.mark.parametrize(
    ("definitions", "words"),
    [
        (
            [pipeline(step("Uper"))],
            "P.intent.yaml:4: steps[0].intent: There is no intent 'Uper'. Did",
        ),
        ([pipeline(step("Upper@7"))], "has no version '7'"),
        ([pipeline(step("P"))], "a cycle: P -> P."),
        ([pipeline(step("Q")), pipeline(step("P"), name="Q")], "a cycle: P -> Q -> P."),
        ([pipeline(step("Upper", when="steps.cont"), step("Count"))], "no step 'cont'. Did you"),
        ([pipeline(step("Upper", input="steps.count"), step("Count"))], "has no value yet"),
        ([pipeline(step("Upper", input="steps.upper"))], "cannot form a cycle"),
        ([pipeline(step("Upper"), result="steps.lower")], "result: there is no step 'lower'"),
        ([pipeline(step("Count"), result="steps.count.m")], "the schema of steps.count has no 'm'"),
        ([pipeline(step("Upper", input="input.b"), input={"type": "string"})], "with no key 'b'"),
        ([pipeline(step("Upper", input="item"))], "unknown name 'item'"),
        ([pipeline(step("Upper"), step("Upper"))], "an earlier step is called 'upper' too"),
        ([pipeline(step("Upper", id="my-step"))], "steps[0].id: an id is made of"),
        (
            [pipeline(step("Upper"), instruction="Do.")],
            "instruction: an intent with `steps` calls no",
        ),
        ([pipeline(step("Upper"), model="x")], "model: an intent with `steps` calls no"),
        ([pipeline(step("Upper"), result=[])], "result: must be a valid string"),
        ([pipeline(step("Upper", input="attachments[0].content"))], "has no 'content'"),
        ([pipeline(step("Count"), step("Upper", input="steps.count"))], "Upper takes string"),
        ([pipeline()], "instruction: this key is required"),
        ([leaf("P", result="input")], "only an intent with `steps`"),
        ([leaf("P", rules=[{"required": True, "cite": True}])], "cite needs grounded"),
    ],
)
def test_a_mistake_is_a_load_problem_with_its_place(tmp_path, definitions, words):
    write(
        tmp_path, leaf("Upper", input={"type": "string"}), leaf("Count", shape=CLOSED), *definitions
    )
    snapshot = FileCatalog(tmp_path).snapshot
    assert any(words in str(problem) for problem in snapshot.problems), snapshot.problems
    assert len(snapshot.problems) == len(definitions)
    assert {intent.name for intent in snapshot} == {"Upper", "Count"}


@pytest.mark.parametrize("edit", ["a typo", "a step is deleted"])
def test_the_last_good_definition_stays_in_service_with_its_steps(tmp_path, edit):
    write(tmp_path, leaf("Upper"), pipeline(step("Upper")))
    catalog = FileCatalog(tmp_path)
    good = catalog.snapshot.find("P")
    if edit == "a typo":
        write(tmp_path, pipeline(step("Uper")))
    else:
        (tmp_path / "Upper.intent.yaml").unlink()
    assert catalog.reload().find("P") is good
    assert len(catalog.problems) == 1
    write(tmp_path, leaf("Upper", version="2"), pipeline(step("Upper")))
    assert catalog.reload().find("P").fingerprint != good.fingerprint
    assert not catalog.problems


def test_a_change_in_code_that_would_break_a_step_changes_nothing():
    catalog = InMemoryCatalog([pipeline(step("Count"), result="steps.count.n"), leaf("Count")])
    before = catalog.snapshot
    with pytest.raises(DefinitionError, match="is of type string"):
        catalog.replace(leaf("Count", shape={"kind": "text"}))
    assert catalog.snapshot is before


@pytest.mark.parametrize(
    ("keys", "schema"),
    [
        ({}, COUNT["schema"]),
        ({"shape": {"kind": "text"}}, {"type": "string"}),
        ({"result": "steps.count.n"}, {}),
    ],
)
def test_without_a_shape_it_has_that_of_the_step_that_gives_its_result(keys, schema):
    catalog = InMemoryCatalog([pipeline(step("Count"), **keys), leaf("Count")])
    catalog.replace(catalog.describe("P"))
    assert catalog.snapshot.find("P").shape.schema.document == schema


@pytest.mark.parametrize(
    ("outer", "settings"),
    [
        ({"limits": {"cost": 1}}, {}),
        ({}, {"budgets": {"b": {"cost": 1, "per": "day", "intents": "P"}}}),
    ],
)
def test_an_outer_limit_on_money_needs_the_prices_of_its_steps(outer, settings):
    catalog = InMemoryCatalog([pipeline(step("Upper"), **outer), leaf("Upper")])
    with pytest.raises(DefinitionError, match="needs a price for 'default'"):
        Runtime(settings, catalog=catalog, providers={"default": ScriptedProvider()})
