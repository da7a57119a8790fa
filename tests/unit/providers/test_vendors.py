import json
import re
from pathlib import Path

import pytest
import yaml
from pydantic import ValidationError
from yarl import URL

from worker.plugin import ToolSpec
from worker.providers import Prefix, ProviderSettings
from worker.providers.calls import Call, ToolCall, ToolOutput, Turn
from worker.providers.hosted import HostedProvider
from worker.providers.http import proxy_for
from worker.providers.vendors import VENDORS

AZURE = "https://r.openai.azure.com"
BEDROCK = "https://bedrock-runtime.eu-west-1.amazonaws.com"
MANTLE = "https://bedrock-mantle.eu-west-1.api.aws"
VERTEX = "https://europe-west1-aiplatform.googleapis.com/v1/projects/p/locations/europe-west1"
CLAUDE, RESPONSES = {"kind": "anthropic"}, {"api": "responses"}


def api_for(model="m", params=None, tools=(), **settings):
    prefix = Prefix(model, "Say.", params=params or {}, tools=tools)
    return HostedProvider(ProviderSettings(**settings)).api_for(prefix)


@pytest.mark.parametrize(
    ("url", "vendor"),
    [
        (None, "openai"),
        ("https://eu.api.openai.com/v1", "openai"),
        (AZURE, "azure"),
        (BEDROCK, "bedrock"),
        (MANTLE, "bedrock"),
        (VERTEX, "vertex"),
        ("https://API.GROQ.COM:443/openai/v1", "groq"),
        ("http://models:11434/v1", "ollama"),
        ("https://api.groq.com.example.com", "compatible"),
        ("https://notopenrouter.ai", "compatible"),
        *((v.base_url, v.name) for v in VENDORS.values() if v.base_url and v.key_env),
    ],
)
def test_the_vendor_is_found_by_host(url, vendor):
    assert HostedProvider(ProviderSettings(base_url=url)).traits.vendor == vendor


@pytest.mark.parametrize(
    ("written", "filled"),
    [
        ({"vendor": "Groq"}, ("openai", "https://api.groq.com/openai/v1", "GROQ_API_KEY")),
        ({"vendor": "groq", "api_key_file": "k"}, ("openai", VENDORS["groq"].base_url, None)),
        ({"vendor": "anthropic", "base_url": "http://p"}, ("anthropic", "http://p", None)),
        ({"base_url": "https://api.anthropic.com"}, ("openai", "https://api.anthropic.com", None)),
        ({}, ("openai", None, None)),
    ],
)
def test_a_written_vendor_supplies_defaults_and_its_key_goes_to_no_other_address(written, filled):
    settings = ProviderSettings(**written)
    assert (settings.kind, settings.base_url, settings.api_key_env) == filled


@pytest.mark.parametrize(
    ("written", "says"),
    [
        ({"vendor": "azure"}, "needs a base_url, as https://YOUR_RESOURCE"),
        ({"vendor": "compatible"}, "needs a base_url"),
        ({"vendor": "anthropic", "api": "responses"}, "api is for kind: openai"),
        ({"vendor": "grok"}, "groq"),
    ],
)
def test_a_configuration_that_cannot_work_is_refused(written, says):
    with pytest.raises(ValidationError, match=says):
        ProviderSettings(**written)


@pytest.mark.parametrize(
    ("base", "settings", "rest"),
    [
        (AZURE, {}, "/openai/v1/chat/completions"),
        (f"{AZURE}/openai/v1", RESPONSES, "/responses"),
        ("https://m.eastus.models.ai.azure.com", {}, "/chat/completions"),
        ("http://my-vm.westeurope.cloudapp.azure.com:8080", {}, "/chat/completions"),
        (BEDROCK, {}, "/openai/v1/chat/completions"),
        (BEDROCK, CLAUDE, "/model/a%2Fb:0/invoke"),
        (f"{BEDROCK}/anthropic", CLAUDE, "/v1/messages"),
        (MANTLE, CLAUDE, "/anthropic/v1/messages"),
        (VERTEX, {}, "/endpoints/openapi/chat/completions"),
        (f"{VERTEX}/endpoints/openapi", {}, "/chat/completions"),
        (VERTEX, CLAUDE, "/publishers/anthropic/models/a%2Fb:0:rawPredict"),
        ("http://h/v1/chat/completions", {}, ""),
        ("http://h/v1/messages", CLAUDE, ""),
        ("http://responses", {}, "/chat/completions"),
        ("http://me:secret@h/a%20b", {}, "/chat/completions"),
    ],
)
def test_the_address_of_a_call(base, settings, rest):
    assert api_for("a/b:0", base_url=base, **settings).address.url == base + rest


