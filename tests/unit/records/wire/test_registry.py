import asyncio
import ssl
import threading

import pytest
import trustme
from pydantic import ValidationError

from tests.harness.registry import StandInRegistry
from tests.harness.wire import framed, record
from worker.errors import ConfigError
from worker.records.wire import formats as formats_module
from worker.records.wire import registry as registry_module
from worker.records.wire.errors import RegistryError, SchemaNeededError
from worker.records.wire.formats import Formats
from worker.records.wire.settings import RegistrySettings

TEXT = {"type": "string"}
LOGIN = {"username": "worker", "password_env": "REGISTRY_PASSWORD"}


async def failure(kind, call):
    with pytest.raises(RegistryError) as raised:
        await call
    assert raised.value.kind == kind
    return raised.value.cause


async def ping(**settings):
    formats = Formats(RegistrySettings(**settings))
    try:
        return await formats.ping()
    finally:
        await formats.close()


async def test_callers_share_one_request_even_if_the_first_is_cancelled(wire):
    wire.registry.register("in", TEXT)
    first, *others = [asyncio.create_task(wire.formats.load(1)) for _ in range(20)]
    await asyncio.sleep(0)
    first.cancel()
    await asyncio.gather(*others)
    assert wire.registry.requests == [("GET", "/schemas/ids/1")]
    assert wire.formats.read("avro", framed(1, b"\x02a")).value == "a"


async def test_an_unknown_id_is_not_remembered(wire):
    assert "no schema with the id 1" in await failure("unknown", wire.formats.load(1))
    assert not wire.formats._loading
    wire.registry.register("in", TEXT)
    assert (await wire.read("avro", framed(1, b"\0"))).value == ""


async def test_what_is_loaded_outlasts_the_registry_but_knows_asks_afresh(wire):
    await wire.read_as("avro", TEXT, b"\0")
    assert await wire.formats.knows(1)
    wire.registry.forget()
    assert not await wire.formats.knows(1)
    wire.registry.away = True
    await failure("away", wire.formats.knows(1))
    assert wire.formats.read("avro", framed(1, b"\0")).value == ""


