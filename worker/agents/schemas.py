"""What a caller needs to know of an intent, and the JSON Schema of a request for it."""

import copy
from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from worker.catalog.base import CheckedCatalog
from worker.catalog.definition import IntentDefinition, Limits
from worker.catalog.intent import Intent
from worker.catalog.scope import Scope
from worker.catalog.snapshot import Catalog
from worker.documents.files import MEDIA_TYPES
from worker.errors import IntentNotFoundError, close_names, hint
from worker.runtime import ambient
from worker.schema.embedding import DIALECT, Definitions
from worker.schema.nodes import Node
from worker.schema.plain import JSON_TYPES, Json, closed_object


@runtime_checkable
class HasCatalog(Protocol):
    """A project or a runtime."""

    catalog: Catalog
    scope: Scope
    settings: Any


@dataclass(frozen=True)
class InputField:
    name: str
    type: str  # JSON types joined by " | ", or "any"
    default: Any
    required: bool
    description: str = ""


@dataclass(frozen=True)
class IntentSchema:
    """Its schemas are copies: editing them changes nothing in the catalog."""

    name: str
    version: str
    level: str
    description: str
    input_fields: tuple[InputField, ...]
    input_schema: Any
    return_schema: Any
    pipeline: tuple[str, ...]
    timeout: float | None  # seconds
    priority: int


def export_schemas(
    source: HasCatalog | Catalog | None = None, *, include_hidden: bool = False
) -> dict[str, IntentSchema]:
    """By name, the version that requests get. `source` defaults to the ambient runtime."""
    origin = ambient.current() if source is None else source
    catalog: object = origin
    limits, remembers = Limits(), False
    if isinstance(origin, HasCatalog) and not isinstance(origin, Catalog):
        catalog, limits = origin.catalog, origin.scope.limits
        remembers = bool(origin.settings.memory)
    elif isinstance(origin, CheckedCatalog):
        limits = origin.scope.limits
    assert isinstance(catalog, Catalog), "source must be a runtime or a catalog"
    snapshot, schemas = catalog.snapshot, {}
    for intent in snapshot:
        is_default = intent.enabled and snapshot.find(intent.name) is intent
        if is_default and (include_hidden or intent.describe().mcp_visible):
            schemas[intent.name] = _describe(intent, limits, remembers)
    return schemas


def export_json_schema(
    name: str, source: HasCatalog | Catalog | None = None, *, include_hidden: bool = False
) -> Json:
    """Raises IntentNotFoundError, in the same words for a hidden intent as for none."""
    schemas = export_schemas(source, include_hidden=include_hidden)
    for schema in schemas.values():
        if schema.name.lower() == name.lower():
            return _standalone_request(schema)
    message = f"No intent '{name[:200]}' is exported.{hint(name, schemas)}"
    raise IntentNotFoundError(message, close_names(name, schemas), [])


def export_json_schemas(
    source: HasCatalog | Catalog | None = None, *, include_hidden: bool = False
) -> dict[str, Json]:
    schemas = export_schemas(source, include_hidden=include_hidden)
    return {name: _standalone_request(schema) for name, schema in schemas.items()}


def _describe(intent: Intent, limits: Limits, remembers: bool) -> IntentSchema:
    definition = intent.describe()
    given = {} if definition.input is None else definition.input
    return IntentSchema(
        name=intent.name,
        version=intent.version,
        level=intent.level,
        description=definition.description,
        input_fields=_fields(given),
        input_schema=given,
        return_schema=copy.deepcopy(intent.shape.current().schema.document),
        pipeline=_pipeline(intent, definition, remembers),
        timeout=limits.overridden_by(definition.limits).timeout,
        priority=definition.priority,
    )


