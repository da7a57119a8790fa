import asyncio
import json
import subprocess
import sys

import httpx
import pytest

from worker import ConfigError, IntentDefinition, Runtime
from worker.plugin import Plugin, ToolError, ToolResult, ToolSpec
from worker.testing import Reply, ScriptedProvider, tool_call

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
SECRET = 'quo"ted/key+1'


class Desk(Plugin):
    id = "desk"

    def __init__(self):
        self.asked, self.closed = [], False

    def tools(self):
        return [ToolSpec("Get", "Reads a ticket.", SCHEMA)]

    def manual(self):
        return "For people only."

    async def initialize(self, context):
        self.context = context

    async def invoke(self, tool, args):
        self.asked.append(n := args["n"])
        if n == 2:
            raise ToolError("No such ticket.")
        if n == 3:
            raise RuntimeError(f"refused {self.context.secrets.get('DESK_KEY')}")
        if n == 4:
            return ToolResult({"key": self.context.secrets.get("DESK_KEY")})
        if n == 5:
            await asyncio.Event().wait()
        if n == 6:
            raise asyncio.CancelledError
        if n == 7:
            await asyncio.sleep(2)
            self.asked.append("acted")
        return ToolResult({"subject": "Printer"}, "ticket read")

    async def close(self):
        self.closed = True


def intent(**keys):
    return IntentDefinition(name="Ask", instruction="Answer.", tools=["desk.Get"], **keys)


async def run(*replies, **keys):
    model, desk = ScriptedProvider(replies), Desk()
    async with Runtime(providers={"default": model}, plugins=[desk]) as runtime:
        return await runtime.run(intent(**keys), "hi"), model, desk


def both(*numbers):
    calls = [call for n in numbers for call in tool_call("desk.Get", n=n).tool_calls]
    return Reply("", "stop", 1, 1, tool_calls=tuple(calls))


def openai(first):
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "desk_Get", "arguments": '{"n":1}'},
    }
    message = {"content": None, "tool_calls": [call]} if first else {"content": "Printer"}
    return {"choices": [{"message": message, "finish_reason": "tool_calls" if first else "stop"}]}


def anthropic(first):
    use = {"type": "tool_use", "id": "c1", "name": "desk_Get", "input": {"n": 1}}
    block = use if first else {"type": "text", "text": "Printer"}
    return {"content": [block], "stop_reason": "tool_use" if first else "end_turn"}


OUTPUT = '{"subject":"Printer"}'
OFFER = {"name": "desk_Get", "description": "Reads a ticket."}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": OUTPUT, "is_error": False}


@pytest.mark.parametrize(
    ("answer", "offer", "last"),
    [
        (
            openai,
            {"type": "function", "function": OFFER | {"parameters": SCHEMA}},
            {"role": "tool", "tool_call_id": "c1", "content": OUTPUT},
        ),
        (anthropic, OFFER | {"input_schema": SCHEMA}, {"role": "user", "content": [RESULT]}),
    ],
)
async def test_a_tool_round_on_the_wire(answer, offer, last):
    sent, desk = [], Desk()

    def serve(request):
        sent.append(json.loads(request.content))
        return httpx.Response(200, json=answer(len(sent) == 1))

    provider = {"kind": answer.__name__, "model": "m", "base_url": "http://model.test"}
    settings = {"providers": {"default": provider}}
    async with Runtime(settings, plugins=[desk], transport=httpx.MockTransport(serve)) as runtime:
        result = await runtime.run(intent(), "hi")
    assert (result.value, result.usage.model_calls, desk.closed) == ("Printer", 2, True)
    assert (sent[0]["tools"], sent[1]["messages"][-1]) == ([offer], last)
    assert "For people" not in json.dumps(sent)
    (use,) = result.attempts[0].tools
    assert (use.name, use.arguments, use.summary) == ("desk.Get", {"n": 1}, "ticket read")


@pytest.mark.parametrize(
    ("call", "told", "asked"),
    [
        (tool_call("desk.Get", n="one"), "integer", []),
        (tool_call("desk.Drop"), "There is no such tool. There are: desk_Get.", []),
        (tool_call("desk.Get", n=2), "No such ticket.", [2]),
        (tool_call("desk.Get", n=3), "RuntimeError: refused [secret]", [3]),
        (tool_call("desk.Get", n=4), '{"key":"[secret]"}', [4]),
    ],
)
async def test_the_model_reads_what_went_wrong_but_no_secret(
    call, told, asked, monkeypatch, caplog
):
    monkeypatch.setenv("DESK_KEY", SECRET)
    result, model, desk = await run(call, "Sorry.")
    assert (result.value, desk.asked) == ("Sorry.", asked)
    assert told in model.calls[1].turns[-1].tool_outputs[0].text
    assert "key+1" not in f"{result} {caplog.text} {[vars(r) for r in caplog.records]}"


async def test_rounds_count_as_model_calls():
    result, model, desk = await run(tool_call("desk.Get", n=1), limits={"model_calls": 3})
    assert (result.success, len(model.calls), desk.asked) == (False, 3, [1, 1])
    assert [issue.code for issue in result.issues].count("tool_called") == 2


@pytest.mark.usefixtures("jumping_clock")
async def test_a_tool_runs_inside_the_time_budget():
    result, _, desk = await run(tool_call("desk.Get", n=5), limits={"timeout": "300ms"})
    assert (result.success, desk.asked) == (False, [5])
    assert "time" in result.failure.summary


def test_another_major_version_of_the_contract_is_refused():
    with pytest.raises(ConfigError, match=r"version 2\.0 .* version 1\.2"):
        Runtime(
            {"providers": {"default": {"kind": "openai", "model": "m"}}},
            plugins=[type("Later", (Desk,), {"contract": "2.0"})()],
        )


def test_the_contract_imports_nothing_else():
    code = "import sys, worker.plugin; print([m for m in sys.modules if m.startswith('worker.')])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "['worker.plugin']\n"


async def test_a_tool_that_raises_cancelled_error_fails_alone_and_every_use_is_recorded(
    jumping_clock,
):
    result, model, desk = await run(both(6, 7), "Printer")
    assert (result.value, desk.asked) == ("Printer", [6, 7, "acted"])
    assert {use.arguments["n"]: use.ok for use in result.attempts[0].tools} == {6: False, 7: True}
    assert "CancelledError" in model.calls[1].turns[-1].tool_outputs[0].text


async def test_no_tool_acts_after_the_result(jumping_clock):
    result, _, desk = await run(both(6, 7), limits={"timeout": "1s"})
    await asyncio.sleep(60)
    assert (result.outcome, desk.asked) == ("timeout", [6, 7])
    assert [issue.code for issue in result.issues] == ["tool_called", "tool_called", "timeout"]
