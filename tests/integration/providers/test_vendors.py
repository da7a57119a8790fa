import pytest

from tests.harness.vendors import KEY, PLACES, StandIn, Use, sdk
from tests.integration.providers.test_openai import PDF, PNG
from tests.unit.runtime.harness import codes, intent, shaped
from worker import InMemoryCatalog, Runtime
from worker.app.project import Project
from worker.app.unconstrained import why_no_schema
from worker.plugin import Plugin, ToolSpec
from worker.providers.vendors import VENDORS

SKU = {"type": "object", "properties": {"sku": {"type": "string"}}, "required": ["sku"]}
AWKWARD = {
    "bay": {"type": "integer", "minimum": 1, "multipleOf": 2},
    "code": {"type": "string", "pattern": "^[A-Z]+$"},
    "side": {"type": ["string", "null"], "enum": ["left", "right", None]},
    "item": {"enum": ['24" screen', "two\nlines"]},
    "town": {"enum": [f"{n:070}" for n in range(300)]},
}
SHAPE = shaped({"type": "object", "properties": AWKWARD, "required": ["bay"]})
EXAMPLES = [{"input": "bay 2", "output": {"bay": 2}}]
TOOLS = {"tools": ["stock.Find"]}
LOOK = Use(arguments={"sku": "A-1"})
NO_PDFS = ("groq", "deepseek", "vllm", "llamacpp", "ollama")


class Stock(Plugin):
    id = "stock"

    def __init__(self):
        self.uses = []

    def tools(self):
        return [ToolSpec("Find", "The bay of an article.", SKU)]

    async def invoke(self, tool, args):
        self.uses.append(args)
        return {"bay": 4}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("STAND_IN_KEY", KEY)


async def ask(server, provider=None, attachments=(), others=None, **keys):
    providers = {"default": server.settings() | (provider or {})} | (others or {})
    async with Runtime({"providers": providers}, plugins=[Stock()]) as runtime:
        return await runtime.run(intent(**keys), "Where is A-1?", attachments=list(attachments))


async def passes_everything(server, provider=None):
    server.steps = [LOOK, {"bay": 3}, {"bay": 4}]
    attachments = {"deepseek": []}.get(server.vendor, [PNG]) + [PDF] * (
        server.vendor not in NO_PDFS
    )
    result = await ask(server, provider, attachments, shape=SHAPE, examples=EXAMPLES, **TOOLS)
    assert (server.refused, result.value) == ([], {"bay": 4})
    assert [[use.ok for use in attempt.tools] for attempt in result.attempts] == [[True], []]
    assert (result.usage.input_tokens, result.usage.output_tokens) == (300, 30)


def test_every_vendor_has_a_stand_in():
    assert {vendor for vendor, _ in PLACES} == set(VENDORS)


@pytest.mark.parametrize(("vendor", "kind"), PLACES)
async def test_schema_tool_attachment_and_second_attempt_pass(vendor, kind):
    with StandIn(vendor, kind=kind) as server:
        await passes_everything(server)


@pytest.mark.parametrize(("vendor", "kind"), PLACES)
async def test_an_awkward_schema_is_taken_without_tools_and_still_checked(vendor, kind):
    with StandIn(vendor, {"bay": 4, "item": "screen"}, {"bay": 4}, kind=kind) as server:
        result = await ask(server, shape=SHAPE, examples=EXAMPLES)
    assert (server.refused, result.value, len(result.attempts)) == ([], {"bay": 4}, 2)
    assert server.calls[0].api != "responses"


@pytest.mark.parametrize(
    ("vendor", "base", "provider", "path"),
    [
        ("openai", "/v1", {"model": "gpt-4.1"}, "/v1/chat/completions"),
        ("openai", "/v1", {"model": "gpt-4.1", "api": "responses"}, "/v1/responses"),
        ("ollama", "/v1", {"api": "responses"}, "/v1/responses"),
        ("azure", "", {}, "/openai/v1/responses"),
        ("azure", "/openai/deployments/gpt-6?api-version=2024-10-21", {}, "/openai/v1/responses"),
        (
            "azure",
            "/openai/deployments/d?api-version=2024-10-21",
            {"model": "d"},
            "/openai/deployments/d/chat/completions?api-version=2024-10-21",
        ),
        ("bedrock", "", {}, "/model/us.anthropic.claude-x-v1:0/invoke"),
    ],
)
async def test_the_other_addresses_and_apis_pass(vendor, base, provider, path):
    with StandIn(vendor) as server:
        await passes_everything(server, provider | {"base_url": server.origin + base})
    assert {call.path for call in server.calls} == {path}