async def test_only_so_many_schemas_are_kept(wire, monkeypatch):
    monkeypatch.setattr(formats_module, "_LEAST_BYTES", formats_module._KEPT_BYTES // 16)
    for number in range(17):
        await wire.read_as("avro", record(f"R{number}"), b"")
    with pytest.raises(SchemaNeededError):
        wire.formats.read("avro", framed(1))


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((500, b""), "answered 500. Check that it is healthy"),
        ((429, b""), "answered 429"),
        ((403, {"error_code": 40301}), "may read schemas"),
        ((404, {"error_code": 404}), "Check schema_registry.url"),
        ((404, b"<html>"), "Check schema_registry.url"),
        ((200, b"<html>"), "not a registry's"),
        ((200, {"schema": 7}), "not a registry's"),
        ((200, b" " * 9_000_000), "more than 8 MiB"),
        ((307, b"", {"Location": "/elsewhere"}), "no redirect is followed"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
async def test_an_answer_of_no_use_means_away_and_names_the_cure(wire, reply, words):
    wire.registry.respond = lambda method, path: reply
    assert words in await failure("away", wire.formats.load(1))
    await failure("away", wire.formats.latest("avro", "out"))
    assert len(wire.registry.requests) == 2


async def test_a_registry_that_is_down_or_silent_is_away(wire, dead_address, monkeypatch):
    assert "cannot be reached" in await failure("away", ping(url=f"http://{dead_address}"))
    monkeypatch.setattr(registry_module, "_SECONDS", 0.05)
    done = threading.Event()
    wire.registry.respond = lambda method, path: done.wait(30) and None
    assert "did not answer" in await failure("away", wire.formats.load(1))
    done.set()


async def test_a_missing_reference_is_the_fault_of_the_registry(wire):
    wire.registry.register("in", record(a="Gone"), references=[("Gone", "gone", 1)])
    assert "version 1 of the subject 'gone'" in await failure("away", wire.formats.load(1))


async def test_a_schema_that_is_there_takes_no_right_to_write(wire):
    await wire.formats.writer("avro", "a/b c", TEXT)
    wire.registry.read_only = True
    assert (await wire.formats.writer("avro", "a/b c", TEXT)).write("") == framed(1, b"\0")
    assert "may register" in await failure("away", wire.formats.writer("avro", "new", TEXT))


async def test_a_rejected_schema_is_refused_with_its_subject_and_the_reason(wire):
    wire.registry.refuse = True
    cause = await failure("refused", wire.formats.writer("json_schema", "out-value", TEXT))
    assert "'out-value'" in cause
    assert "incompatible" in cause


async def test_a_conflict_is_a_rejection_without_confluents_error_code_too(wire):
    reply = 409, {"error_code": 0, "message": "Incompatible artifact"}
    wire.registry.respond = lambda method, path: path.endswith("/versions") and reply
    cause = await failure("refused", wire.formats.writer("avro", "out", TEXT))
    assert "Incompatible artifact" in cause


async def test_the_latest_schema_must_be_of_the_format(wire):
    assert await wire.formats.latest("avro", "out") is None
    wire.registry.register("out", TEXT, "JSON")
    assert "JSON Schema, not Avro" in await failure("refused", wire.formats.latest("avro", "out"))


async def test_the_password_is_sent_and_never_shown(monkeypatch):
    with StandInRegistry(login=("worker", "sésame")) as registry:
        monkeypatch.setenv("REGISTRY_PASSWORD", "wrong")
        assert "password_env" in await failure("away", ping(url=registry.url, **LOGIN))
        monkeypatch.setenv("REGISTRY_PASSWORD", "sésame")
        assert "has 0 subjects" in await ping(url=registry.url + "/", **LOGIN)
        registry.respond = lambda *_: (422, {"error_code": 42201, "message": "no, sésame"})
        formats = Formats(RegistrySettings(url=registry.url, **LOGIN))
        assert "no, [secret]" in await failure("refused", formats.writer("avro", "out", TEXT))
        await formats.close()


async def test_a_private_authority_is_trusted_only_through_ca_file(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with StandInRegistry(tls=context) as registry:
        assert "ca_file" in await failure("away", ping(url=registry.url))
        assert "answers" in await ping(url=registry.url, ca_file=tmp_path / "ca.pem")


def test_require_names_what_is_missing(tmp_path, monkeypatch, dead_address):
    def require(format="avro", **more):
        Formats(RegistrySettings(url=f"https://{dead_address}", **more)).require([format])

    Formats(None).require(["json", "text", "connect_json"])
    with pytest.raises(ConfigError, match="needs the section `schema_registry`"):
        Formats(None).require(["avro"])
    monkeypatch.delenv("REGISTRY_PASSWORD", raising=False)
    with pytest.raises(ConfigError, match="REGISTRY_PASSWORD is not set"):
        require(**LOGIN)
    with pytest.raises(ConfigError, match="cannot be read"):
        require(ca_file=tmp_path / "ca.pem")
    (tmp_path / "ca.pem").write_text("hello")
    with pytest.raises(ConfigError, match="holds no certificate"):
        require(ca_file=tmp_path / "ca.pem")
    monkeypatch.setattr(formats_module, "find_spec", lambda name: None)
    require("json_schema")
    with pytest.raises(ConfigError, match="`registry` extra"):
        require("protobuf")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"url": "https://kim:sesame@registry"}, "no credentials"),
        ({"url": "https://one,two"}, "one address"),
        ({"url": "https://registry", "username": "kim"}, "both username and password_env"),
        ({"url": "http://registry", "ca_file": "ca.pem"}, "needs an https"),
    ],
)
def test_settings_that_would_mislead_are_refused(settings, words):
    with pytest.raises(ValidationError, match=words) as refusal:
        RegistrySettings(**settings)
    assert "sesame" not in str(refusal.value)
