"""The tools that an intent may give to the model."""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from worker.checks.schemas import Schema
from worker.plugin import ToolResult
from worker.schema.plain import closed_object
from worker.sources.registry import DataSource

LOOKUP = "data_source_items"


@dataclass(frozen=True)
class Tool:
    name: str  # PLUGIN.TOOL
    summary: str
    schema: Schema
    invoke: Callable[[dict[str, Any]], Awaitable[ToolResult]]
    timeout: float = 60.0
    hide: Callable[[str], str] = str  # takes the plugin's secrets out of a text

    @property
    def api_name(self) -> str:
        """Providers take no dots."""
        return re.sub(r"[^A-Za-z0-9_-]", "_", self.name)


def lookup_schema(names: Sequence[str]) -> dict[str, Any]:
    arguments = {
        "source": {"type": "string", "enum": list(names)},
        "search": {"type": "string", "description": "Words of the label or the id."},
        "offset": {"type": "integer", "minimum": 0, "description": "A page's next_offset."},
    }
    return closed_object(arguments, ["source"])


def lookup_tool(sources: Sequence[DataSource]) -> Tool:
    by_name = {source.name: source for source in sources}

    async def look_up(args: dict[str, Any]) -> ToolResult:
        items = by_name[args["source"]].items
        page = items.page(args.get("search", ""), int(args.get("offset", 0)))
        return ToolResult(page, f"{page['total']} found in {args['source']}")

    summary = "Finds the ids of items in a data source by their labels."
    return Tool(LOOKUP, summary, Schema(lookup_schema(list(by_name))), look_up)
