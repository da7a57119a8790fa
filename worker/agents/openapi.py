"""The catalog as OpenAPI components, and the paths of the HTTP API if there is one."""

from collections.abc import Iterable

from worker.agents.access import in_url, is_loopback
from worker.agents.components import SCHEMAS, components, with_info
from worker.agents.http_api import refusals
from worker.agents.http_api.settings import PATH, HttpApiSettings
from worker.agents.schemas import IntentSchema
from worker.formats.globs import matcher
from worker.schema.embedding import Definitions
from worker.schema.plain import Json

_PROBLEM = {
    "type": "object",
    "properties": {
        "status": {"type": "integer"},
        "title": {"type": "string"},
        "detail": {"type": "string"},
    },
    "required": ["status", "title", "detail"],
}


def is_served(schema: IntentSchema, api: HttpApiSettings | None) -> bool:
    """A critical intent never is: it needs an audit topic."""
    return bool(api and schema.level != "critical" and matcher(api.intents).match(schema.name))


def openapi(schemas: Iterable[IntentSchema], api: HttpApiSettings | None = None) -> Json:
    schemas, definitions = list(schemas), Definitions(SCHEMAS)
    result, parts = components(schemas, definitions)
    shared: Json = {"schemas": definitions.table}
    if api is None:
        return with_info({"openapi": "3.1.0"}, paths={}, components=shared)

    failed = {"properties": {"success": {"const": False}, "failure": {"type": "object"}}}
    failure = definitions.add("Failure", {"allOf": [result, failed]})
    shared["responses"] = {
        "422": _response("The run failed, or was not allowed. `failure` says why.", failure),
        **_refusals(api, definitions.add("Problem", _PROBLEM)),
    }
    others = {
        status: {"$ref": f"#/components/responses/{status}"} for status in shared["responses"]
    }
    paths, names = {}, Definitions()
    for schema in (one for one in schemas if is_served(one, api)):
        own = parts[schema.name]
        request = definitions.table[own["Request"]["$ref"].removeprefix(SCHEMAS)]
        body = definitions.add(f"{schema.name}.Body", _as_body(request))
        operation = {
            "operationId": names.reserve(schema.name),
            "summary": schema.description or f"Runs the intent {schema.name}.",
            "requestBody": {"required": True, "content": {"application/json": {"schema": body}}},
            "responses": {"200": _response("A checked result.", own["Result"]), **others},
        }
        paths[PATH + schema.name] = {"post": operation}
    if api.has_token:
        shared["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    return with_info(
        {"openapi": "3.1.0"},
        servers=[_server(api)],
        security=[{"bearer": []}] if api.has_token else [],
        paths=paths,
        components=shared,
    )


def _as_body(request: Json) -> Json:
    """The path names the intent, and no `answer` is taken."""
    keys = {key: schema for key, schema in request["properties"].items() if key != "answer"}
    return request | {
        "title": f"{request['title']}.Body",
        "properties": keys,
        "required": ["input"],
    }


def _response(description: str, schema: Json, media_type: str = "application/json") -> Json:
    return {"description": description, "content": {media_type: {"schema": schema}}}


def _refusals(api: HttpApiSettings, problem: Json) -> Json:
    never = (405, 403 if api.has_token else 401)  # for a POST, under these settings
    responses = {}
    for status, meaning in refusals.MEANINGS.items():
        if status not in never:
            response = responses[str(status)] = _response(meaning, problem, refusals.MEDIA_TYPE)
            for name in refusals.HEADERS.get(status, ()):
                header = {"required": True, "schema": {"type": "string"}}
                response.setdefault("headers", {})[name] = header
    return responses


def _server(api: HttpApiSettings) -> Json:
    """With variables, since a worker does not know by which name its callers reach it."""
    host = in_url(api.host) if is_loopback(api.host) else "localhost"
    variables = {"host": {"default": host}, "port": {"default": str(api.port)}}
    return {"url": "http://{host}:{port}", "variables": variables}
