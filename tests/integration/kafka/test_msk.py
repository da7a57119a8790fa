"""AWS_MSK_IAM, with a proxy that takes the login in Amazon's place, and made-up credentials."""

import base64
import hashlib
import os
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.harness.proxy import decoded, encoded
from tests.harness.rig import Rig
from tests.harness.waiting import wait_for
from tests.integration.providers.identity.cloud import signature_of

HANDSHAKE, AUTHENTICATE = 17, 36
KEY_ID, SECRET = "AKIAMADEUP", "made-up-secret"


def is_signed(token):
    address = urlsplit(base64.urlsafe_b64decode(token + b"==").decode())
    query = dict(parse_qsl(address.query))
    signed = sorted(p for p in address.query.split("&") if not re.match("X-Amz-Signature|User", p))
    lines = ["GET", "/", "&".join(signed), f"host:{address.netloc}", "", "host"]
    key_id, _, scope = query["X-Amz-Credential"].partition("/")
    right = signature_of([*lines, hashlib.sha256().hexdigest()], SECRET, query["X-Amz-Date"], scope)
    claims = key_id, query["Action"], scope.split("/")[1:3], query["X-Amz-Signature"]
    return claims == (KEY_ID, "kafka-cluster:Connect", ["eu-west-1", "kafka-cluster"], right)


@pytest.fixture(scope="module")
def node(proxy, tmp_path_factory):
    with proxy.node(tmp_path_factory.mktemp("kafka")) as node:
        yield node


@pytest.fixture
def rig(node, proxy, provider, tmp_path, monkeypatch):
    def note_token(frame):
        proxy.logins.append(is_signed(re.search(rb"auth=Bearer ([\w-]+)", frame)[1]))
        return frame

    def offer(version, body):
        response = decoded(HANDSHAKE, version, body)
        response.error_code, response.enabled_mechanisms = 0, ["OAUTHBEARER", "AWS_MSK_IAM"]
        return encoded(response)

    def verdict(version, body):
        response = decoded(AUTHENTICATE, version, body)
        response.error_code, response.session_lifetime_ms = 58 * (not proxy.logins[-1]), 1000
        return encoded(response)

    proxy.logins = []
    proxy.requests[AUTHENTICATE] = note_token
    proxy.responses |= {HANDSHAKE: offer, AUTHENTICATE: verdict}
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    with Rig(tmp_path, node.address, provider.url) as rig:
        security = {"protocol": "SASL_PLAINTEXT", "mechanism": "AWS_MSK_IAM", "region": "eu-west-1"}
        rig.configure(kafka={"bootstrap_servers": proxy.address, "security": security})
        yield rig


def test_it_logs_in_with_a_signed_token_and_again_before_the_login_expires(rig, proxy, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    worker = rig.start()
    rig.send("a")
    rig.drained()
    logins = len(proxy.logins)
    wait_for(lambda: len(proxy.logins) > logins + 5)
    assert (set(proxy.logins), list(rig.documents(1))) == ({True}, ["a"])
    assert (worker.events("trouble"), SECRET in worker.log.read_text()) == ([], False)


@pytest.mark.parametrize(
    ("secret", "cause"), [("wrong", "refused the token"), (None, "found no credentials")]
)
def test_wrong_or_missing_credentials_are_named(rig, monkeypatch, secret, cause):
    if secret:
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY_ID)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    sent = rig.command("send", "Echo", "hello")
    assert (sent.returncode, cause in sent.stderr) == (2, True), sent.stderr