@pytest.mark.parametrize(
    ("vendor", "provider", "says"),
    [
        ("openai", {"api": "chat"}, "/v1/responses"),
        ("openai", {"params": {"temperature": 0}}, "temperature"),
        ("groq", {"structured_output": "native"}, "tool calling"),
        ("deepseek", {"structured_output": "native"}, "unavailable"),
        ("anthropic", {"schema_dialect": "vllm"}, "Invalid schema"),
        ("openrouter", {"params": {"colour": 1}}, "colour"),
    ],
)
async def test_a_written_key_overrides_the_table(vendor, provider, says):
    with StandIn(vendor) as server:
        result = await ask(server, provider, shape=SHAPE, **TOOLS)
    assert codes(result) == [("provider", "bad_request")]
    assert says in result.failure.summary


@pytest.mark.parametrize("vendor", NO_PDFS)
async def test_a_pdf_that_the_vendor_cannot_take_is_named(vendor):
    with StandIn(vendor) as server:
        result = await ask(server, attachments=[PDF])
    assert f"{vendor} takes no PDFs" in result.failure.summary


async def test_an_empty_answer_after_a_tool_is_asked_for_again_in_an_order_that_is_taken():
    with StandIn("mistral", LOOK, "", {"bay": 4}) as server:
        assert (await ask(server, **TOOLS)).value == {"bay": 4}


@pytest.mark.parametrize("first", ["openai", "anthropic", "gemini", "openrouter"])
@pytest.mark.parametrize("second", ["azure", "vertex", "deepseek", "groq"])
async def test_a_turn_reaches_another_server_without_what_that_would_refuse(first, second):
    with StandIn(first, LOOK, {"bay": "x"}) as one, StandIn(second, {"bay": 4}) as other:
        escalate = {"provider": "other", "from_attempt": 2}
        result = await ask(one, others={"other": other.settings()}, escalate=escalate, **TOOLS)
    assert (other.refused, result.value) == ([], {"bay": 4})
    assert "call00001" in str(other.calls[0].body)


async def test_a_turn_with_broken_arguments_or_half_a_character_can_be_sent_back():
    asked = {"function": {"name": "stock_Find", "arguments": '{"sku": '}}
    message = {"tool_calls": [asked], "reasoning_content": "Hm \ud83c", "annotations": []}
    with StandIn("deepseek", (200, {"choices": [{"message": message}]}), {"bay": 4}) as server:
        assert (await ask(server, **TOOLS)).value == {"bay": 4}
    function = {"name": "stock_Find", "arguments": "{}"}
    assert server.calls[1].body["messages"][2] == {
        "role": "assistant",
        "content": None,
        "reasoning_content": "Hm ?",
        "tool_calls": [{"id": "call_0", "type": "function", "function": function}],
    }


@pytest.mark.parametrize("code", ["json_validate_failed", "tool_use_failed"])
async def test_an_answer_that_the_server_threw_away_is_a_failed_attempt(code):
    error = {"message": "Failed.", "code": code, "failed_generation": '{"bay": 5}'}
    with StandIn("groq", (400, {"error": error}), {"bay": 4}) as server:
        result = await ask(server)
    assert (result.value, codes(result)) == ({"bay": 4}, [("reply", "discarded")])
    assert result.attempts[0].reply == '{"bay": 5}'


@pytest.mark.parametrize(
    ("api", "examples", "marked"),
    [("chat", [], 0), ("chat", EXAMPLES, 2), ("responses", [], 0), ("responses", EXAMPLES, 1)],
)
async def test_the_cache_breakpoint_lies_before_the_input(api, examples, marked):
    with StandIn("openai", {"bay": 4}) as server:
        await ask(server, {"api": api}, examples=examples)
    body = server.calls[0].body
    turns = body.get("messages") or body["input"]
    assert (server.refused, body["prompt_cache_options"]) == ([], {"mode": "explicit"})
    assert [n for n, turn in enumerate(turns) if "breakpoint" in str(turn)] == [marked]


@pytest.mark.parametrize(
    "provider", [{"prompt_cache": False}, {"model": "gpt-5.5"}, {"vendor": "compatible"}]
)
async def test_no_breakpoint_is_sent_where_it_is_unwanted_or_unknown(provider):
    with StandIn("openai", {"bay": 4}) as server:
        await ask(server, provider)
    assert "prompt_cache" not in str(server.calls[0].body)


@pytest.mark.parametrize(
    "turn",
    [
        {"role": "robot", "content": "x"},
        {"role": "user", "content": "x", "colour": 1},
        {"role": "user", "content": [{"type": "image_url", "image_url": "x"}]},
        {"role": "tool", "content": "x"},
    ],
)
def test_the_check_against_the_sdk_finds_a_fault_at_any_depth(turn):
    assert sdk.request_misfits("chat", {"model": "m", "messages": [turn]})


def test_tools_are_named_as_the_reason_for_sending_no_schema():
    project = Project(
        {"providers": {"default": {"vendor": "vllm", "model": "m"}}},
        catalog=InMemoryCatalog(),
        plugins=[Stock()],
    )
    project.catalog.add(intent(**TOOLS))
    plan = project.preview(project.catalog.snapshot.find("T"))
    assert "the vendor vllm may not let the model call tools" in why_no_schema(plan, plan.target)
