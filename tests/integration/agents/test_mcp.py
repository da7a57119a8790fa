import asyncio
import json
import re
import sys
from contextlib import asynccontextmanager, contextmanager
from subprocess import Popen

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.harness.waiting import wait_for
from worker import Runtime
from worker.agents.server import IntentServer
from worker.agents.transports import check_exposure
from worker.cli.export import Format
from worker.cli.export import command as export
from worker.errors import ConfigError
from worker.formats.credentials import Secret
from worker.testing import ScriptedProvider, tool_call

TIERS = "id,name\ng1,Gold\nzz9,Executive\n"
TIER = {"kind": "primitive", "type": "string", "enum_from": "Tiers"}
PRICE = {"type": "object", "properties": {"net": {"type": "number", "multipleOf": 0.01}}}


def write_intent(folder, name, **keys):
    intent = {"name": name, "instruction": "Do it.", "mcp_visible": True, **keys}
    (folder / ".next").write_text(json.dumps(intent))  # so that no reload finds half a file
    (folder / ".next").replace(folder / f"{name}.intent.json")


@pytest.fixture
def config(tmp_path):
    write_intent(tmp_path, "Tier", shape=TIER, input={"type": "string"}, data_sources=["Tiers"])
    write_intent(tmp_path, "Price", shape={"kind": "schema", "schema": PRICE})
    write_intent(tmp_path, "Payroll", mcp_visible=False)
    write_intent(tmp_path, "Payrolls", misspelt=True)
    (tmp_path / "tiers.csv").write_text(TIERS)
    script = {"when": {"gold": ['"g1"'], "net": [{"net": 19.99}]}, "replies": ['"none"']}
    source = {"file": "tiers.csv", "id": "id", "label": "name"}
    settings = {
        "catalog": {"path": ".", "debounce": "20ms"},
        "providers": {"default": {"kind": "scripted", "model": "m", "options": script}},
        "data_sources": {"Tiers": source | {"agent_filter": "not label.startswith('Exec')"}},
    }
    (tmp_path / "worker.yaml").write_text(json.dumps(settings))
    return tmp_path / "worker.yaml"


@contextmanager
def listening(config, *options):
    log = config.with_name("mcp.log")
    line = [sys.executable, "-m", "worker", "mcp", "-c", config, "--port", "0", *options]
    with log.open("w") as stream, Popen(line, stderr=stream) as process:
        try:
            yield wait_for(lambda: re.search(r"http://[\d.:]+/mcp", log.read_text()), None, 20)[0]
            process.terminate()
            assert process.wait(20) == 0
        finally:
            process.kill()


@asynccontextmanager
async def connected(config, transport, **options):
    if transport == "stdio":
        line = ["-m", "worker", "mcp", "-c", str(config)]
        async with Client(StdioServerParameters(command=sys.executable, args=line), **options) as c:
            yield c
        return
    (token := config.with_name("token")).write_text("open-sesame\n")
    with listening(config, "--token-file", token) as url:
        async with httpx2.AsyncClient(timeout=30) as http:
            for wrong in ({}, {"Authorization": "Bearer other"}):
                assert (await http.post(url, headers=wrong)).status_code == 401
            http.headers["Authorization"] = "Bearer open-sesame"
            async with Client(streamable_http_client(url, http_client=http), **options) as client:
                yield client


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_official_client_lists_runs_and_hears_of_reloads(config, transport, mode):
    heard = asyncio.Queue()
    async with connected(config, transport, mode=mode, message_handler=heard.put) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["Price", "Tier", "data_source_items"]
        for name, given, value in [
            ("Tier", "gold", {"value": "g1"}),
            ("Price", "net", {"net": 19.99}),
        ]:
            assert (await client.call_tool(name, {"input": given})).structured_content == value
        for arguments, reason in [
            ({"input": "?"}, "attempts_exhausted: "),
            ({"input": 1}, "invalid_request: "),
            ({}, "invalid_request: "),
        ]:
            failed = await client.call_tool("Tier", arguments)
            assert failed.is_error
            assert failed.content[0].text.startswith(reason)
        for name in ("Payroll", "Payrol", "Payrolls"):
            words = rf"^There is no tool '{name}'\. Known: Price, Tier, data_source_items\.$"
            with pytest.raises(MCPError, match=words):
                await client.call_tool(name, {"input": "x"})

        async def reload(next_change):
            write_intent(config.parent, "Added")
            await asyncio.wait_for(next_change(), 10)
            assert (await client.list_tools()).tools[0].name == "Added"
            config.with_name("tiers.csv").write_text(TIERS + "s1,Silver\n")
            while "s1" not in (await client.list_tools()).model_dump_json():
                await asyncio.wait_for(next_change(), 10)

        if mode == "legacy":
            await reload(heard.get)
        else:
            async with client.listen(tools_list_changed=True) as changes:
                await reload(lambda: anext(changes))


async def test_loopback_needs_no_token_but_refuses_other_origins(config):
    with listening(config) as url:
        async with Client(url) as client, httpx2.AsyncClient() as http:
            assert len((await client.list_tools()).tools) == 3
            foreign = await http.post(url, json={}, headers={"Origin": "https://example.com"})
            assert foreign.status_code == 403


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "localhost.example.com"])
def test_an_address_beyond_loopback_needs_a_token(host):
    with pytest.raises(ConfigError, match="needs a bearer token"):
        check_exposure(host, Secret("token"))


async def test_a_filtered_item_leaves_no_trace(config, capfd):
    model = ScriptedProvider([tool_call("data_source_items", source="Tiers"), '"none"', '"g1"'])
    runtime = Runtime.from_config(config, providers={"default": model})
    async with runtime, Client(IntentServer(runtime)) as client:
        seen = [(await runtime.run("Tier", "the best")).to_json(), await client.list_tools()]
        seen.append(await client.call_tool("Tier", {"input": "the best"}))
        for search, total in [("", 1), ("exe", 0), ("z", 0)]:
            page = await client.call_tool(
                "data_source_items", {"source": "Tiers", "search": search}
            )
            assert page.structured_content["total"] == total
            seen.append(page)
    for format in Format:
        export(config, format, everything=True)
        seen.append(capfd.readouterr().out)
        assert "g1" in seen[-1]
    text = repr([seen, model.calls])
    assert "Gold" in text
    assert not re.search("zz9|Executive", text)
