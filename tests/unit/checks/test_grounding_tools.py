from worker import IntentDefinition, Runtime
from worker.plugin import Plugin, ToolResult, ToolSpec
from worker.testing import ScriptedProvider, tool_call

SEARCH = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}


class Books(Plugin):
    id = "books"

    def tools(self):
        return [ToolSpec("Search", "Finds invoices.", SEARCH)]

    async def invoke(self, tool, args):
        return ToolResult({"query": args["query"], "invoices": ["INV-1001"]})


async def run(query, *answers):
    intent = IntentDefinition(
        name="Invoice",
        instruction="Name the invoice.",
        tools=["books.Search"],
        rules=[{"grounded": True}],
        limits={"attempts": len(answers)},
    )
    model = ScriptedProvider([tool_call("books.Search", query=query), *answers])
    async with Runtime(providers={"default": model}, plugins=[Books()]) as runtime:
        return await runtime.run(intent, "What does Ana owe?")


async def test_a_value_that_a_tool_returned_is_grounded_also_in_a_later_attempt():
    result = await run("Ana", "INV-100", "INV-1001")
    assert result.value == "INV-1001"
    assert [attempt.passed for attempt in result.attempts] == [False, True]


async def test_a_value_that_a_tool_only_echoed_is_not():
    result = await run("INV-7777", "INV-7777")
    assert not result.success
    assert [issue.code for issue in result.issues] == ["grounded"]
