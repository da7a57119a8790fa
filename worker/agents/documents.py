"""The configured topics as an AsyncAPI document."""

from collections.abc import Iterable, Mapping

from worker.agents.components import SCHEMAS, components, with_info
from worker.agents.schemas import IntentSchema
from worker.records.documents import OWN_HEADERS
from worker.records.routes import RouteSettings
from worker.schema.embedding import Definitions, as_draft_7
from worker.schema.plain import Json


def asyncapi(
    schemas: Iterable[IntentSchema], routes: Mapping[str, RouteSettings], brokers: str
) -> Json:
    definitions = Definitions(SCHEMAS, as_draft_7)
    result, parts = components(schemas, definitions)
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
    return with_info(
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
    return str(reference["$ref"]).removeprefix(SCHEMAS)


def _message(payload: Json, content_type: str = "application/json") -> Json:
    return {"contentType": content_type, "payload": payload}
