"""Runs the tools that a model asks for. Whatever goes wrong goes back to the model."""

import asyncio
import logging
import time
import traceback
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from worker.catalog.tools import Tool
from worker.checks.issues import summarize
from worker.concurrency.tasks import is_own_cancellation
from worker.formats import strictjson
from worker.plugin import ToolError, ToolResult
from worker.providers.calls import Reply, ToolCall, ToolOutput, Turn
from worker.runtime.result import ToolUse
from worker.runtime.veil import Veil
from worker.runtime.withholding import content_withheld
from worker.schema.places import Place

log = logging.getLogger(__name__)
MOST_IN_A_ROUND = 16
LONGEST_OUTPUT = 50_000  # characters; each later call of the run pays for them again
LONGEST_ERROR = len("Error: ") + 2000


async def run_tools(
    reply: Reply, tools: Mapping[str, Tool], record: list[ToolUse], veil: Veil | None = None
) -> tuple[Turn, Turn]:
    """The model's turn and the tools' answer. Each use is added to `record` as it ends."""
    async with asyncio.TaskGroup() as group:  # so that no tool outlives the round
        uses = [
            group.create_task(_use(call, tools, n, record, veil))
            for n, call in enumerate(reply.tool_calls)
        ]
    text = strictjson.encodable(reply.text)
    asked = Turn("assistant", text, tool_calls=reply.tool_calls, signed=reply.signed)
    return asked, Turn(
        "tool", "", tool_outputs=tuple(_shortened(use.result(), veil) for use in uses)
    )


def what_tools_returned(rounds: Sequence[Turn], veil: Veil | None = None) -> list[tuple[str, str]]:
    """The arguments and the output of each use that succeeded, as JSON text."""
    return [
        (veil.restore_arguments(call.arguments) if veil else call.arguments, output.text)
        for asked, answered in zip(rounds[::2], rounds[1::2], strict=True)
        for call, output in zip(asked.tool_calls, answered.tool_outputs, strict=True)
        if not output.is_error
    ]


async def _use(
    call: ToolCall, tools: Mapping[str, Tool], n: int, record: list[ToolUse], veil: Veil | None
) -> ToolOutput:
    began, tool = time.monotonic(), tools.get(call.name)
    arguments: Any = call.arguments[:2000]
    summary: str | None = "It was cut short."
    ok = False
    try:
        if tool is None:
            raise ToolError(f"There is no such tool. There are: {', '.join(tools)}.")
        if n >= MOST_IN_A_ROUND:
            raise ToolError(f"At most {MOST_IN_A_ROUND} tools run at a time.")
        try:
            arguments = strictjson.loads(call.arguments.strip() or "{}")
        except strictjson.JsonError as error:
            raise ToolError(f"The arguments are not valid JSON: {error}.") from None
        if veil:
            arguments, strays = veil.restore(arguments, Place.of(tool.schema.document))
            if strays:
                raise ToolError(summarize(strays))
        if issues := tool.schema.issues(arguments, "reply", "The arguments"):
            raise ToolError(summarize(issues))
        text, summary = await _invoke(tool, strictjson.plain(arguments))
        ok = True
    except ToolError as error:
        text = strictjson.encodable((tool.hide if tool else str)(str(error)))
        summary = text[:2000]
    finally:
        name = tool.name if tool else call.name[:200]
        duration_ms = round((time.monotonic() - began) * 1000)
        record.append(ToolUse(name, arguments, ok, summary, duration_ms))
    return ToolOutput(call.id, text if ok else f"Error: {text}", not ok)


def _shortened(output: ToolOutput, veil: Veil | None) -> ToolOutput:
    most = LONGEST_ERROR if output.is_error else LONGEST_OUTPUT
    if len(output.text) <= most:
        return output
    text = veil.cut(output.text, most) if veil else output.text[:most]
    return replace(output, text=text + "… (cut off here; ask for less)" * (not output.is_error))


async def _invoke(tool: Tool, arguments: dict[str, Any]) -> tuple[str, str | None]:
    timer = asyncio.timeout(tool.timeout)
    try:
        async with timer:
            outcome = await tool.invoke(arguments)
        result = outcome if isinstance(outcome, ToolResult) else ToolResult(outcome)
        text = tool.hide(strictjson.encode(result.data).decode())
    except ToolError:
        raise
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if is_own_cancellation(error):
            raise
        if timer.expired():
            raise ToolError(f"The tool gave no answer in {tool.timeout:g} seconds.") from None
        trace = tool.hide("".join(traceback.format_exception(error)))
        said = type(error).__name__ if content_withheld.get() else trace
        log.warning("tool_raised", extra={"tool": tool.name, "error": said})
        raise ToolError(f"The tool failed with {type(error).__name__}: {error}") from None
    summary = result.summary and strictjson.encodable(tool.hide(str(result.summary))[:2000])
    return text, summary
