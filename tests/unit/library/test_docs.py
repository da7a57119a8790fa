"""The examples of the pages on the library, plugins and providers, as they are printed."""

import ast
import inspect
import json
import re
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from worker import ConfigError, Runtime
from worker.providers import ProviderSettings
from worker.testing import ScriptedProvider, tool_call

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)


@pytest.fixture
def save_files(tmp_path, monkeypatch):
    """Saves the blocks of a page that start with a file's name, in the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "intents").mkdir()

    def save(page):
        for block in blocks(page, "(?:yaml|python)"):
            if named := re.match(r"# ([\w/.]+)", block):
                (tmp_path / named[1]).parent.mkdir(exist_ok=True)
                (tmp_path / named[1]).write_text(block)

    return save


@pytest.mark.parametrize(
    ("page", "example"),
    [
        pytest.param(page, block, id=page)
        for page in ("library.md", "observers.md")
        for block in blocks(page, "python")
        if not block.startswith("# ")
    ],
)
async def test_a_library_example_runs(page, example, save_files):
    save_files(page)
    assert "assert " in example
    code = compile(example, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if inspect.isawaitable(running := eval(code, {"__name__": __name__})):
        await running


GREET = {"name": "Greet", "instruction": "Say hello."}


async def test_the_example_observer_adds_up_tokens(save_files):
    save_files("observers.md")
    async with Runtime.from_config() as runtime:
        usages = [(await runtime.run(GREET, text)).usage for text in ("Hi.", "Good morning.")]
    total = sum(usage.input_tokens + usage.output_tokens for usage in usages)
    assert json.loads(Path("data/meter/tokens.json").read_text()) == {"Greet": total}


async def test_the_example_tool_answers_the_model(save_files):
    save_files("plugins.md")
    with Path("config/worker.yaml").open("a") as config:
        config.write("providers: {default: {model: m}}\n")
    model = ScriptedProvider([tool_call("stock.Count", sku="A-1192"), "There are 40."])
    async with Runtime.from_config(providers={"default": model}) as runtime:
        assert (await runtime.run(GREET | {"tools": ["stock.Count"]}, "A-1192?")).success
    assert json.loads(model.calls[-1].turns[-1].tool_outputs[0].text) == {"count": 40}


@pytest.fixture
async def acme(save_files, monkeypatch):
    """The API that the example provider is written for. It plays `answers`, and keeps `seen`."""
    api = SimpleNamespace(answers=[], seen=[])

    async def ask(request):
        api.seen.append((request.headers["x-key"], await request.json()))
        if isinstance(answer := api.answers.pop(0), int):
            return web.Response(status=answer)
        return web.json_response({"truncated": False, "tokens_in": 9, "tokens_out": 2} | answer)

    app = web.Application()
    app.router.add_post("/ask", ask)
    async with TestServer(app) as server:
        save_files("writing-providers.md")
        monkeypatch.setenv("ACME_KEY", "k-1")
        monkeypatch.setenv("no_proxy", server.host)
        url = str(server.make_url("/ask"))
        monkeypatch.setenv("INTENT_WORKER_PROVIDERS__DEFAULT__BASE_URL", url)
        yield api


async def test_the_example_provider_is_retried_and_asked_again(acme):
    acme.answers = [503, {"text": "Hel", "truncated": True}, {"text": "Hello."}]
    async with Runtime.from_config() as runtime:
        result = await runtime.run(GREET, "Hi.")
    assert (result.value, result.usage.input_tokens) == ("Hello.", 18)
    assert [issue.code for issue in result.issues] == ["unavailable", "cut_off"]
    key, body = acme.seen[0]
    assert (key, body["model"], body["limit"]) == ("k-1", "one", 4096)
    assert [message["content"] for message in body["chat"]] == ["Say hello.", "Hi."]


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [(400, "provider_error"), (401, "provider_error"), ({"no": "text"}, "internal_error")],
)
async def test_the_example_provider_is_not_called_twice_in_vain(acme, answer, outcome):
    acme.answers = [answer]
    async with Runtime.from_config() as runtime:
        assert ((await runtime.run(GREET, "Hi.")).outcome, len(acme.seen)) == (outcome, 1)


async def test_the_example_provider_needs_its_key_only_to_start(acme, monkeypatch):
    monkeypatch.delenv("ACME_KEY")
    runtime = Runtime.from_config()
    with pytest.raises(ConfigError, match=r"providers\.default: api_key_env"):
        await runtime.__aenter__()


CHAT, BEARER = "/chat/completions", ("authorization", "Bearer k-1")
CALLS = {
    "OpenAI": (f"https://api.openai.com/v1{CHAT}", BEARER, "max_completion_tokens"),
    "Anthropic": ("https://api.anthropic.com/v1/messages", ("x-api-key", "k-1"), "max_tokens"),
    "Ollama": (f"http://127.0.0.1:11434/v1{CHAT}", ("authorization", None), "max_tokens"),
    "Azure": (
        f"https://my-resource.openai.azure.com/openai/deployments/my-deployment{CHAT}"
        "?api-version=2024-10-21",
        ("api-key", "k-1"),
        "max_completion_tokens",
    ),
    "vLLM": (f"http://127.0.0.1:8000/v1{CHAT}", ("authorization", None), "max_tokens"),
    "llama.cpp": (f"http://127.0.0.1:8080/v1{CHAT}", ("authorization", None), "max_tokens"),
    "Gemini": (
        f"https://generativelanguage.googleapis.com/v1beta/openai{CHAT}",
        BEARER,
        "max_tokens",
    ),
    "OpenRouter": (f"https://openrouter.ai/api/v1{CHAT}", BEARER, "max_tokens"),
}
PAGE = (DOCS / "providers.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"### (\S+)\n.*?```yaml\n(.*?)```", PAGE, re.S))


@pytest.mark.parametrize("name", EXAMPLES)
async def test_a_provider_example_loads_and_makes_the_right_call(name, tmp_path, monkeypatch):
    seen = []

    def answer(request):
        seen.append(request)
        both = {"choices": [{"message": {"content": "Hi"}}]}
        return httpx.Response(200, json=both | {"content": [{"type": "text", "text": "Hi"}]})

    (tmp_path / "intents").mkdir()
    (tmp_path / "worker.yaml").write_text(f"catalog: {{path: intents}}\n{EXAMPLES[name]}")
    runtime = Runtime.from_config(tmp_path / "worker.yaml", transport=httpx.MockTransport(answer))
    settings = runtime.settings.providers["default"]
    if name == "local":  # starting it would download the model
        assert settings.kind == "local"
        return
    monkeypatch.setenv(settings.api_key_env or "UNUSED", "k-1")
    async with runtime:
        assert (await runtime.run({"name": "T", "instruction": "Greet."}, "x")).value == "Hi"
    if name != "scripted":
        url, (header, key), limit = CALLS[name]
        assert (str(seen[0].url), seen[0].headers.get(header)) == (url, key)
        assert json.loads(seen[0].content)[limit] == 4096


def test_the_page_has_every_setting_and_server():
    assert [key for key in ProviderSettings.model_fields if f"`{key}`" not in PAGE] == []
    assert list(EXAMPLES) == [*CALLS, "local", "scripted"]
