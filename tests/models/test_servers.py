"""What a checked answer relies on, on each API of two real servers."""

import base64
from pathlib import Path

import httpx
import pytest

from tests.harness.learning import School
from tests.models import servers
from tests.models.weights import SMALL, TOOL_CALLER
from worker import IntentDefinition, Runtime
from worker.plugin import Plugin, ToolSpec
from worker.providers import ProviderError
from worker.providers.hosted import HostedProvider

pytestmark = pytest.mark.timeout(1800)  # the first run installs the servers and makes the models
INTENTS = Path(__file__).parents[2] / "intents"
ORDER = "Hi, please send 40 units of A-1192 to our Leeds depot. Thanks, Dana"
WINDOW = 768
APIS = {
    "ollama-chat": {"vendor": "ollama"},
    "ollama-responses": {"vendor": "ollama", "api": "responses"},
    "ollama-anthropic": {"vendor": "ollama", "kind": "anthropic"},
    "llamacpp": {"vendor": "llamacpp"},
}
# Tried only where they are known to differ, since this server is slow.
MORE_APIS = {
    "llamacpp-responses": {"vendor": "llamacpp", "api": "responses"},
    "llamacpp-anthropic": {"vendor": "llamacpp", "kind": "anthropic"},
}
ENFORCING = ["ollama-chat", "ollama-responses", "llamacpp"]  # the rest take a schema and ignore it
where_enforced = pytest.mark.parametrize("api", ENFORCING)
on_all_apis = pytest.mark.parametrize("api", APIS | MORE_APIS)
each_model = pytest.mark.parametrize("model", [SMALL, TOOL_CALLER], ids=lambda model: model.name)


@pytest.fixture(scope="module")
def ollama():
    with servers.ollama(SMALL, TOOL_CALLER, window=WINDOW) as address:
        yield address


@pytest.fixture(scope="module")
def llamacpp():
    with servers.llamacpp(SMALL, TOOL_CALLER, window=WINDOW) as address:
        yield address


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
def provider(api, request):
    keys = (APIS | MORE_APIS)[api]
    address = request.getfixturevalue(keys["vendor"])
    return keys | {"base_url": f"{address}/v1", "model": SMALL.name, "params": {"temperature": 0}}


async def run(provider, intent, text, *, plugins=(), validators=None, attachments=(), **limits):
    settings = {"catalog": {"path": str(INTENTS)}, "providers": {"default": provider}}
    if isinstance(intent, dict):
        intent = IntentDefinition(name="Test", **intent)
    async with Runtime(settings, plugins=plugins, validators=validators or {}) as runtime:
        return await runtime.run(
            intent, text, attachments=attachments, limits={"timeout": "10m", **limits}
        )


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def shape(**properties):
    return {"kind": "schema", "schema": record(**properties)}


def post(url, **body):
    return httpx.post(url, json=body, timeout=300, trust_env=False).raise_for_status().json()


# The model's own tokenizer makes 19 tokens of this. Ollama's import, left as it is, makes 22.
JSON = '{"artist": null, "playlist": "Emo Forever", "city": null}'


@each_model
def test_ollama_tokenises_json_as_the_model_was_trained(ollama, model):
    bare = {"raw": True, "stream": False, "options": {"num_predict": 1}}
    reply = post(f"{ollama}/api/generate", model=model.name, prompt=JSON, **bare)
    assert reply["prompt_eval_count"] == 19


@each_model
def test_llamacpp_tokenises_json_as_the_model_was_trained(llamacpp, model):
    assert len(post(f"{llamacpp}/tokenize", model=model.name, content=JSON)["tokens"]) == 19


class Stock(Plugin):
    id = "stock"

    def __init__(self):
        self.asked = []

    def tools(self):
        sku = record(sku={"type": "string"})
        return [ToolSpec("Count", "How many of an article are in stock.", sku)]

    async def invoke(self, tool, args):
        self.asked.append(args)
        return {"count": 7431}


STOCK = {
    "instruction": "Look up the stock of the article with the tool.",
    "tools": ["stock.Count"],
    "shape": shape(count={"type": "integer"}),
}


async def test_the_value_holds_what_only_the_tool_knew(provider):
    provider["model"], stock = TOOL_CALLER.name, Stock()
    question = "How many of A-1192 are in stock?"
    result = await run(provider, STOCK, question, plugins=[stock], output_tokens=60)
    assert (stock.asked, result.value) == ([{"sku": "A-1192"}], {"count": 7431}), result


async def test_a_tool_call_that_is_cut_off_is_not_run(provider):
    provider["model"], stock = TOOL_CALLER.name, Stock()
    question = "How many of A-1192 are in stock?"
    result = await run(provider, STOCK, question, plugins=[stock], attempts=1, output_tokens=26)
    assert (stock.asked, result.outcome) == ([], "attempts_exhausted"), result
    assert "output_tokens" in result.failure.summary


CHOICE = {"type": "string", "enum": ["zv-81", "zv-82"]}
COLOUR = {
    "instruction": "Name the colour.",
    "shape": shape(qx=CHOICE),
    "show_schema": False,
    "repair": False,
}


@where_enforced
async def test_a_schema_that_the_model_never_sees_constrains_it(provider):
    result = await run(provider, COLOUR, "The sky.", attempts=1, output_tokens=30)
    assert result.value in ({"qx": "zv-81"}, {"qx": "zv-82"}), result