def _pipeline(intent: Intent, definition: IntentDefinition, remembers: bool) -> tuple[str, ...]:
    shape, learn = intent.shape.current(), definition.learn
    looks_up = any(choice.ids is None for choice in shape.choices)
    has_tools = definition.tools or definition.data_sources or looks_up
    asks = not definition.steps
    stages = {
        "input": definition.input is not None,
        "steps": definition.steps,
        "memory": asks and remembers and definition.memory and not has_tools,
        "specialist": learn and learn.specialist,
        "model": asks,
        "tools": asks and has_tools,
        "repair": asks and definition.repair and shape.kind != "text",
        "shape": True,
        "rules": definition.rules,
        "validators": definition.validators,
        "judge": definition.judge,
        "confidence": learn and learn.confidence,
    }
    return tuple(stage for stage, runs in stages.items() if runs)


def _fields(schema: Any) -> tuple[InputField, ...]:
    """An object's properties. Any other input is the one field `input`."""
    definitions = Definitions()
    root = Node(definitions.around(definitions.embed(schema, "input")))
    parts = list(root.parts("$ref", "allOf"))
    properties = {name: node for part in parts for name, node in part.properties.items()}
    required = {name for part in parts for name in part.listed("required")}
    if not properties:
        return (_field("input", root, True),)
    return tuple(_field(name, node, name in required) for name, node in properties.items())


def _field(name: str, node: Node, required: bool) -> InputField:
    nearest = ChainMap(*(part.keywords for part in node.parts("$ref", "allOf")))
    kind = "any" if node.types == JSON_TYPES else " | ".join(sorted(node.types))
    return InputField(name, kind, nearest.get("default"), required, nearest.get("description", ""))


def _standalone_request(schema: IntentSchema) -> Json:
    definitions = Definitions()
    request = request_schema(schema, definitions.embed)
    returned = Definitions()
    value = returned.embed(schema.return_schema, "value")
    request["x-intent"]["return_schema"] = returned.around(value)
    return definitions.around({"$schema": DIALECT, **request})


def request_schema(schema: IntentSchema, embed: Callable[[Any, str], Json]) -> Json:
    return {
        "title": schema.name,
        "description": schema.description,
        "type": "object",
        "properties": {
            "intent": {"type": "string", "const": schema.name},
            "input": embed(schema.input_schema, f"{schema.name}.input"),
            "version": {"type": "string", "const": schema.version},
            **_optional_keys(),
        },
        "required": ["intent", "input"],
        "additionalProperties": False,
        "x-intent": {
            "name": schema.name,
            "version": schema.version,
            "level": schema.level,
            "input_fields": [dict(vars(field)) for field in schema.input_fields],
            "pipeline": list(schema.pipeline),
            "timeout": schema.timeout,
            "priority": schema.priority,
        },
    }


def _optional_keys() -> Json:
    counts = ("attempts", "model_calls", "output_tokens")
    limits: Json = {name: {"type": "integer", "minimum": 1} for name in counts}
    duration = {"type": "string", "pattern": r"^(?=.*[1-9])[0-9]+(\.[0-9]+)?(ms|s|m|h)$"}
    limits["timeout"] = {"anyOf": [{"type": "number", "exclusiveMinimum": 0}, duration]}
    limits["cost"] = {"type": "number", "exclusiveMinimum": 0}
    content = {
        "data": {"type": "string", "minLength": 1, "contentEncoding": "base64"},
        "url": {"type": "string", "pattern": "^(https?|s3|gs|az|file)://"},
    }
    attachments = [
        closed_object({"media_type": {"enum": list(MEDIA_TYPES)}, key: value}, ["media_type", key])
        for key, value in content.items()
    ]
    return {
        "id": {"type": "string", "maxLength": 1024},
        "limits": closed_object(limits) | {"description": "These only tighten the intent's."},
        "deadline": {"type": "string", "format": "date-time"},
        "context": {"description": "Comes back untouched in the result."},
        "tenant": {
            "type": "string",
            "maxLength": 1024,
            "description": "Whose request it is, for budgets and fairness. It comes back too.",
        },
        "attachments": {"type": "array", "items": {"oneOf": attachments}},
        "answer": {"description": "A person's value, on a route that accepts answers."},
    }
