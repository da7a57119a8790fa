import asyncio
import contextlib
import json
import logging
import socket
import ssl

import pytest
import trustme
from aiohttp import web

from tests.integration.providers.server import GOOD, ask, ask_at, chat, runtime_at, serving
from tests.unit.runtime.harness import codes
from worker import ConfigError
from worker.formats import credentials

KEY = "sk-test/0123456789abcdef"
KEYED = {"api_key_env": "TEST_KEY"}
ONCE = {"model_calls": 1}


def endless(chunk, pause):
    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):
            await response.write(json.dumps(GOOD[1]).encode())
            for _ in range(2000):
                await response.write(chunk)
                await asyncio.sleep(pause)
        return response

    return handler


async def test_a_reply_past_8_mib_is_refused_by_name():
    result, server = await ask(endless(b" " * 65536, 0))
    assert (result.outcome, len(server.requests)) == ("provider_error", 1)
    assert "8 MiB" in result.failure.summary


async def test_endless_whitespace_ends_at_the_time_limit():
    result, _ = await ask(endless(b" ", 0.01), limits={"timeout": "200ms"})
    assert result.outcome == "timeout"


async def test_request_timeout_covers_the_whole_call():
    result, _ = await ask(endless(b" ", 0.01), provider={"request_timeout": 0.2}, limits=ONCE)
    assert codes(result)[0] == ("provider", "timeout")


@pytest.mark.parametrize(
    "sent", [b"", b"not http\r\n\r\n", b'HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{"cho']
)
async def test_a_broken_connection_spends_one_call(sent):
    async def hang_up(request):
        request.transport.write(sent)
        request.transport.close()
        return web.Response()

    result, server = await ask(hang_up, GOOD)
    assert codes(result) == [("provider", "server_error")]
    assert (result.success, result.usage.model_calls, len(server.requests)) == (True, 2, 2)


async def test_no_connection_is_told_apart():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = await ask_at(f"http://127.0.0.1:{unheard.getsockname()[1]}", limits=ONCE)
    assert codes(result)[0] == ("provider", "no_connection")


@pytest.fixture
def tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context, {"ca_file": tmp_path / "ca.pem"}


async def test_a_private_authority_is_trusted_only_through_ca_file(tls):
    context, trusting = tls
    async with serving(GOOD, ssl=context) as server:
        assert (await ask_at(server.url, trusting)).value == {"bay": 4}
        refused = await ask_at(server.url, limits=ONCE)
    assert "CERTIFICATE_VERIFY_FAILED" in refused.failure.summary
    assert len(server.requests) == 1


@pytest.mark.parametrize("name", ["absent.pem", "empty.pem"])
async def test_an_unusable_ca_file_is_a_config_error(tmp_path, name):
    (tmp_path / "empty.pem").write_text("no certificate")
    with pytest.raises(ConfigError, match=f"ca_file: .*{name}"):
        await ask_at("https://127.0.0.1", {"ca_file": tmp_path / name})


@pytest.mark.parametrize("named_by", ["setting", "http://", "", "no_proxy"])
async def test_calls_go_through_a_proxy(monkeypatch, named_by):
    async with serving(chat('{"bay": 1}')) as direct, serving(chat('{"bay": 2}')) as proxy:
        address, provider = f"127.0.0.1:{proxy.port}", {}
        if named_by == "setting":
            provider = {"proxy": f"http://{address}"}
        elif named_by == "no_proxy":
            monkeypatch.setenv("HTTP_PROXY", f"http://{address}")
            monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        else:
            monkeypatch.setenv("HTTP_PROXY", named_by + address)
        result = await ask_at(direct.url, provider)
    assert result.value == {"bay": 1 if named_by == "no_proxy" else 2}


async def test_a_proxy_that_refuses_a_tunnel_does_not_show_its_password(tls):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 407 No\r\ncontent-length: 0\r\n\r\n")
        writer.close()

    proxy = await asyncio.start_server(refuse, "127.0.0.1", 0)
    async with proxy, serving(GOOD, ssl=tls[0]) as server:
        address = f"http://me:hunter2@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        result = await ask_at(server.url, {"proxy": address}, limits=ONCE)
    assert "the proxy answered 407" in result.failure.summary
    assert b"hunter2" not in result.to_json()


@pytest.mark.parametrize(
    "step",
    [
        (401, {"error": {"message": f"Incorrect API key provided: {KEY}"}}),
        (401, json.dumps({"error": KEY}).replace("/", "\\/")),
        (401, json.dumps({"error": KEY}).replace("-", "\\u002d")),
        (400, {"error": "x" * 280 + KEY}),
        (502, f"<p>Bearer {KEY}</p>"),
        chat(f"Your key is {KEY}"),
        chat(json.dumps({"bay": KEY}).replace("/", "\\/")),
        chat(None, refusal=KEY),
    ],
)
async def test_an_echoed_key_reaches_no_document_or_log(monkeypatch, caplog, step):
    monkeypatch.setenv("TEST_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    result, server = await ask(step, provider=KEYED, limits=ONCE)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert b"[secret]" in result.to_json()
    assert "0123456" not in result.to_json().decode() + caplog.text


async def test_hiding_a_placeholder_key_does_not_change_what_an_error_means(monkeypatch):
    monkeypatch.setenv("TEST_KEY", "key")
    result, _ = await ask((400, {"error": "API key not valid"}), provider=KEYED)
    assert codes(result) == [("provider", "bad_key")]


@pytest.mark.parametrize(("key", "says"), [("", "not set"), ("a\nb", "line"), ("“a”", "ASCII")])
async def test_an_unusable_key_is_a_config_error(monkeypatch, key, says):
    monkeypatch.setenv("TEST_KEY", key)
    with pytest.raises(ConfigError, match=says):
        await ask(GOOD, provider=KEYED)


async def test_a_key_file_may_be_rotated(monkeypatch, tmp_path):
    monkeypatch.setattr(credentials, "_REREAD_SECONDS", -1)
    file = tmp_path / "key"
    file.write_bytes(b"\xef\xbb\xbfold\r\n")
    async with serving(GOOD) as server, runtime_at(server.url, {"api_key_file": file}) as runtime:
        file.unlink()
        await runtime.run("T", "x")
        file.write_text("new")
        await runtime.run("T", "x")
    assert [r.headers["authorization"] for r in server.requests] == ["Bearer old", "Bearer new"]


async def test_a_proxy_is_told_no_secret_when_it_is_asked_for_a_tunnel(tls, monkeypatch):
    monkeypatch.setenv("KEY", "sk-hidden")
    asked = []

    async def refuse(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.close()

    proxy = await asyncio.start_server(refuse, "127.0.0.1", 0)
    async with proxy, serving(GOOD, ssl=tls[0]) as server:
        provider = {"api_key_env": "KEY", "headers": {"x-token": "hidden"}}
        provider["proxy"] = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        await ask_at(server.url, provider, limits=ONCE)
    assert asked[0].startswith(b"CONNECT")
    assert b"hidden" not in asked[0]


async def test_a_call_that_closing_cuts_off_is_not_blamed_on_the_provider():
    arrived = asyncio.Event()

    async def hang(request):
        arrived.set()
        return await endless(b" ", 0.01)(request)

    async with serving(hang) as server:
        async with runtime_at(server.url) as runtime:
            run = asyncio.create_task(runtime.run({"name": "T", "instruction": "Say."}, "x"))
            await arrived.wait()
        assert codes(await run) == [("provider", "stopping")]
