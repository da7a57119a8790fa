"""The examples of the library and provider pages, as they are printed."""

import ast
import inspect
import json
import re
from pathlib import Path

import httpx
import pytest

from worker import Runtime
from worker.providers import ProviderSettings

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)


@pytest.mark.parametrize("example", blocks("library.md", "python"), ids=lambda _: "example")
async def test_a_library_example_runs(example, tmp_path, monkeypatch):
    for file in blocks("library.md", "yaml"):
        path = tmp_path / file.splitlines()[0].removeprefix("# ")
        path.parent.mkdir(exist_ok=True)
        path.write_text(file)
    monkeypatch.chdir(tmp_path)
    assert "assert " in example
    code = compile(example, "library.md", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if inspect.isawaitable(running := eval(code, {"__name__": __name__})):
        await running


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
