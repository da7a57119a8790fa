"""The plugin that the files in project/ name."""

from dataclasses import dataclass

from worker.plugin import Plugin, ToolResult, ToolSpec


@dataclass
class Line:
    sku: str
    quantity: int = 1


class Shop(Plugin):
    id = "shop"

    def register(self, registry):
        registry.type(Line)
        registry.validator("InStock", lambda value: [])

    def tools(self):
        return [ToolSpec("Count", "How many are in stock.")]

    async def invoke(self, tool, args):
        return ToolResult({"count": 40}, "Stock read.")
