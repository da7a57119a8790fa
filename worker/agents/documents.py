"""The catalog as OpenAPI components, and the configured topics as an AsyncAPI document."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from worker.agents.schemas import IntentSchema, request_schema
from worker.formats import strictjson
from worker.records.documents import OWN_HEADERS
from worker.records.routes import RouteSettings
from worker.runtime.result import Result
from worker.schema.embedding import Definitions, as_draft_7
from worker.schema.plain import Json

_SCHEMAS = "#/components/schemas/"


def openapi(schemas: Iterable[IntentSchema]) -> Json:
    definitions = Definitions(_SCHEMAS)
    _components(schemas, definitions)
    return _with_info({"openapi": "3.1.0"}, paths={}, components={"schemas": definitions.table})


def asyncapi(
    schemas: Iterable[IntentSchema], routes: Mapping[str, RouteSettings], brokers: str
) -> Json:
    definitions = Definitions(_SCHEMAS, as_draft_7)
    result, parts = _components(schemas, definitions)
    channels: Json = {}
    operations: Json = {}
    keys = Definitions()
    topics: dict[str, str] = {}
    headers = {name: {"type": "string"} for name in OWN_HEADERS}

    def add_operation(name: str, action: str, topic: str, messages: Json) -> None:
        key = topics[topic] = topics.get(topic) or keys.reserve(topic)
        channel = channels.setdefault(key, {"address": topic, "messages": {}})
        channel["messages"] |= messages
        operation: Json = {"action": action, "channel": {"$ref": f"#/channels/{key}"}}
        operation["messages"] = [{"$ref": f"#/channels/{key}/messages/{m}"} for m in messages]
        operations[keys.reserve(f"{action}_{name}")] = operation

    def document(payload: Json) -> Json:
        return _message(payload) | {"headers": {"type": "object", "properties": dict(headers)}}

    for name, route in routes.items():
        allowed = [part for intent, part in parts.items() if route.runs(intent)]
        received = {_key(part["Request"]): _message(part["Request"]) for part in allowed}
        if route.format == "json":
            received = {"JsonEvent": _message({})}
        elif route.format == "text":
            received = {"TextEvent": _message({"type": "string"}, "text/plain")}
        sent = {_key(part["Result"]): document(part["Result"]) for part in allowed}
        add_operation(f"{name}.requests", "receive", route.requests, received)
        add_operation(f"{name}.results", "send", route.results, sent)
        failed = {"allOf": [result, {"properties": {"success": {"const": False}}}]}
        add_operation(f"{name}.failures", "send", route.failures, {"Failure": document(failed)})
        if route.audit:
            audit = {"Audit": _message({"type": "object"})}
            add_operation(f"{name}.audit", "send", route.audit, audit)
    return _with_info(
        {"asyncapi": "3.0.0"},
        servers={
            f"broker-{number}": {"host": host, "protocol": "kafka"}
            for number, host in enumerate(brokers.split(","), 1)
        },
        channels=channels,
        operations=operations,
        components={"schemas": definitions.table},
    )


def _key(reference: Json) -> str:
    return str(reference["$ref"]).removeprefix(_SCHEMAS)


def _message(payload: Json, content_type: str = "application/json") -> Json:
    return {"contentType": content_type, "payload": payload}


def _components(schemas: Iterable[IntentSchema], definitions: Definitions) -> tuple[Json, Json]:
    """References to the result document, and to each intent's request and successful result."""
    # Through JSON, since msgspec leaves tuples in its defaults.
    document = strictjson.loads(strictjson.encode(msgspec.json.schema(Result[Any])))
    result = definitions.add("Result", definitions.embed(document, "Result"))
    parts = {}
    for schema in schemas:
        name = schema.name
        request = definitions.add(f"{name}.Request", request_schema(schema, definitions.embed))
        value = definitions.embed(schema.return_schema, f"{name}.value")
        own = {
            "success": {"const": True},
            "value": definitions.add(f"{name}.Value", value),
            "intent": {"properties": {"name": {"const": name}}},
        }
        success = definitions.add(f"{name}.Result", {"allOf": [result, {"properties": own}]})
        parts[name] = {"Request": request, "Result": success}
    return result, parts


def _with_info(head: Json, **body: Any) -> Json:
    """The version changes whenever the content does."""
    version = strictjson.digest(body, 12)
    return head | {"info": {"title": "intent-worker", "version": version}} | body
