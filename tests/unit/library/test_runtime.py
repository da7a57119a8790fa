import asyncio
import dataclasses
import datetime
import subprocess
import sys
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field

import worker
from tests.unit.runtime.harness import BAY, handle, intent, scripted
from worker import (
    Catalog,
    DefinitionError,
    FileCatalog,
    InMemoryCatalog,
    IntentDefinition,
    IntentDisabledError,
    IntentNotFoundError,
    Runtime,
    ShapeMismatchError,
    WorkerError,
)
from worker.testing import ScriptedProvider, error


class Bay(BaseModel):
    bay: int = Field(gt=0)


@dataclasses.dataclass
class PlainBay:
    bay: int


@dataclasses.dataclass
class Dock:
    dock: int


def primitive(name):
    return {"kind": "primitive", "type": name}


@pytest.mark.parametrize(
    ("shape", "reply", "value"),
    [
        (BAY, {"bay": 4}, Bay(bay=4)),
        (BAY, {"bay": 4}, PlainBay(4)),
        (BAY, {"bay": 4}, {"bay": 4}),
        ({}, "Four.", "Four."),
        (primitive("integer"), "4.0", 4),
        (primitive("number"), "4", 4.0),
        (primitive("number"), "19.99", Decimal("19.99")),
        (primitive("date"), "2027-01-05", datetime.date(2027, 1, 5)),
    ],
)
async def test_as_type_gives_a_typed_value(shape, reply, value):
    async with scripted([reply], shape=shape) as (runtime, _):
        result = await runtime.run("t", "x", as_type=type(value))
    assert (result.value, type(result.value)) == (value, type(value))
    assert result.to_dict()["success"]


async def test_an_answer_that_the_type_refuses_is_asked_again():
    async with scripted([{"bay": 0}, {"bay": 4}]) as (runtime, _):
        result = await runtime.run("T", "x", as_type=Bay)
    assert (result.value, result.issues[0].path) == (Bay(bay=4), "/bay")


async def test_a_python_shape_gives_its_type_to_validators_and_the_caller():
    seen = []
    parts = {"types": [Bay], "validators": {"Seen": seen.append}}
    definition = intent(shape={"kind": "python", "type": "bay"}, validators="seen")
    async with Runtime(providers={"default": ScriptedProvider({"bay": 4})}, **parts) as runtime:
        runtime.catalog.add(definition)
        assert (await runtime.run("T", "x")).value == Bay(bay=4)
        assert (await handle(runtime)).value == {"bay": 4}
    assert seen == [Bay(bay=4)] * 2


@pytest.mark.parametrize(
    ("keys", "name", "options", "raised", "says"),
    [
        ({"name": "Tally"}, "Taly", {}, IntentNotFoundError, "Did you mean Tally"),
        ({}, "T", {"version": 2}, IntentNotFoundError, "no version '2'"),
        ({"enabled": False}, "T", {}, IntentDisabledError, "disabled"),
        ({}, intent(enabled=False), {}, IntentDisabledError, "disabled"),
        ({}, "T", {"as_type": int}, ShapeMismatchError, "'schema'.* int"),
        ({}, "T", {"as_type": Dock}, ShapeMismatchError, "Dock"),
        ({"shape": {}}, "T", {"as_type": Bay}, ShapeMismatchError, "'text'.* Bay"),
        ({}, "T", {"limits": {"attempts": 0}}, ValueError, "attempts"),
        ({}, intent(provider="other"), {}, DefinitionError, "unknown provider"),
    ],
)
async def test_a_mistake_in_the_call_raises_before_any_model_call(
    keys, name, options, raised, says
):
    async with scripted(["x"], **keys) as (runtime, model):
        with pytest.raises(raised, match=says):
            await runtime.run(name, "x", **options)
    assert not model.calls


async def test_not_found_quotes_the_problem_of_a_file_with_that_name(tmp_path):
    (tmp_path / "a.intent.yaml").write_text("name: Tally\ninstrution: Count.\n")
    parts = {"catalog": FileCatalog(tmp_path), "providers": {"default": ScriptedProvider()}}
    async with Runtime(**parts) as runtime:
        with pytest.raises(IntentNotFoundError, match=r"a\.intent\.yaml:2"):
            await runtime.run("Tally", "x")