@where_enforced
@pytest.mark.parametrize(
    "awkward",
    [
        {"type": "string", "pattern": r"^[A-Z]-\d{4}$"},
        {"type": "string", "pattern": "[0-9]{4}"},
        {"type": "array", "items": {"type": "boolean"}, "maxItems": 5000},
    ],
    ids=["escape", "unanchored", "long-list"],
)
async def test_a_keyword_that_the_server_cannot_compile_leaves_the_rest_enforced(provider, awkward):
    """Sent as they are, these crash the model's process, draw an error, or void the schema."""
    intent = COLOUR | {"shape": shape(qx=CHOICE, other=awkward)}
    result = await run(provider, intent, "The sky.", attempts=1, model_calls=1, output_tokens=20)
    assert ["zv-8" in attempt.reply for attempt in result.attempts] == [True], result


@on_all_apis
async def test_the_schema_is_left_out_of_the_prompt_only_where_it_is_enforced(provider, api):
    shown, hidden = [
        await run(provider, COLOUR | {"show_schema": show}, "The sky.", attempts=1, output_tokens=1)
        for show in (True, False)
    ]
    is_left_out = hidden.usage.input_tokens < shown.usage.input_tokens
    assert is_left_out == (api in ENFORCING)


async def test_a_clean_order_is_accepted(provider):
    result = await run(provider, "Orders.Extract", ORDER)
    assert result.value == {"contact": "Dana", "sku": "A-1192", "quantity": 40}, result


async def test_a_missing_quantity_is_not_invented(provider):
    text = "We would like some of part B-2040. Priya"
    result = await run(provider, "Orders.Extract", text, attempts=2)
    assert (result.outcome, len(result.attempts)) == ("attempts_exhausted", 2), result


async def test_an_enum_comes_back_as_a_bare_member(provider):
    result = await run(provider, "Support.Route", "The amount on my invoice is too high.")
    assert result.value == "billing", result


async def test_a_second_attempt_reads_what_was_wrong_with_the_first(provider, api):
    if api not in ENFORCING:
        provider["model"] = TOOL_CALLER.name  # the small one does not keep to the form by itself

    def is_the_code(value):
        return [] if value["code"] == 5286 else ["The code is 5286."]

    intent = {
        "instruction": "Give the code of the door.",
        "shape": shape(code={"type": "integer"}),
        "examples": [{"input": f"Door code {n}", "output": {"code": n}} for n in (1730, 9415)],
        "validators": ["Code"],
    }
    validators = {"Code": is_the_code}
    result = await run(provider, intent, "Door code 2044", validators=validators)
    assert [attempt.passed for attempt in result.attempts] == [False, True], result
    assert result.value == {"code": 5286}


@pytest.mark.parametrize(
    "form", [{}, {"shape": shape(story={"type": "string"})}], ids=["text", "json"]
)
async def test_a_reply_cut_off_at_the_token_limit_fails_and_names_it(provider, form):
    """Any start of a text is a text, so there no check of the value can stand in."""
    intent = {"instruction": "Tell a long story.", **form}
    result = await run(provider, intent, "A fox and a crow.", attempts=1, output_tokens=5)
    assert (result.outcome, result.usage.output_tokens) == ("attempts_exhausted", 5), result
    assert "output_tokens" in result.failure.summary


async def test_usage_counts_every_token_also_those_that_the_server_had_cached(provider):
    async def usage(text):
        intent = {"instruction": "Answer in one word."}
        result = await run(provider, intent, text, attempts=1, output_tokens=30)
        assert 0 < result.usage.output_tokens <= len(result.value) + 1, result
        return result.usage.input_tokens

    question = "What is the capital of France?"
    first = await usage(question)
    assert await usage(question) == first
    assert await usage(f"{question} Tell me now") == first + 3


@where_enforced
async def test_confidence_comes_from_the_servers_log_probabilities(provider, api, tmp_path):
    school = School(tmp_path)
    school.models, school.settings["providers"] = {}, {"default": provider}
    school.settings["embeddings"] = {}
    school.edit(instruction="Is it a greeting?", shape={"kind": "primitive", "type": "boolean"})
    texts = {
        "Hello there": True,
        "Good morning": True,
        "The door is red": False,
        "Tea is hot": False,
    }
    cases = [{"input": text, "expected": value} for text, value in texts.items()]
    report = await school.learn(cases, nearest=2, confidence={"max_error": "99%"})
    if api == "ollama-responses":  # it takes the request for them, and gives none
        assert "no log-probabilities" in report.refusal
        return
    assert report.refusal is None
    (result,) = await school.run("Hi, Kim")
    assert 0.05 < result.confidence < 1


async def test_an_unknown_model_is_a_failed_result_that_names_it(provider):
    provider["model"] = "not-there"
    result = await run(provider, "Support.Route", "Where is my parcel?")
    assert (result.outcome, result.issues[-1].code) == ("provider_error", "unknown_model"), result
    assert "not-there" in result.failure.summary


@on_all_apis
async def test_a_pdf_which_neither_server_reads_is_not_answered_unread(provider):
    pdf = {"media_type": "application/pdf", "data": base64.b64encode(b"%PDF-1.4").decode()}
    intent = {"instruction": "Name the attached file's subject in one word."}
    result = await run(provider, intent, "Here.", attachments=[pdf], attempts=1, output_tokens=20)
    assert result.outcome == "provider_error", result
    assert "PDF" in result.failure.summary


async def test_an_input_longer_than_the_window_is_blamed(provider, monkeypatch):
    errors, complete = [], HostedProvider.complete

    async def watched(self, call):
        try:
            return await complete(self, call)
        except ProviderError as error:
            errors.append((error.cause, error.blames_input))
            raise

    monkeypatch.setattr(HostedProvider, "complete", watched)
    intent, text = {"instruction": "Give the code."}, "The code is 5286." + " And so on." * WINDOW
    result = await run(provider, intent, text, attempts=1, output_tokens=10)
    assert (result.outcome, errors) == ("provider_error", [("bad_request", True)]), result
