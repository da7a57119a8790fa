import json

import jsonschema
import openapi_spec_validator
import pytest

from worker import export_schemas
from worker.agents.openapi import openapi
from worker.cli.export import Format
from worker.cli.export import command as export


def fits(document, schema, value):
    return jsonschema.Draft202012Validator(document | schema).is_valid(value)


def assert_is_described(document, name, response):
    described = document["paths"][f"/v1/intents/{name}"]["post"]["responses"]
    entry = described[str(response.status_code)]
    if "$ref" in entry:
        entry = document["components"]["responses"][entry["$ref"].split("/")[-1]]
    schema = entry["content"][response.headers["Content-Type"]]["schema"]
    jsonschema.Draft202012Validator(document | schema).validate(response.json())
    assert all(header in response.headers for header in entry.get("headers", ()))
    assert not fits(document, schema, {})


@pytest.mark.parametrize("token", [None, "API_TOKEN"])
async def test_real_answers_are_as_the_export_says(serve, monkeypatch, token):
    monkeypatch.setenv("API_TOKEN", "s3cret")
    api, name = await serve(token_env=token), "Open.Count"
    schemas = export_schemas(api.runtime, include_hidden=True).values()
    document = openapi(schemas, api.runtime.settings.http_api)
    openapi_spec_validator.validate(document)
    assert document["security"] == ([{"bearer": []}] if token else [])

    answers = [await api.ask("1", name, {"Origin": "https://example.com"})]
    api.client.headers["Authorization"] = "Bearer s3cret"
    answers += [await api.ask(text, name) for text in ("7", "no number", "a" * 1000)]
    answers += [await api.ask("7", name, **more) for more in ({"version": "9"}, {"other": 1})]
    answers += [await api.ask("7", name, {"Content-Type": "text/plain"})]
    api.endpoint.stop_taking(0)
    answers += [await api.ask("7", name)]
    statuses = [401 if token else 403, 200, 422, 413, 404, 400, 415, 503]
    assert [answer.status_code for answer in answers] == statuses
    for answer in answers:
        assert_is_described(document, name, answer)

    operation = document["paths"][f"/v1/intents/{name}"]["post"]
    body = operation["requestBody"]["content"]["application/json"]["schema"]
    sent = [{"input": "7"}, {}, {"input": "7", "answer": 7}, {"input": "7", "intent": "Other"}]
    assert [fits(document, body, one) for one in sent] == [True, False, False, False]
    success = operation["responses"]["200"]["content"]["application/json"]["schema"]
    assert not fits(document, success, answers[1].json() | {"value": "seven"})


def test_the_export_has_a_path_for_each_served_intent_and_keeps_its_components(tmp_path, capfd):
    intents = {
        "Open.Plain": {},
        "Open.Critical": {"level": "critical"},
        "Visible": {"mcp_visible": True},
        "Secret": {},
    }
    for name, keys in intents.items():
        written = json.dumps({"name": name, "instruction": "Do it.", **keys})
        (tmp_path / f"{name}.intent.json").write_text(written)

    def exported(everything=False, **sections):
        config = {"catalog": {"path": "."}, "providers": {"default": {"model": "m"}}, **sections}
        (tmp_path / "worker.yaml").write_text(json.dumps(config))
        export(tmp_path / "worker.yaml", Format.OPENAPI, everything)
        return json.loads(capfd.readouterr().out)

    api = {"intents": "open.*", "token_env": "NOT_READ_HERE"}
    without, document = exported(), exported(http_api=api)
    assert without["paths"] == {}
    assert [*document["paths"]] == [*exported(True, http_api=api)["paths"]]
    assert [*document["paths"]] == ["/v1/intents/Open.Plain"]
    assert without["components"]["schemas"].items() <= document["components"]["schemas"].items()
    assert "Secret" not in json.dumps(document)
    schemes = document["components"]["securitySchemes"]
    assert schemes == {"bearer": {"type": "http", "scheme": "bearer"}}
