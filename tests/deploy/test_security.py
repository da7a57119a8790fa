"""TLS and SASL against one Apache Kafka node that has a listener for each, and checks ACLs."""

import base64
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest
import trustme
from aiohttp import web
from confluent_kafka import admin as kafka_admin
from cryptography.hazmat.primitives import serialization as formats

from tests.cluster.node import KafkaNode, free_port
from tests.conftest import need_apache_kafka
from tests.harness.provider import Provider
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for
from worker.app.runtime import Runtime
from worker.errors import ConfigError
from worker.observe.health import Health

PASSWORD, WRONG, CLIENT_SECRET = "right-hunter2", "wrong-hunter2", "client-hunter2"
MODULES = "org.apache.kafka.common.security"
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"}
TLS = {"protocol": "SSL", "ca_file": "ca.pem"}
MUTUAL = TLS | {"cert_file": "worker.pem", "key_file": "worker.key"}
SASL = {"protocol": "SASL_SSL", "ca_file": "ca.pem"}
SCRAM = SASL | {"mechanism": "SCRAM-SHA-512", "username": "worker", "password_file": "password"}
PLAIN = SCRAM | {"mechanism": "PLAIN"}
CLEAR = SCRAM | {"protocol": "SASL_PLAINTEXT", "ca_file": None}
PLUGIN = """
from worker.plugin import Plugin

class Login(Plugin):
    id = "login"

    def register(self, registry):
        registry.kafka_token("vault", lambda: self.secrets.get("TOKEN"))

    async def initialize(self, context):
        self.secrets = context.secrets

class Other(Plugin):
    id = "other"

    async def initialize(self, context):
        context.secrets.get("ONLY_WORKERS_HAVE_THIS")
"""


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def node(tmp_path_factory, authority):
    need_apache_kafka()
    folder = tmp_path_factory.mktemp("secured")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    own = authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    (folder / "broker.pem").write_bytes(as_pkcs8(own) + own.cert_chain_pems[0].bytes())
    addresses = {name: f"127.0.0.1:{free_port()}" for name in LISTENERS}
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "ssl.principal.mapping.rules": "RULE:.*CN=([^,]*).*/$1/,DEFAULT",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.clear.sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "listener.name.clear.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.login.sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN,OAUTHBEARER",
        "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.login.plain.sasl.jaas.config": (
            f'{MODULES}.plain.PlainLoginModule required user_worker="{PASSWORD}";'
        ),
        "listener.name.login.oauthbearer.sasl.jaas.config": (
            f"{MODULES}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        ),
        "listener.name.login.oauthbearer.connections.max.reauth.ms": 3_600_000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:worker",
        "auto.create.topics.enable": "false",
    }
    users = [
        f"--add-scram=SCRAM-SHA-{bits}=[name={name},password={PASSWORD}]"
        for name, bits in (("worker", 512), ("worker", 256), ("least", 512))
    ]
    listeners = {name: (LISTENERS[name], address) for name, address in addresses.items()}
    with KafkaNode(folder, listeners=listeners, properties=properties, format_args=users) as node:
        node.addresses = addresses | {"OPEN": node.address}
        node.addresses["MISNAMED"] = addresses["TLS"].replace("127.0.0.1", "localhost")
        yield node


def as_pkcs8(certificate):
    key = formats.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    return key.private_bytes(
        formats.Encoding.PEM, formats.PrivateFormat.PKCS8, formats.NoEncryption()
    )


def issue(authority, folder, name="worker"):
    certificate = authority.issue_cert("worker.test", common_name="worker")
    certificate.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
    certificate.private_key_pem.write_to_path(folder / f"{name}.key")


