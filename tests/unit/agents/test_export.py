import dataclasses

import asyncapi3
import jsonschema
import jsonschema_rs
import mcp_types
import openapi_spec_validator
import pytest

from worker import (
    InMemoryCatalog,
    IntentNotFoundError,
    Runtime,
    export_json_schema,
    export_json_schemas,
    export_schemas,
)
from worker.agents import documents
from worker.agents.openapi import openapi as export_openapi
from worker.agents.tools import tool_list
from worker.records.routes import RouteSettings
from worker.testing import ScriptedProvider

INT = {"type": "integer"}
DRAFT = "http://json-schema.org/draft-0{}/schema#".format
# A schema, a value that fits it, and one that does not.
SCHEMAS = {
    "defs": ({"$ref": "#/$defs/a~1b", "$defs": {"a/b": INT}}, 1, "x"),
    "recursive": ({"type": "array", "items": {"$ref": "#"}}, [[[]]], [[1]]),
    "anchor": ({"items": {"$ref": "#n"}, "$defs": {"n": {"$anchor": "n", **INT}}}, [1], ["x"]),
    "ids": (
        {"$id": "https://example.com/a", "$ref": "b", "$defs": {"b": {"$id": "b", **INT}}},
        1,
        "x",
    ),
    "keywords as names": ({"properties": {"$id": INT, "id": False}}, {"$id": 1}, {"id": 1}),
    "tuple": ({"prefixItems": [INT], "items": False}, [1], [1, 2]),
    "draft 7 tuple": ({"$schema": DRAFT(7), "items": [INT], "additionalItems": False}, [1], [1, 2]),
    "draft 7 siblings": (
        {"$schema": DRAFT(7), "$ref": "#/definitions/n", "maximum": 0, "definitions": {"n": INT}},
        1,
        "x",
    ),
    "dependencies": ({"$schema": DRAFT(7), "dependencies": {"a": ["b"]}}, {"b": 1}, {"a": 1}),
    "draft 4 bound": ({"$schema": DRAFT(4), "minimum": 1, "exclusiveMinimum": True}, 2, 1),
}


def runtime_of(*intents):
    common = {"name": "A.B", "instruction": "Do it.", "mcp_visible": True}
    catalog = InMemoryCatalog([common | intent for intent in intents])
    return Runtime(catalog=catalog, providers={"default": ScriptedProvider()})


@pytest.mark.parametrize(("schema", "good", "bad"), SCHEMAS.values(), ids=SCHEMAS)
def test_every_export_is_valid_and_keeps_the_meaning_of_a_schema(schema, good, bad):
    runtime = runtime_of({"input": schema, "shape": {"kind": "schema", "schema": schema}})
    schemas = export_schemas(runtime).values()
    request, openapi = export_json_schema("a.b", runtime), export_openapi(schemas)
    asyncapi = documents.asyncapi(schemas, {"default": RouteSettings()}, "127.0.0.1:9092")
    (tool,) = tool_list(schemas, runtime.sources)
    for exported in (request, tool["inputSchema"], tool["outputSchema"]):
        jsonschema.Draft202012Validator.check_schema(exported)
    openapi_spec_validator.validate(openapi)
    asyncapi3.AsyncAPI3.model_validate(asyncapi)
    mcp_types.Tool.model_validate(tool)

    entry, named = {"$ref": "#/components/schemas/A_B_Request"}, {"intent": "A.B"}
    for validator, rest in [
        (jsonschema.Draft202012Validator(request), named),
        (jsonschema.Draft202012Validator(openapi | entry), named),
        (jsonschema.Draft7Validator(asyncapi | entry), named),
        (jsonschema_rs.validator_for(tool["inputSchema"]), {}),
    ]:
        assert [validator.is_valid(rest | {"input": one}) for one in (good, bad)] == [True, False]


def test_asyncapi_shows_the_outputs_and_the_retry_topic_of_a_route():
    shape = {"type": "object", "properties": {"n": INT}, "required": ["n"]}
    schemas = export_schemas(runtime_of({"shape": {"kind": "schema", "schema": shape}})).values()
    outputs = [
        {"topic": "counted", "format": "avro", "value": {"n": "result.n", "big": "result.n > 9"}},
        {"topic": "all", "when": "result.n"},
    ]
    route = RouteSettings(format="avro", intent="A.B", retry="again", outputs=outputs)
    exported = documents.asyncapi(schemas, {"default": route}, "127.0.0.1:9092")
    asyncapi3.AsyncAPI3.model_validate(exported)
    messages = {
        one["address"]: [*one["messages"].values()] for one in exported["channels"].values()
    }
    (counted,), (whole,) = messages["counted"], messages["all"]
    assert counted["payload"]["properties"] == {"n": INT, "big": {"type": "boolean"}}
    assert (counted["contentType"], whole["payload"]) == ("application/avro", shape)
    assert messages["again"][0]["payload"]["$ref"].endswith("A_B_Request")


def test_the_ambient_runtime_is_described():
    given = {"properties": {"n": INT | {"default": 3}, "s": {}}, "required": ["s"]}
    keys = {"rules": [{"min_length": 1}], "limits": {"timeout": "20s"}, "priority": 2}
    with runtime_of({"input": given, **keys}).ambient():
        schema, extra = export_schemas()["A.B"], export_json_schemas()["A.B"]["x-intent"]
    assert [dataclasses.astuple(field)[:4] for field in schema.input_fields] == [
        ("n", "integer", 3, False),
        ("s", "any", None, True),
    ]
    assert schema.pipeline == ("input", "model", "shape", "rules")
    assert (extra["timeout"], extra["priority"]) == (20, 2)
    assert extra["return_schema"] == {"type": "string"}
    with pytest.raises(dataclasses.FrozenInstanceError):
        schema.name = "other"


def test_a_hidden_intent_is_exported_only_on_request_and_never_suggested():
    catalog = runtime_of({"name": "Secret", "mcp_visible": False}, {"enabled": False}).catalog
    assert export_schemas(catalog) == {}
    assert list(export_schemas(catalog, include_hidden=True)) == ["Secret"]
    with pytest.raises(IntentNotFoundError, match=r"^No intent 'Secre' is exported\.$"):
        export_json_schema("Secre", catalog)
