import asyncio
import json

import pytest

from tests.harness.waiting import wait_for
from worker import DefinitionError, IntentDefinition, Runtime
from worker.cli.sources import command as sources
from worker.sources.files import SourceSettings, read_items
from worker.testing import ScriptedProvider, tool_call

CHOICE = {"kind": "primitive", "type": "string", "enum_from": "Tiers"}


@pytest.fixture
def settings(tmp_path):
    file = tmp_path / "tiers.csv"
    file.write_text("id,label\n007,Gold\n8,Silver\nx99,Exec club\n")
    tiers = {"file": str(file), "agent_filter": "not label.startswith('Exec')"}
    return {
        "data_sources": {"Tiers": tiers},
        "providers": {"default": {"kind": "openai", "model": "m"}},
    }


def intent(**keys):
    return IntentDefinition(name="Pick", instruction="Pick.", **keys)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "\ufeffOur tiers;\r\n;\r\nID;Label\r\n007;Gold\r\n;\r\n"),
        ("a.json", '[{"id": "007", "label": "Gold"}]'),
        ("a.yaml", "- {id: 007, label: Gold}"),
        ("a.yaml", "007: Gold"),
    ],
)
def test_ids_stay_as_written(name, text):
    assert read_items(text.encode(), name, SourceSettings()) == {"007": "Gold"}


def test_a_no_break_space_cannot_slip_past_a_filter():
    content = "id,label\n1,Exec\xa0club".encode()
    assert read_items(content, "a.csv", SourceSettings()) == {"1": "Exec club"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,lable\n1,a", "column 'label'"),
        (b"id,label\n1,Zo\xeb", "not UTF-8"),
        (b"id,label\n1,a\n1,b", "another label"),
        (b"id,label\n1,a,b", "longer than the header"),
    ],
)
def test_a_bad_file_names_the_cause(content, cause):
    with pytest.raises(DefinitionError, match=cause):
        read_items(content, "a.csv", SourceSettings())


@pytest.mark.parametrize(
    "keys", [{"shape": CHOICE}, {"rules": [{"in_source": "Tiers", "message": "No {{ value }}."}]}]
)
async def test_a_hidden_item_is_no_answer_and_is_never_shown(settings, keys):
    model = ScriptedProvider([tool_call("data_source_items", source="Tiers"), "x99", "007"])
    async with Runtime(settings, providers={"default": model}) as runtime:
        result = await runtime.run(intent(data_sources=["Tiers"], **keys), "gold")
    assert (result.value, len(result.attempts)) == ("007", 2)
    page = json.loads(model.calls[1].turns[-1].tool_outputs[0].text)
    assert ([item["id"] for item in page["items"]], page["total"]) == (["007", "8"], 2)
    shown = f"{list(model.calls)[:2]} {model.calls[2].turns[-1]} {result.issues}"
    assert "x99" not in shown
    assert "Exec" not in shown


def test_a_filter_in_code_narrows_is_asked_once_and_hides_by_raising(settings):
    asked = []

    def may_read(source, id, label):
        asked.append((source, id, label))
        return {"007": True, "x99": True}[id]

    items = Runtime(settings, agent_filter=may_read).sources.resolve("Tiers").items
    assert (items.visible, items.page("gold tier")["total"]) == ({"007": "Gold"}, 1)
    assert asked == [("Tiers", "007", "Gold"), ("Tiers", "8", "Silver")]


@pytest.mark.parametrize("keys", [{"shape": CHOICE}, {"data_sources": ["Tiers"]}])
async def test_items_can_be_kept_from_agents_altogether(settings, keys):
    settings["agents"] = {"data_source_items": False}
    async with Runtime(settings, providers={"default": ScriptedProvider(["8"])}) as runtime:
        with pytest.raises(DefinitionError, match="data_source_items: false"):
            await runtime.run(intent(**keys), "gold")


async def test_a_changed_file_is_read_again_and_a_broken_one_is_not_used(settings, tmp_path):
    runtime = Runtime(settings, providers={"default": ScriptedProvider(["9"])})
    source = runtime.sources.resolve("Tiers")
    (tmp_path / "tiers.csv").write_text("id,label\n9,Tin\n")  # before watching starts
    async with runtime:
        await asyncio.to_thread(wait_for, lambda: source.items.has("9"), "the new item")
        (tmp_path / "tiers.csv").write_text("nonsense")
        await asyncio.to_thread(wait_for, lambda: source.problem, "the problem")
        assert (await runtime.run(intent(shape=CHOICE), "tin")).value == "9"


def test_people_see_every_item(settings, tmp_path, capsys):
    (tmp_path / "worker.yaml").write_text(json.dumps(settings))
    sources("tiers", tmp_path / "worker.yaml")
    assert capsys.readouterr().out == "007  Gold\n8    Silver\nx99  Exec club  (hidden)\n"


@pytest.mark.parametrize(("reply", "value"), [("0042", "0042"), ("1042", "1042"), ("42", None)])
async def test_a_long_list_is_looked_up_and_its_ids_need_no_quotes(
    settings, tmp_path, reply, value
):
    rows = "".join(f"{n:04},Shop {n}\n" for n in range(1100))
    (tmp_path / "tiers.csv").write_text(f"id,label\n{rows}")
    model = ScriptedProvider([reply])
    async with Runtime(settings, providers={"default": model}) as runtime:
        assert (await runtime.run(intent(shape=CHOICE), "a shop")).value == value
    assert [tool.name for tool in model.calls[0].prefix.tools] == ["data_source_items"]
    assert "Shop" not in model.calls[0].prefix.system
