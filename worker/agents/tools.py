"""Intents and data sources as MCP tools, in plain JSON: listing them needs no SDK."""

from collections.abc import Iterable

from worker.agents.schemas import IntentSchema
from worker.catalog.tools import LOOKUP, lookup_schema
from worker.schema.embedding import Definitions, without_disputed_checks
from worker.schema.nodes import Node
from worker.schema.plain import Json, closed_object
from worker.sources.registry import Sources


def readable(sources: Sources) -> list[str]:
    return [source.name for source in sources] if sources.agents_may_read else []


def tool_list(schemas: Iterable[IntentSchema], sources: Sources) -> list[Json]:
    tools = {schema.name: _intent_tool(schema) for schema in schemas}
    if names := readable(sources):
        tools[LOOKUP] = _lookup_tool(names)
    return list(tools.values())


def _intent_tool(schema: IntentSchema) -> Json:
    definitions = Definitions()
    arguments = closed_object({"input": definitions.embed(schema.input_schema, "input")}, ["input"])
    return {
        "name": schema.name,
        "description": schema.description or f"Runs the intent {schema.name}.",
        "inputSchema": definitions.around(arguments),
        "outputSchema": _output_schema(schema),
    }


def _output_schema(schema: IntentSchema) -> Json:
    """Always with an object at the root: any other makes older clients refuse the whole list."""
    definitions = Definitions(adapt=without_disputed_checks)
    value = definitions.embed(schema.return_schema, "value")
    types = Node(definitions.around(value)).types
    root = closed_object({"value": value}, ["value"])
    if types == {"object"}:
        root = value | {"type": "object"}
    elif "object" in types:
        root = {"type": "object", "anyOf": [value, root]}
    return definitions.around(root)


def _lookup_tool(names: list[str]) -> Json:
    item = closed_object({"id": {"type": "string"}, "label": {"type": "string"}}, ["id", "label"])
    page = {
        "items": {"type": "array", "items": item},
        "total": {"type": "integer"},
        "next_offset": {"type": ["integer", "null"]},
    }
    return {
        "name": LOOKUP,
        "description": "Lists or searches the ids and labels in a data source, a page at a time.",
        "inputSchema": lookup_schema(names),
        "outputSchema": closed_object(page, required=page),
        "annotations": {"readOnlyHint": True},
    }
