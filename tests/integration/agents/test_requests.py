import json

import jsonschema


def test_serve_accepts_a_request_built_from_the_export_and_answers_as_exported(rig):
    rig.intent("Echo", mcp_visible=True, input={"type": "string", "examples": ["hello"]})
    schema = json.loads(rig.command("export", "--format", "json-schema").stdout)["Echo"]
    fields = {key: schema["properties"][key] for key in schema["required"]}
    request = {key: one.get("const") or one["examples"][0] for key, one in fields.items()}
    jsonschema.validate(request, schema)
    rig.start()
    rig.topics.produce(rig.requests, request, None)
    rig.topics.flush()

    (record,) = rig.records(1)
    assert record.document["value"] == "hello"
    openapi = json.loads(rig.command("export", "--format", "openapi").stdout)
    jsonschema.validate(record.document, openapi | {"$ref": "#/components/schemas/Echo_Result"})
