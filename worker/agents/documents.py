"""The configured topics as an AsyncAPI document."""

from collections.abc import Collection, Mapping
from typing import Any

from worker.agents.components import SCHEMAS, components, with_info
from worker.agents.schemas import IntentSchema
from worker.records.documents import OWN_HEADERS
from worker.records.output_settings import OutputSettings
from worker.records.output_types import derive, variable_types
from worker.records.routes import RouteSettings
from worker.records.wire.settings import REGISTERED
from worker.schema.embedding import Definitions, as_draft_7
from worker.schema.inference import structure
from worker.schema.plain import Json

_CONTENT_TYPES = {
    "avro": "application/avro",
    "protobuf": "application/x-protobuf",
    "json_schema": "application/json",
}


def asyncapi(
    schemas: Collection[IntentSchema], routes: Mapping[str, RouteSettings], brokers: str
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
        if route.retry:
            add_operation(f"{name}.retry", "receive", route.retry, received)
        if route.format == "json":
            received = {"JsonEvent": _message({})}
        elif route.format == "text":
            received = {"TextEvent": _message({"type": "string"}, "text/plain")}
        elif route.format != "request":
            received = {f"{route.format}_event": _formatted(route.format, {})}
        sent = {_key(part["Result"]): document(part["Result"]) for part in allowed}
        add_operation(f"{name}.requests", "receive", route.requests, received)
        add_operation(f"{name}.results", "send", route.results, sent)
        failed = {"allOf": [result, {"properties": {"success": {"const": False}}}]}
        add_operation(f"{name}.failures", "send", route.failures, {"Failure": document(failed)})
        if route.audit:
            audit = {"Audit": _message({"type": "object"})}
            add_operation(f"{name}.audit", "send", route.audit, audit)
        shapes = [schema.return_schema for schema in schemas if route.runs(schema.name)]
        for output in route.outputs:
            key = keys.reserve(f"{name}.{output.topic}")
            payload = definitions.embed(_payload(route, output, shapes), key)
            message = _formatted(output.format, payload) | {"summary": _summary(route, output)}
            add_operation(f"{name}.outputs.{output.topic}", "send", output.topic, {key: message})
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


def _formatted(format: str, payload: Json) -> Json:
    """`payload` describes the data, as a reader of that format has it once it is decoded."""
    if format == "connect_json":
        return _message({"type": "object", "properties": {"schema": {}, "payload": payload}})
    if format not in REGISTERED:
        return _message(payload)
    binding = {"schemaIdLocation": "payload", "schemaIdPayloadEncoding": "confluent"}
    return _message(payload, _CONTENT_TYPES[format]) | {"bindings": {"kafka": binding}}


def _payload(route: RouteSettings, output: OutputSettings, shapes: list[Any]) -> Json:
    """Without the registry, so a field that is taken from an event is of any type."""
    if output.json_schema is not None:
        return output.json_schema
    derived = [
        derive(output.layout(), variable_types(route, structure(shape), None)) for shape in shapes
    ]
    distinct = [one for place, one in enumerate(derived) if one not in derived[:place]]
    return {"anyOf": distinct} if len(distinct) > 1 else next(iter(distinct), {})


def _summary(route: RouteSettings, output: OutputSettings) -> str:
    condition = f" for which `{output.when}` holds" if output.when else ""
    deletes = " A deleted row gives a tombstone." * route.leaves_tombstones
    return f"One for each accepted result{condition}, with the request's key.{deletes}"
