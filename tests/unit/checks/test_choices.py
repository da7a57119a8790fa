"""`enum_from` inside a schema."""

import pytest

from tests.unit.runtime.harness import codes, handle, intent, shaped
from worker import DefinitionError, IntentDefinition, Runtime, TypeRegistry
from worker.agents.schemas import export_schemas
from worker.catalog.changes import _result_schema
from worker.schema.compatibility import breaks
from worker.testing import ScriptedProvider

TIER = {"type": "string", "enum_from": "tiers"}
ORDER = {
    "type": "object",
    "properties": {
        "tier": TIER | {"type": ["string", "null"]},
        "past": {"type": "array", "items": {"$ref": "#/$defs/Tier"}},
    },
    "required": ["tier", "past"],
    "$defs": {"Tier": TIER},
}


@pytest.fixture
def start(tmp_path):
    def start(steps, more=0):
        rows = "".join(f"s{n},Shop {n}\n" for n in range(more))
        (tmp_path / "tiers.csv").write_text(f"id,label\n007,Gold\nx99,Exec club\n{rows}")
        tiers = {"file": str(tmp_path / "tiers.csv"), "agent_filter": "'Exec' not in label"}
        model = ScriptedProvider(steps)
        runtime = Runtime({"data_sources": {"Tiers": tiers}}, providers={"default": model})
        runtime.catalog.add(intent(shape=shaped(ORDER), mcp_visible=True))
        return runtime, model

    return start


@pytest.mark.parametrize("more", [0, 600])
@pytest.mark.parametrize("wrong", ["x99", "gone"])
async def test_only_a_visible_id_is_an_answer(start, more, wrong):
    right = {"tier": None, "past": ["007"]}
    runtime, model = start([{"tier": wrong, "past": ["007", wrong]}, right], more)
    async with runtime:
        result = await handle(runtime)
    assert (result.value, codes(result)) == (right, [("shape", "enum")] * 2)
    assert {issue.path for issue in result.issues} == {"/tier", "/past/1"}
    prefix = model.calls[0].prefix
    assert not any(word in f"{prefix} {result.issues}" for word in ("x99", "Exec", "enum_from"))
    assert 'For "tier" and "past", answer with' in prefix.system
    assert ('"007": Gold' in prefix.system, "007" in str(prefix.schema)) == (not more, not more)
    assert [tool.name for tool in prefix.tools] == ["data_source_items"] * bool(more)


async def test_a_nullable_union_takes_null_and_ids_of_its_type(start):
    field = {"anyOf": [{"type": "integer"}, {"type": "null"}], "enum_from": "Tiers"}
    runtime, _ = start([])
    runtime.sources.resolve("Tiers").store({"8": "Silver", "007": "Gold"})
    runtime.catalog.replace(intent(shape=shaped({"items": field})))
    shape = runtime.catalog.snapshot.find("T").shape.current()
    assert [issue.path for issue in shape.check([8, None, 7])] == ["/2"]


async def test_answers_and_exports_follow_the_source(start):
    runtime, _ = start([{"tier": "9", "past": []}])
    async with runtime:
        assert not (await handle(runtime)).success
        runtime.sources.resolve("Tiers").store({"9": "Tin"})
        runtime.sources.changes.notify(runtime.sources.resolve("Tiers"))
        assert (await handle(runtime)).success
        exported = export_schemas(runtime)["T"].return_schema
    assert exported["properties"]["tier"] == {"type": ["string", "null"], "enum": ["9", None]}


@pytest.mark.parametrize(
    ("field", "words"),
    [
        (TIER | {"enum_from": "Teirs"}, "a.enum_from: unknown data source .* 'Tiers'"),
        (TIER | {"type": "array"}, "under `items`"),
        (TIER | {"enum": ["a"]}, "with no enum"),
        (TIER | {"enum_from": ["a"]}, "name of a data source"),
    ],
)
def test_a_wrong_use_is_a_problem(start, field, words):
    with pytest.raises(DefinitionError, match=words):
        start([])[0].catalog.add(intent(name="U", shape=shaped({"properties": {"a": field}})))


def test_leaving_the_source_breaks_readers():
    old, new = (
        _result_schema(IntentDefinition(**intent(shape=shaped(schema))), TypeRegistry())
        for schema in (ORDER, ORDER | {"$defs": {"Tier": {"type": "string"}}})
    )
    assert breaks(old, new) == ["past[*] is no longer limited to the items of tiers"]