@pytest.fixture
def rig(node, authority, provider, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issue(authority, tmp_path)
    stranger = trustme.CA()
    stranger.cert_pem.write_to_path(tmp_path / "stranger-ca.pem")
    issue(stranger, tmp_path, "stranger")
    for name, text in {"password": PASSWORD, "wrong": WRONG, "secret": CLIENT_SECRET}.items():
        (tmp_path / name).write_text(f"{text}\n")
    with Rig(tmp_path, node.address, provider.url) as rig:

        def connect(listener, security):
            rig.configure(kafka={"bootstrap_servers": node.addresses[listener], "security": None})
            rig.configure(kafka={"security": security})

        rig.connect = connect
        rig.configure(log={"level": "debug"})
        yield rig
    for worker in rig.workers:
        assert "hunter2" not in worker.log.read_text()
        assert "eyJ" not in worker.log.read_text()  # how every token begins


def token(life):
    now = time.time()
    parts = {"alg": "none"}, {"sub": "worker", "iat": now - 100, "exp": now + life}
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()) for part in parts)
    return "".join(f"{part.decode().rstrip('=')}." for part in encoded)


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        login = base64.b64decode(self.headers["Authorization"].split()[1]).decode()
        self.server.forms.append(form)
        status, answer = 401, {"error": "invalid_client", "error_description": login}
        if login == f"app:{CLIENT_SECRET}":
            life = self.server.life
            status, answer = 200, {"access_token": token(life), "expires_in": abs(life)}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def issuer():
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        server.forms, server.life = [], 3600
        server.url = f"http://127.0.0.1:{server.server_port}/token"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def oauth(url, **changes):
    keys = {"token_url": url, "client_id": "app", "client_secret_file": "secret", "scope": "kafka"}
    return SASL | {"mechanism": "OAUTHBEARER", "oauth": keys | changes}


def round_trip(rig, text="hello", **options):
    done = rig.command("send", "Echo", text, "--wait", "--json", "--timeout", "30s", **options)
    assert done.returncode == 0, done.stderr
    assert "hunter2" not in done.stderr
    return json.loads(done.stdout)["value"]


async def refusal(rig):
    with pytest.raises(ConfigError) as caught:
        async with Runtime.from_config(rig.config).kafka():
            pass
    return str(caught.value)


@pytest.mark.parametrize(
    ("listener", "security"),
    [
        ("TLS", TLS),
        ("MUTUAL", MUTUAL),
        ("LOGIN", PLAIN | {"password_file": None, "password_env": "KAFKA_PASSWORD"}),
        ("CLEAR", CLEAR | {"mechanism": "SCRAM-SHA-256"}),
    ],
)
def test_serve_and_send_work_over_each_protocol(rig, monkeypatch, listener, security):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    rig.connect(listener, security)
    rig.start()
    assert round_trip(rig) == "hello"


def grant(rig, *grants):
    bindings = [
        kafka_admin.AclBinding(kind, name, pattern, "User:least", "*", operation, "ALLOW")
        for kind, name, pattern, operation in grants
    ]
    for done in rig.topics.admin.create_acls(bindings).values():
        done.result()


def test_doctor_names_each_permission_that_is_missing(rig):
    def failures():
        findings = json.loads(rig.command("doctor", "--json").stdout)
        return {f["subject"]: f["cure"] for f in findings if f["status"] == "fail"}

    rig.connect("LOGIN", SCRAM | {"username": "least"})
    rig.configure(kafka={"delivery": "exactly_once"})
    rig.create(rig.requests)
    rig.create(rig.results)
    needed = [
        ("TOPIC", rig.requests, "LITERAL", "READ"),
        ("TOPIC", rig.results, "LITERAL", "WRITE"),
        ("GROUP", rig.group, "LITERAL", "READ"),
        ("TRANSACTIONAL_ID", f"{rig.group}:", "PREFIXED", "WRITE"),
    ]
    grant(rig, *((*resource, "DESCRIBE") for *resource, _ in needed))
    missing = failures()
    assert [cure.split(" for ")[1] for cure in missing.values()] == [
        f"Read on the topic {rig.requests}.",
        f"Write on the topic {rig.results}.",
        f"Write on the topic {rig.failures}.",
        f"Read on the group {rig.group}.",
        f"Write on the transactional ids {rig.group}:*.",
    ]
    grant(rig, *needed, ("TOPIC", rig.failures, "LITERAL", "WRITE"))
    wait_for(
        lambda: failures() == {f"topic {rig.failures}": "Create it, or correct the route."}, "one"
    )
    rig.create(rig.failures)
    wait_for(lambda: not failures(), "no failure")


def test_redrive_and_eval_work_on_a_secured_broker(rig, provider):
    rig.connect("LOGIN", SCRAM)
    rig.intent("Echo", rules=[{"pattern": "^good"}], limits={"attempts": 1})
    rig.start()
    rig.send("bad")
    rig.records(1)
    provider.respond = lambda text, _: "good"
    report = json.loads(rig.command("eval", "Echo", "--from-topic", "--json").stdout)
    assert [case["input"] for case in report["cases"]] == ["bad"]
    assert json.loads(rig.command("redrive", "--json").stdout)["sent"] == 1
    assert rig.documents(1, rig.results)["bad"]["value"] == "good"


