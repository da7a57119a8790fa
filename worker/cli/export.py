"""`export`: the catalog, for other programs."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from worker.agents import documents
from worker.agents.openapi import is_served, openapi
from worker.agents.schemas import export_json_schemas, export_schemas
from worker.agents.tools import tool_list
from worker.app.project import Project
from worker.cli.options import ConfigPath
from worker.cli.terminal import err, print_json


class Format(StrEnum):
    JSON_SCHEMA = "json-schema"
    OPENAPI = "openapi"
    ASYNCAPI = "asyncapi"
    MCP = "mcp"


def command(
    config: ConfigPath = None,
    format: Annotated[Format, Option(help="What to write.")] = Format.JSON_SCHEMA,
    everything: Annotated[
        bool, Option("--all", help="Also intents without `mcp_visible`.")
    ] = False,
) -> None:
    """Print the intents as JSON Schemas, OpenAPI, AsyncAPI or an MCP tool list."""
    project = Project.from_config(config)
    settings = project.settings
    schemas = list(export_schemas(project, include_hidden=everything).values())
    document: dict[str, Any]
    match format:
        case Format.JSON_SCHEMA:
            document = export_json_schemas(project, include_hidden=everything)
        case Format.OPENAPI:
            if api := settings.http_api:  # its own `intents` say what callers see
                shown = {schema.name for schema in schemas}
                known = export_schemas(project, include_hidden=True).values()
                schemas = [one for one in known if one.name in shown or is_served(one, api)]
            document = openapi(schemas, api)
        case Format.ASYNCAPI:
            brokers = settings.kafka.bootstrap_servers
            document = documents.asyncapi(schemas, settings.routes, brokers)
        case Format.MCP:
            document = {"tools": tool_list(schemas, project.sources)}
    print_json(document, indent=2)
    if not schemas and not everything:
        err.print("No intent has `mcp_visible: true`. --all exports the others.")
    if problems := project.catalog.problems:
        err.print(f"Problems: {len(problems)}. `intent-worker check` lists them.")