@pytest.mark.parametrize(
    ("version", "path"),
    [("2024-10-21", "v1/responses"), ("2025-04-01", "responses?api-version=2025-04-01")],
)
def test_under_responses_the_deployment_moves_from_the_address_to_the_body(version, path):
    base = f"{AZURE}/openai/deployments/mine/?api-version={version}"
    address = api_for("gpt-6-luna", base_url=base, **RESPONSES).address
    assert (address.url, address.model) == (f"{AZURE}/openai/{path}", "mine")


@pytest.mark.parametrize(
    ("model", "effort", "has_tools", "api"),
    [
        ("gpt-6-luna", None, False, "chat"),
        ("gpt-6-luna", None, True, "responses"),
        ("gpt-6-luna", "none", True, "chat"),
        ("gpt-6.2-sol", "low", True, "responses"),
        ("gpt-5.6-terra", None, True, "responses"),
        ("gpt-5.4", None, True, "chat"),
        ("gpt-5.4", "high", True, "responses"),
        ("gpt-35-turbo", None, True, "chat"),
        ("gpt-5.5-pro", None, False, "responses"),
        ("gpt-6.2-astra-law", None, False, "responses"),
    ],
)
def test_a_call_goes_by_chat_unless_chat_refuses_it(model, effort, has_tools, api):
    params, tools = {"reasoning_effort": effort}, (ToolSpec("t", "A tool."),) * has_tools
    assert api_for(model, params, tools).name == api
    assert api_for(model, params, tools, base_url="http://h").name == "chat"


def sent_after(rounds, signed=None, **settings):
    """The body that follows rounds of tool calls with these ids."""
    api, turns = api_for(tools=(ToolSpec("t", "A tool."),), **settings), [Turn("user", "Go.")]
    for ids in rounds:
        calls, outputs = [ToolCall(id, "t", "{}") for id in ids], [ToolOutput(id, "") for id in ids]
        turns.append(Turn("assistant", "", tool_calls=tuple(calls), signed=signed))
        turns.append(Turn("tool", "", tool_outputs=tuple(outputs)))
    return json.dumps(json.loads(api.body(Call(None, tuple(turns), 9))))


@pytest.mark.parametrize(
    ("settings", "taken"),
    [
        ({"vendor": "mistral"}, "[a-zA-Z0-9]{9}"),
        ({"vendor": "openai"}, ".{1,40}"),
        ({"vendor": "openai", **RESPONSES}, ".{1,64}"),
        ({"vendor": "anthropic"}, "[a-zA-Z0-9_-]+"),
    ],
)
def test_another_servers_call_ids_are_sent_in_a_form_that_is_taken(settings, taken):
    rounds = [["call_0", "functions.t:1"], ["call_0"], ["chatcmpl-tool-" + "a" * 60], ["toolu_01A"]]
    ids = re.findall(r'id": "(.*?)"', sent_after(rounds, **settings))
    assert all(re.fullmatch(taken, id) for id in ids)
    a, b, c, d, e = dict.fromkeys(ids)
    assert ids == [a, b, a, b, c, c, d, d, e, e]


@pytest.mark.parametrize(
    ("first", "is_kept"),
    [
        ({"base_url": BEDROCK}, True),
        ({"base_url": VERTEX}, True),
        ({"vendor": "deepseek"}, False),
        ({"vendor": "ollama"}, False),
        ({"base_url": "http://h"}, False),
    ],
)
def test_signed_thinking_goes_only_to_those_who_can_verify_it(first, is_kept):
    signed = api_for(**first, **CLAUDE).sign([{"type": "thinking", "signature": "s"}])
    assert ("signature" in sent_after([["a"]], signed, vendor="anthropic")) == is_kept


@pytest.mark.parametrize(
    ("vendor", "counted"),
    [("openai", (True, True, True)), ("anthropic", (False, False, False))],
)
def test_the_runtime_is_told_how_tokens_are_counted(vendor, counted):
    traits = HostedProvider(ProviderSettings(vendor=vendor)).traits
    assert (
        traits.counts_output_cap,
        traits.counts_refused_calls,
        traits.counts_cache_reads,
    ) == counted


@pytest.mark.parametrize(
    ("host", "is_direct"),
    [
        *((host, True) for host in ("10.2.3.4", "[fd00::5]", "[::1]", "a.inside")),
        *((host, False) for host in ("11.0.0.1", "[fe00::5]", "10.example.com")),
    ],
)
def test_no_proxy_takes_networks(monkeypatch, host, is_direct):
    monkeypatch.setenv("https_proxy", "http://proxy:1")
    monkeypatch.setenv("no_proxy", ".inside, 10.0.0.1/8,fd00::/8,::1,bad/99")
    assert (proxy_for(URL(f"https://{host}/v1")) is None) == is_direct


PAGE = (Path(__file__).parents[3] / "docs/providers.md").read_text("utf-8")


def test_the_manual_has_a_configuration_for_each_vendor():
    examples = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", PAGE, re.S))
    entries = [ProviderSettings(**one) for each in examples for one in each["providers"].values()]
    assert {entry.about_vendor().name for entry in entries} == set(VENDORS)
