"""The schema that an output settles on, and that it holds what its intent accepts."""

import datetime
import json

import pytest
from pydantic import BaseModel

from worker import InMemoryCatalog
from worker.checks.registries import TypeRegistry
from worker.records.outputs import Outputs
from worker.records.reading import Types
from worker.records.routes import RouteSettings
from worker.records.wire.errors import RegistryError
from worker.runtime.result import IntentRef, Origin, Result

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
typed = pytest.mark.parametrize("format", ["avro", "connect_json", "json_schema"])


class Visit(BaseModel):
    at: datetime.datetime
    note: str | None = None


@pytest.fixture
def formats(wire):
    return wire.formats


def intent(schema):
    (types := TypeRegistry()).register(Visit)
    shape = (
        {"kind": "python", "type": schema}
        if schema == "Visit"
        else {"kind": "schema", "schema": schema}
    )
    definition = {"name": "T", "instruction": "Do.", "shape": shape}
    return InMemoryCatalog([definition], types=types).snapshot.find("T")


def an_object(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


async def through(formats, schema, value, event=None, route=None, of="result", **output):
    """What a reader of the output gets."""
    route = RouteSettings(**route or {}, outputs=[{"topic": "out", "value": of, **output}])
    outputs = Outputs(route, formats)
    writers = await outputs.settle(intent(schema), event and Types(event.type))
    about = {
        "intent": IntentRef("T", "1", "", ""),
        "origin": Origin("t", 0, 0),
        "answered_by": "model",
    }
    result = Result(id="r", success=True, value=value, context=event and event.value, **about)
    ((_, written),) = outputs.written(outputs.values(result, None), writers)
    if not written[0]:
        await formats.load(int.from_bytes(written[:5]))
    return formats.read(output["format"], written).value


@typed
@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (an_object(a=TEXT) | {"oneOf": [an_object(b=WHOLE)]}, {"a": "x", "b": 1}),
        (an_object(a=TEXT) | {"if": True, "then": an_object(b=WHOLE)}, {"a": "x", "b": 1}),
        (
            {"oneOf": [an_object(a={"const": "x"}), an_object(a={"const": "y"}, b=WHOLE)]},
            {"a": "y", "b": 1},
        ),
        (
            {"type": "object", "patternProperties": {"^x": WHOLE}, "additionalProperties": False},
            {"x1": 1},
        ),
        ({"type": "array", "prefixItems": [WHOLE, {"type": "number"}], "items": False}, [1, 1.5]),
        (an_object(t={"type": "string", "format": "time"}), {"t": "10:00:00Z"}),
        (an_object(e={"enum": ["a", None]}), {"e": None}),
        ("Visit", {"at": "2027-01-05T10:00:00", "note": None}),
    ],
)
async def test_a_derived_schema_holds_what_the_shape_accepts(formats, format, schema, value):
    assert not intent(schema).shape.check(value)
    assert await through(formats, schema, value, format=format) == value


async def test_the_whole_document_can_be_an_output(formats):
    assert (await through(formats, TEXT, "a", format="json_schema", of="document"))["value"] == "a"


@typed
async def test_a_documents_tenant_has_a_type_and_may_be_absent(formats, format):
    route, of = {"format": "json", "tenant": "event.org"}, {"org": "document.tenant"}
    assert await through(formats, TEXT, "a", None, route, of, format=format) == {"org": None}


@typed
async def test_an_open_json_schema_event_passes_on_its_times(formats, registry, format):
    schema = {"type": "object", "properties": {"at": {"type": "string", "format": "date-time"}}}
    await formats.load(schema_id := registry.register("in-value", schema, "JSON"))
    given = {"at": "2027-01-05T10:00:00.123456Z"}
    event = formats.read("json_schema", schema_id.to_bytes(5) + json.dumps(given).encode())
    route = {"format": "json_schema", "context": "event"}
    assert (
        await through(formats, TEXT, "a", event, route, format=format, of={"at": "context.at"})
        == given
    )


async def test_a_derived_subject_follows_the_shape_unless_the_registry_refuses(formats, registry):
    for schema, value in ((WHOLE, 1), ({"type": "number"}, 1.5)):
        assert await through(formats, schema, value, format="avro", of={"v": "result"}) == {
            "v": value
        }
    registry.refuse = True
    with pytest.raises(RegistryError, match="rejected the schema"):
        await through(formats, TEXT, "a", format="avro", of={"v": "result"})
    assert len(registry.versions("out-value")) == 2


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({"label": "result"}, None),
        ("result", "`value` is of type string, and its schema wants object"),
        ({"label": "result | length"}, "`value.label` is of type number"),
        ({"label": "result", "more": "key"}, "no field for `value.more`"),
        ({"note": "result"}, "requires the field `label`"),
    ],
)
async def test_somebody_elses_subject_is_used_unless_no_result_could_fit(
    formats, registry, value, words
):
    fields = [{"name": "label", "type": "string"}, {"name": "note", "type": ["null", "string"]}]
    registry.register("out-value", {"type": "record", "name": "Theirs", "fields": fields})
    trying = through(formats, TEXT, "a", format="avro", of=value)
    if words:
        with pytest.raises(RegistryError, match=words):
            await trying
    else:
        assert await trying == {"label": "a", "note": None}
    assert len(registry.versions("out-value")) == 1