def test_the_documented_acls_are_enough(rig, delivery):
    grants = [
        ("TOPIC", rig.requests, "LITERAL", "READ"),
        ("GROUP", rig.group, "LITERAL", "READ"),
        *(("TOPIC", rig.name(end), "LITERAL", "WRITE") for end in ("results", "failures", "audit")),
    ]
    if delivery == "exactly_once":
        grants.append(("TRANSACTIONAL_ID", f"{rig.group}:", "PREFIXED", "WRITE"))
    grant(rig, *grants)
    rig.connect("LOGIN", SCRAM | {"username": "least"})
    rig.route(audit=rig.name("audit"))
    rig.intent("Pay", level="critical")
    worker = rig.start()
    rig.send("paid", intent="Pay")
    rig.send("unknown", intent="Nope")
    rig.drained()
    assert sorted(rig.documents(2)) == ["paid", "unknown"]
    assert len(rig.records(1, rig.name("audit"))) == 1
    assert worker.ready().stop() == 0


@pytest.mark.parametrize(
    ("listener", "security", "cause"),
    [
        ("LOGIN", SCRAM | {"password_file": "wrong"}, "refused the password of the user worker"),
        ("TLS", TLS | {"ca_file": "stranger-ca.pem"}, "fails verification against"),
        ("MISNAMED", TLS, "is not for the host name localhost"),
        ("MUTUAL", TLS, "wants a client certificate"),
        ("TLS", {}, "speaks TLS, but kafka.security.protocol is PLAINTEXT: try SSL"),
    ],
)
def test_a_refusal_ends_serve_and_send_with_one_line(rig, listener, security, cause):
    rig.connect(listener, security)
    rig.configure(log={"level": "info"})
    worker, sent = rig.launch(), rig.command("send", "Echo", "hello")
    assert (sent.returncode, worker.process.wait(60)) == (2, 2)
    for output in (sent.stderr, worker.log.read_text()):
        (line,) = output.splitlines()
        assert cause in line
        assert "hunter2" not in line


@pytest.mark.parametrize(
    ("listener", "security", "cause"),
    [
        ("LOGIN", PLAIN | {"password_file": "wrong"}, "refused the password of the user worker"),
        ("LOGIN", SCRAM | {"username": "nobody"}, "refused the password of the user nobody"),
        ("CLEAR", CLEAR, "does not offer the mechanism SCRAM-SHA-512, only SCRAM-SHA-256"),
        ("TLS", {"protocol": "SSL"}, "kafka.security.ca_file is not set"),
        (
            "MUTUAL",
            TLS | {"cert_file": "stranger.pem", "key_file": "stranger.key"},
            "refused the client certificate",
        ),
        ("OPEN", TLS, "does not speak TLS, but kafka.security.protocol is SSL: try PLAINTEXT"),
        ("CLEAR", SCRAM, "does not speak TLS, but kafka.security.protocol is SASL_SSL"),
        ("LOGIN", CLEAR, "speaks TLS, but kafka.security.protocol is SASL_PLAINTEXT: try SASL_SSL"),
        ("LOGIN", TLS, "wants a SASL login ("),
        ("CLEAR", {}, "wants a SASL login (SCRAM-SHA-256)"),
        ("TLS", SCRAM, "takes no SASL login, but kafka.security.protocol is SASL_SSL: try SSL"),
    ],
)
async def test_each_other_mismatch_is_named(rig, listener, security, cause):
    rig.connect(listener, security)
    assert cause in await refusal(rig)


async def test_a_refused_client_secret_or_token_is_named(rig, issuer):
    rig.connect("LOGIN", oauth(issuer.url, client_secret_file="wrong"))
    assert await refusal(rig) == (
        f"Cannot connect to Kafka: the token endpoint {issuer.url} gave the client app no token: "
        "HTTP 401 (invalid_client)."
    )
    issuer.life = -50
    rig.connect("LOGIN", oauth(issuer.url))
    assert 'refused the token {"status":"invalid_token"}' in await refusal(rig)


