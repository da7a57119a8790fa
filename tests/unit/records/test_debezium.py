"""Records that Debezium wrote, through a route's intake and into its outputs."""

import pytest

from tests.harness.registry import StandInRegistry
from tests.unit.records import debezium
from worker.records.intake import Intake
from worker.records.output_types import variable_types
from worker.records.reading import Skip
from worker.records.record import Record
from worker.records.routes import RouteSettings
from worker.records.wire.formats import Formats
from worker.records.wire.settings import RegistrySettings
from worker.runtime.request import Request
from worker.runtime.result import Origin


@pytest.fixture
async def formats():
    with StandInRegistry() as registry:
        captured = debezium.avro_schemas()
        for number in range(1, max(captured) + 1):
            schema = captured.get(number, {"type": "fixed", "name": "Filler", "size": number})
            assert registry.register(f"subject-{number}", schema) == number
        yield (formats := Formats(RegistrySettings(url=registry.url)))
        await formats.close()


async def read(formats, form, change, **keys):
    keys = {"cdc": {"columns": ["body"], "deletes": "tombstone"}, "input": "row.body"} | keys
    route = RouteSettings(
        format=form, key_format=form, intent="T", outputs=[{"topic": "o"}], **keys
    )
    intake, reads, before = Intake(route, 2**20, formats), [], None
    for offset, (key, value, _) in enumerate(debezium.records(form, change)):
        record = Record(Origin("t", 0, offset), 0, key, value, ())
        reads.append(await intake.load_and_read(record, before))
        before = record
    return route, reads


def fate(outcome):
    if isinstance(outcome, Skip):
        return "tombstone" if outcome.leaves_tombstones else "skipped"
    return "runs" if isinstance(outcome, Request) else "refused"


FATES = {
    **dict.fromkeys(["snapshot", "insert", "edit", "insert_toasted", "edit_toasted"], ("runs",)),
    **dict.fromkeys(["touch", "touch_toasted", "truncate"], ("skipped",)),
    **dict.fromkeys(["delete", "delete_toasted"], ("tombstone", "skipped")),
    **dict.fromkeys(["change_key", "change_key_toasted"], ("tombstone", "skipped", "runs")),
}
WITHOUT_THE_ROW_BEFORE = {
    "touch": ("runs",),
    "change_key_toasted": ("tombstone", "skipped", "refused"),
}
forms = pytest.mark.parametrize("form", debezium.FORMS)


@forms
@pytest.mark.parametrize("identity", ["full", "default"])
async def test_each_change_meets_its_fate(formats, form, identity):
    expected = FATES if identity == "full" else FATES | WITHOUT_THE_ROW_BEFORE
    for change, fates in expected.items():
        _, reads = await read(formats, form, f"{identity}/{change}")
        assert tuple(fate(one.outcome) for one in reads) == fates, change


@pytest.mark.parametrize("form", ["avro", "connect_json"])
async def test_columns_read_as_a_person_would_write_them(formats, form):
    _, (one,) = await read(formats, form, "kinds/insert", input="row")
    expected = {
        "a_numeric": 1234.5,
        "a_free_numeric": 3.14159,
        "a_real": 0.1,
        "an_enum": "angry",
        "a_date": "2025-03-04",
        "a_time": "05:06:07.123456",
        "a_bigint": 2**53 + 1,
        "a_timestamp": "2025-03-04T05:06:07.123456",
        "a_timestamptz": "2025-03-04T03:06:07.123456Z",
        "a_uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    }
    assert {name: one.outcome.input[name] for name in expected} == expected
    assert one.variables["key"] == {"id": 1}


@forms
@pytest.mark.parametrize(
    "column", ["a_text", "a_jsonb", "a_bytea", "texts", "ints", "bigints", "uuids"]
)
async def test_the_placeholder_is_known_in_each_type(formats, form, column):
    keys = {"cdc": {"columns": ["touches"]}, "input": f"row.{column}"}
    _, (one,) = await read(formats, form, "kinds/touch_toasted", **keys)
    assert "REPLICA IDENTITY FULL" in one.outcome.stop.failure.summary


@pytest.mark.parametrize("change", ["insert", "nulls", "infinity", "minus_infinity"])
@pytest.mark.parametrize("form", ["avro", "connect_json"])
@pytest.mark.parametrize("output", ["avro", "connect_json", "json_schema"])
async def test_a_row_passes_through_an_output_unchanged(formats, form, output, change):
    route, (one,) = await read(formats, form, f"kinds/{change}", input="row", context="row")
    writer = await formats.writer(output, "o", variable_types(route, {}, one.types)["context"])
    written = writer.write(one.outcome.context)
    if output != "connect_json":
        await formats.load(int.from_bytes(written[:5]))
    assert formats.read(output, written).value == one.outcome.context
