"""The MCP server, on the official SDK."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, Protocol

import mcp_types as types
from mcp import MCPError
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from worker.agents.schemas import HasCatalog, export_schemas
from worker.agents.tools import readable, tool_list
from worker.catalog.tools import LOOKUP, lookup_schema
from worker.checks.schemas import Schema
from worker.errors import IntentDisabledError, IntentNotFoundError, hint
from worker.formats import strictjson
from worker.runtime.result import Result
from worker.schema.plain import closed_object

_ARGUMENTS = Schema(closed_object({"input": {}}, ["input"]))  # the run checks the input itself


class Runner(HasCatalog, Protocol):
    async def run(self, intent: str, input: Any, **options: Any) -> Result[Any]: ...


class IntentServer(Server[Any]):
    """Serves an open runtime. Clients hear of reloads while `announce_changes` runs."""

    def __init__(self, runtime: Runner) -> None:
        self._runtime = runtime
        self._sources = runtime.scope.sources
        self._bus = InMemorySubscriptionBus()
        super().__init__(
            "intent-worker",
            version=version("intent-worker"),
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=ListenHandler(self._bus),
        )
        self.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._announce_to_session
        )

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        # The HTTP app asks without options, and would tell clients that the list never changes.
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def announce_changes(self) -> None:
        await self._after_each_change(lambda: self._bus.publish(ToolsListChanged()))

    async def _announce_to_session(self, context: Any, _: object) -> None:
        """For protocols with a handshake. The SDK cancels it when the session ends."""
        await self._after_each_change(context.session.send_tool_list_changed)

    async def _after_each_change(self, announce: Callable[[], Awaitable[None]]) -> None:
        changed, loop = asyncio.Event(), asyncio.get_running_loop()
        with ExitStack() as subscriptions:
            for origin in (self._runtime.catalog, self._sources.changes):
                unsubscribe = origin.subscribe(lambda _: loop.call_soon_threadsafe(changed.set))
                subscriptions.callback(unsubscribe)
            while await changed.wait():
                changed.clear()
                await announce()

    def _tools(self) -> list[dict[str, Any]]:
        return tool_list(export_schemas(self._runtime).values(), self._sources)

    async def _list(self, _: object, __: object) -> types.ListToolsResult:
        tools = await asyncio.to_thread(self._tools)
        return types.ListToolsResult.model_validate({"tools": json.loads(strictjson.encode(tools))})

    async def _call(self, _: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        name, arguments = params.name, params.arguments or {}
        if name == LOOKUP and (sources := readable(self._sources)):
            refusal = _check_arguments(Schema(lookup_schema(sources)), arguments)
            return refusal or self._look_up(arguments)
        try:
            intent = self._runtime.catalog.snapshot.resolve(name)
        except (IntentNotFoundError, IntentDisabledError):  # their words may name hidden intents
            intent = None
        if intent is None or not intent.describe().mcp_visible:
            close = hint(name, [tool["name"] for tool in self._tools()])
            raise MCPError(types.INVALID_PARAMS, f"There is no tool '{name[:200]}'.{close}")
        if refusal := _check_arguments(_ARGUMENTS, arguments):
            return refusal
        if intent.paused:
            return _error(f"disabled: {intent.name} version {intent.version} is paused.")
        # By version, since another of the same name may be hidden or have another shape.
        result = await self._runtime.run(intent.name, arguments["input"], version=intent.version)
        if result.failure:
            return _error(f"{result.failure.reason}: {result.failure.summary}")
        value = result.to_dict()["value"]
        return _answer(value if isinstance(value, dict) else {"value": value})

    def _look_up(self, arguments: dict[str, Any]) -> types.CallToolResult:
        items = self._sources.for_agents(arguments["source"]).items
        return _answer(items.page(arguments.get("search", ""), int(arguments.get("offset", 0))))


def _check_arguments(schema: Schema, arguments: dict[str, Any]) -> types.CallToolResult | None:
    try:
        issues = schema.issues(strictjson.plain(arguments), "request", "The arguments")
    except strictjson.JsonError as error:
        return _error(f"invalid_request: The arguments are not JSON data: {error}.")
    return _error(f"invalid_request: {' '.join(i.message for i in issues)}") if issues else None


def _answer(value: dict[str, Any]) -> types.CallToolResult:
    text = strictjson.dumps(value)
    return types.CallToolResult(
        content=[types.TextContent(text=text)], structured_content=json.loads(text)
    )


def _error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