def test_serve_waits_for_a_broker_or_a_token_endpoint_that_is_away(rig, issuer):
    nowhere = f"127.0.0.1:{free_port()}"
    rig.connect("LOGIN", oauth(f"http://{nowhere}/token"))
    moved = os.environ | {
        "INTENT_WORKER_KAFKA__BOOTSTRAP_SERVERS": nowhere,
        "INTENT_WORKER_KAFKA__SECURITY__OAUTH__TOKEN_URL": issuer.url,
    }
    causes = {rig.launch(): "/token cannot be reached", rig.launch(env=moved): "no Kafka broker"}
    for worker, cause in causes.items():
        wait_for(lambda w=worker, cause=cause: cause in w.get("/readyz").text, cause, 20)
        assert worker.stop() == 0


def test_one_token_serves_all_connections_and_work_goes_on_when_it_expires(rig, issuer):
    issuer.life = 5  # then the broker closes the connections that were made with it
    rig.connect("LOGIN", oauth(issuer.url))
    worker = rig.start()
    assert issuer.forms == [{"grant_type": "client_credentials", "scope": "kafka"}]
    issuer.life = 3600
    rig.send("before")
    wait_for(lambda: len(issuer.forms) == 2, "a new token")
    rig.send("after")
    rig.drained()
    assert sorted(rig.documents(2)) == ["after", "before"]
    worker.ready()
    assert len(issuer.forms) == 2


def test_a_plugin_supplies_the_token_and_send_starts_nothing_else(rig):
    (rig.folder / "login_plugin.py").write_text(PLUGIN)
    rig.connect("LOGIN", SASL | {"mechanism": "OAUTHBEARER", "oauth": {"function": "vault"}})
    rig.configure(
        plugins=[{"use": "login_plugin:Login"}, {"use": "login_plugin:Other"}],
        providers={"default": {"api_key_env": "ONLY_WORKERS_HAVE_THIS"}},
    )
    bare = os.environ | {"PYTHONPATH": str(rig.folder)}
    sender = bare | {"TOKEN": token(3600)}
    rig.start(env=sender | {"ONLY_WORKERS_HAVE_THIS": "key"})
    assert round_trip(rig, env=sender) == "hello"
    assert rig.command("check", env=bare).returncode == 0
    refused = rig.command("send", "Echo", "hello", env=bare)
    assert refused.returncode == 2
    assert "the token function vault failed" in refused.stderr


@pytest.mark.parametrize(
    ("listener", "security", "swaps", "cause"),
    [
        ("LOGIN", SCRAM, {"password": "wrong"}, "refused the password"),
        ("LOGIN", PLAIN, {"password": "wrong"}, "refused the password"),
        ("TLS", TLS, {"ca.pem": "stranger-ca.pem"}, "fails verification"),
        (
            "MUTUAL",
            MUTUAL,
            {"worker.pem": "stranger.pem", "worker.key": "stranger.key"},
            "refused the client certificate",
        ),
    ],
)
async def test_rotated_files_apply_to_a_clients_new_connections(
    rig, monkeypatch, listener, security, swaps, cause
):
    monkeypatch.setattr("worker.formats.credentials._REREAD_SECONDS", 0)
    monkeypatch.setattr("worker.kafka.client.cluster._DIAGNOSE_EVERY", 0)

    def swap():
        for pair in swaps.items():
            one, other = (rig.folder / name for name in pair)
            first, second = one.read_bytes(), other.read_bytes()
            one.write_bytes(second)
            other.write_bytes(first)

    rig.connect(listener, security)
    async with Runtime.from_config(rig.config).kafka() as cluster:
        client = await cluster.connect(Health())
        swap()
        assert not await client.ready(1)
        await cluster.find_cause()
        assert cause in cluster.unreachable()
        swap()
        assert await client.ready(1)
        await client.close()


def test_a_rotated_api_key_file_applies_without_a_restart(rig):
    accepted, key = ["Bearer first-hunter2"], rig.folder / "key"

    class Guarded(Provider):
        async def _handle(self, request):
            if request.headers["Authorization"] not in accepted:
                return web.json_response({"error": {"message": "bad key"}}, status=401)
            return await super()._handle(request)

    with Guarded() as provider:
        key.write_text("first-hunter2\n")
        rig.configure(providers={"default": {"base_url": provider.url, "api_key_file": "key"}})
        worker = rig.start()
        rig.send("before")
        rig.drained()
        accepted[0] = "Bearer second-hunter2"
        rig.send("after")
        wait_for(lambda: worker.metric("intent_model_calls_total", status="bad_key"), "a refusal")
        key.write_text("second-hunter2\n")
        assert sorted(rig.documents(2, rig.results)) == ["after", "before"]
