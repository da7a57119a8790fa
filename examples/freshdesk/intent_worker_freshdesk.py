"""Lets a model read a Freshdesk ticket. Tested against a mock, never a real account."""

from typing import Any

from worker.plugin import Context, Plugin, ToolError, ToolResult, ToolSpec

MANUAL = """
`freshdesk.GetTicket` reads a ticket's subject, text, status, priority and tags. It changes
nothing, so a repeated call is harmless. The model can read any ticket that the key can.

    plugins:
      - use: freshdesk
        settings: {url: "https://example.freshdesk.com", cache_seconds: 60}
        secrets: {api_key: {env: FRESHDESK_API_KEY}}

It has run only against a mock of the API.
"""
STATUSES = {2: "open", 3: "pending", 4: "resolved", 5: "closed"}
PRIORITIES = {1: "low", 2: "medium", 3: "high", 4: "urgent"}


class Freshdesk(Plugin):
    contract = "1.0"
    id = "freshdesk"
    purpose = "Reads support tickets."
    category = "support"
    tags = ("tickets", "read-only")
    version = "0.1.0"

    def tools(self) -> list[ToolSpec]:
        schema = {
            "type": "object",
            "properties": {"id": {"type": "integer", "minimum": 1}},
            "required": ["id"],
            "additionalProperties": False,
        }
        return [ToolSpec("GetTicket", "Reads a support ticket by its number.", schema)]

    def manual(self) -> str:
        return MANUAL

    async def initialize(self, context: Context) -> None:
        if "url" not in context.settings:
            raise ValueError("settings.url must be your account's address.")
        context.secrets.get("api_key")  # a missing key stops the start, not the first request
        self._context = context

    async def invoke(self, tool: str, args: dict[str, Any]) -> ToolResult:
        number, context = int(args["id"]), self._context
        ticket = context.cache.get(str(number))
        if ticket is None:
            ticket = await self._fetch(number)
            context.cache.set(str(number), ticket, context.settings.get("cache_seconds", 60))
        return ToolResult(ticket, f"Ticket {number} is {ticket['status']}.")

    async def _fetch(self, number: int) -> dict[str, Any]:
        context = self._context
        response = await context.http.get(
            f"{context.settings['url'].rstrip('/')}/api/v2/tickets/{number}",
            auth=(context.secrets.get("api_key"), "X"),
        )
        if response.status_code == 404:
            raise ToolError(f"No ticket has the number {number}.")
        ticket = response.raise_for_status().json()
        return {
            "subject": ticket.get("subject"),
            "text": ticket.get("description_text"),
            "status": STATUSES.get(ticket["status"], ticket["status"]),
            "priority": PRIORITIES.get(ticket["priority"], ticket["priority"]),
            "tags": ticket.get("tags", []),
        }
