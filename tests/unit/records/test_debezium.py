"""Records that Debezium wrote, through a route's intake and into its outputs."""

import pytest

from tests.harness.registry import StandInRegistry
from tests.unit.records import debezium
from worker.records.intake import Intake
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
