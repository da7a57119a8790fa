import asyncio
import ssl
from types import SimpleNamespace

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography.hazmat.primitives import serialization as formats

from worker.app.runtime import Runtime
from worker.errors import ConfigError
from worker.kafka.client import tokens as tokens_module
from worker.kafka.client.cluster import Cluster
from worker.kafka.client.security import Security
from worker.kafka.client.tokens import ClientCredentials, TokenError, Tokens
from worker.kafka.security_settings import OAuthSettings, SecuritySettings
from worker.kafka.settings import KafkaSettings
from worker.plugin import Token

SCRAM = {"protocol": "SASL_SSL", "mechanism": "SCRAM-SHA-512", "username": "u"}
BEARER = {"protocol": "SASL_SSL", "mechanism": "OAUTHBEARER"}
CLIENT = {"token_url": "https://id.test/t", "client_id": "app", "client_secret_env": "SECRET"}
MUTUAL = {"protocol": "SSL", "cert_file": "cert.pem"}


def runtime(security):
    providers = {"default": {"kind": "openai", "model": "m"}}
    return Runtime({"providers": providers, "kafka": {"security": security}})


@pytest.mark.parametrize(
    ("security", "cause"),
    [
        ({"protocol": "TLS"}, "'TLS' is not a choice here"),
        ({"ca_file": "ca.pem"}, "'ca_file' needs the protocol SSL or SASL_SSL"),
        ({"protocol": "SSL", "username": "u"}, "'username' needs the protocol SASL_SSL"),
        ({"protocol": "SSL", "key_file": "k"}, "'key_file' needs cert_file"),
        ({"protocol": "SASL_SSL"}, "SASL_SSL needs a mechanism"),
        (SCRAM | {"mechanism": "scram-sha-511"}, "Did you mean 'SCRAM-SHA-512'?"),
        (SCRAM, "SCRAM-SHA-512 needs password_env or password_file"),
        (SCRAM | {"username": None}, "SCRAM-SHA-512 needs username"),
        (SCRAM | {"password_env": "A", "password_file": "b"}, "not both"),
        (SCRAM | {"password": "hunter2"}, "unknown key. Did you mean 'password_env'?"),
        (SCRAM | {"oauth": CLIENT}, "'oauth' needs the mechanism OAUTHBEARER"),
        (BEARER, "OAUTHBEARER needs oauth"),
        (BEARER | {"oauth": {}}, "give either token_url or function"),
        (BEARER | {"oauth": CLIENT | {"client_id": None}}, "token_url needs client_id"),
        (BEARER | {"oauth": CLIENT | {"token_url": "id.test"}}, "must be an http:// or https://"),
        (BEARER | {"oauth": CLIENT | {"token_url": "https://a:hunter2@id.test"}}, "no credentials"),
        (BEARER | {"oauth": CLIENT | {"extensions": {"auth": "x"}}}, "not auth"),
        (BEARER | {"oauth": {"function": "f", "scope": "s"}}, "'scope' goes with token_url"),
        (BEARER | {"oauth": {"function": "vault"}}, "no plugin registers 'vault'"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(security, cause):
    with pytest.raises(ConfigError) as caught:
        runtime(security)
    assert cause in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    authority = trustme.CA()
    own = authority.issue_cert("worker.test")
    own.cert_chain_pems[0].write_to_path("cert.pem")
    own.private_key_pem.write_to_path("key.pem")
    own.private_key_and_cert_chain_pem.write_to_path("both.pem")
    authority.issue_cert("other.test").private_key_pem.write_to_path("other.pem")
    key = formats.load_pem_private_key(own.private_key_pem.bytes(), None)
    lock = formats.BestAvailableEncryption(b"hunter2")
    locked = key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.PKCS8, lock)
    for name, content in {"locked.pem": locked, "right": b"hunter2\n", "text": b"words"}.items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


@pytest.mark.parametrize(
    ("security", "cause"),
    [
        (SCRAM | {"password_env": "NOT_SET"}, "the environment variable NOT_SET is not set"),
        (BEARER | {"oauth": CLIENT | {"client_secret_env": "NOT_SET"}}, "NOT_SET is not set"),
        ({"protocol": "SSL", "ca_file": "gone"}, "ca_file: gone cannot be read"),
        ({"protocol": "SSL", "ca_file": "text"}, "ca_file: text holds no PEM certificate"),
        (MUTUAL, "and its PEM key in cert.pem"),
        (MUTUAL | {"key_file": "other.pem"}, "does not belong to the certificate"),
        (MUTUAL | {"key_file": "locked.pem"}, "locked.pem is encrypted"),
        (MUTUAL | {"key_file": "locked.pem", "key_password_file": "text"}, "does not open"),
        (MUTUAL | {"key_file": "locked.pem", "key_password_env": "NOT_SET"}, "NOT_SET is not set"),
    ],
)
async def test_secrets_and_files_are_needed_only_to_connect(files, security, cause):
    made = runtime(security)
    with pytest.raises(ConfigError, match=cause):
        Cluster(made.settings.kafka)


@pytest.mark.parametrize(
    "keys", [{"cert_file": "both.pem"}, {"key_file": "locked.pem", "key_password_file": "right"}]
)
def test_a_file_that_is_half_replaced_keeps_the_last_good_certificate(files, caplog, keys):
    settings = SecuritySettings(**MUTUAL | keys)
    context = Security(settings, {}).options["ssl_context"]

    def in_use():
        return context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="k").context

    first, whole = in_use(), settings.cert_file.read_bytes()
    assert (first.check_hostname, first.verify_mode) == (True, ssl.CERT_REQUIRED)
    settings.cert_file.write_bytes(whole[:100])
    assert in_use() is in_use() is first
    assert caplog.messages == ["certificates_not_reloaded"]
    settings.cert_file.write_bytes(whole)
    assert in_use() is not first


@pytest.mark.parametrize("protocol", ["PLAINTEXT", "SSL"])
async def test_a_proxy_that_hangs_up_is_a_broker_that_is_away(protocol):
    async with await asyncio.start_server(lambda _, out: out.close(), "127.0.0.1", 0) as proxy:
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        settings = KafkaSettings(bootstrap_servers=address, security={"protocol": protocol})
        cluster = Cluster(settings)
        await cluster.verify()
    assert cluster.unreachable() == f"no Kafka broker answers at {address}"


async def test_a_token_is_renewed_early_and_outlives_a_failed_renewal(monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(tokens_module, "time", clock)

    async def fetch():
        await asyncio.sleep(0)
        if 160 <= clock.now < 200:
            raise TokenError("away", is_final=False)
        fetched.append(clock.now)
        return Token(f"at-{clock.now}", 100)

    fetched, tokens = [], Tokens(fetch, {})
    assert await asyncio.gather(tokens.token(), tokens.token()) == ["at-0", "at-0"]
    for clock.now, expected in ((79, "at-0"), (80, "at-80"), (179, "at-80")):
        assert await tokens.token() == expected
    clock.now = 180
    with pytest.raises(TokenError, match="away"):
        await tokens.token()
    clock.now = 200
    await tokens.token()
    tokens.refused()
    clock.now = 201
    await tokens.token()
    assert fetched == [0, 80, 200, 201]


@pytest.mark.parametrize("answer", [None, "", "a\x01b", b"bytes", Token("t", None)])
async def test_what_is_no_token_is_not_sent(answer):
    with pytest.raises(TokenError, match="is no token"):
        await Tokens(lambda: asyncio.sleep(0, answer), {}).token()


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (200, '{"access_token": "t", "expires_in": "90"}', Token("t", 90)),
        (200, '{"access_token": "t"}', Token("t", 60)),
        (200, "<html>", ("HTTP 200", True)),
        (400, '{"error": "invalid_scope"}', ("HTTP 400 (invalid_scope)", True)),
        (401, '{"error": "open_sesame"}', ("HTTP 401", True)),
        (429, "{}", ("HTTP 429", False)),
        (503, "", ("HTTP 503", False)),
    ],
)
async def test_answers_of_a_token_endpoint(monkeypatch, status, body, expected):
    async def handle(request):
        forms.append(dict(await request.post()))
        return web.Response(status=status, text=body)

    monkeypatch.setenv("SECRET", "open_sesame")
    forms, app = [], web.Application()
    app.router.add_post("/", handle)
    async with TestServer(app) as server:
        keys = {"token_url": str(server.make_url("/")), "client_auth": "post", "audience": "kafka"}
        try:
            outcome = await ClientCredentials(OAuthSettings(**CLIENT | keys))()
        except TokenError as error:
            outcome = str(error).partition("no token: ")[2], error.is_final
    assert outcome == expected
    credentials = {"client_id": "app", "client_secret": "open_sesame"}
    assert forms == [{"grant_type": "client_credentials", "audience": "kafka", **credentials}]