@pytest.mark.parametrize(
    "given", [float("nan"), "Zo\ud83c", object(), {"a": [float("inf")]}], ids=range(4)
)
async def test_input_that_is_not_json_is_a_failed_result(given):
    async with scripted(["x"]) as (runtime, model):
        document = (await runtime.run("T", given)).to_dict()
    assert (document["failure"]["reason"], len(model.calls)) == ("invalid_request", 0)


async def test_a_model_instance_is_input_as_json():
    async with scripted([{"bay": 4}]) as (runtime, model):
        await runtime.run("T", Bay(bay=1))
    assert model.calls[0].turns[0].text == '{"bay": 1}'


async def test_a_definition_made_in_code_is_read_afresh_for_each_run():
    definition = IntentDefinition(name="Own", instruction="First.")
    async with scripted(["x"]) as (runtime, model):
        await runtime.run(definition, "x")
        definition.instruction = "Second."
        await runtime.run(definition, "x")
        assert "Own" not in runtime.catalog.snapshot
    assert [call.prefix.system for call in model.calls] == ["First.", "Second."]


class OwnCatalog:
    problems = ()

    def __init__(self):
        self.rows = [intent()]

    @property
    def snapshot(self):
        return InMemoryCatalog(self.rows).snapshot

    def subscribe(self, callback):
        return lambda: None


async def test_a_catalog_of_ones_own_serves_and_its_faults_are_results():
    catalog, model = OwnCatalog(), ScriptedProvider({"bay": 4})
    assert isinstance(catalog, Catalog)
    async with Runtime(catalog=catalog, providers={"default": model}) as runtime:
        assert (await runtime.run("T", "x")).value == {"bay": 4}
        for rows in ([intent(provider="other")], None):
            catalog.rows = rows
            assert (await handle(runtime)).outcome == "internal_error"


async def test_observers_hear_of_calls_and_results_and_cannot_break_a_run():
    events = []
    parts = {"providers": {"default": ScriptedProvider(["no", {"bay": 4}])}}
    async with Runtime(observers=[lambda _: 1 / 0, events.append], **parts) as runtime:
        assert (await runtime.run(intent(), "x")).success
    assert [type(event).__name__ for event in events] == ["ModelCalled"] * 2 + ["Finished"]


async def test_a_runtime_runs_only_while_open():
    runtime = Runtime(providers={"default": ScriptedProvider({"bay": 4})})
    for _ in range(2):
        with pytest.raises(WorkerError, match="async with"):
            await runtime.run(intent(), "x")
        async with runtime:
            assert (await runtime.run(intent(), "x")).success


def test_public_names_load_on_first_use():
    assert all(getattr(worker, name) for name in worker.__all__)
    code = "import sys, worker; print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_paced_runtime_can_be_opened_again_on_another_loop():
    settings = {"providers": {"default": {"rate": {"requests_per_minute": 200}}}}
    runtime = Runtime(settings, providers={"default": ScriptedProvider({"bay": 4})})

    async def leave_one_waiting():
        async with runtime:
            await runtime.run(intent(), "x")
            await runtime.run(intent(), "x", limits={"timeout": "5ms"})

    async def run_two():
        async with runtime, asyncio.timeout(20):
            return [(await runtime.run(intent(), "x")).outcome for _ in range(2)]

    asyncio.run(leave_one_waiting())
    assert asyncio.run(run_two()) == ["success"] * 2


async def test_a_fallback_serves_from_the_first_request_that_a_wrong_key_turns_away():
    settings = {"providers": {"default": {"fallback": {"provider": "spare"}}}}
    models = {
        "default": ScriptedProvider([error("bad_key")]),
        "spare": ScriptedProvider({"bay": 4}),
    }
    async with Runtime(settings, providers=models) as runtime:
        results = [await runtime.run(intent(), "x") for _ in range(6)]
    assert [result.attempts[0].provider for result in results] == ["spare"] * 6
    assert len(models["default"].calls) == 5  # then its circuit is open


async def test_definitions_made_in_code_leave_no_count_behind():
    async with scripted([lambda _: str(runtime.engine.in_flight.total())]) as (runtime, _):
        for number in range(50):
            assert (await runtime.run(intent(name=f"T{number}", shape={}), "x")).value == "1"
        assert list(runtime.engine.in_flight) == []
