"""The three clouds' token services and a model's API, on loopback, with made-up credentials."""

import hashlib
import hmac
import json
import re
import ssl
import threading
from datetime import UTC, datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote

import trustme
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

SECRET = "made-up-secret-of-the-client"
STS = """<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
<AccessKeyId>{AccessKeyId}</AccessKeyId><SecretAccessKey>{SecretAccessKey}</SecretAccessKey>
<SessionToken>{Token}</SessionToken><Expiration>{Expiration}</Expiration>
</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"""
STS_ERROR = "<ErrorResponse><Error><Code>{}</Code><Message>{}</Message></Error></ErrorResponse>"


@cache
def private_key():
    return rsa.generate_private_key(65537, 2048)


def signature_of(request_lines, secret, date, scope):
    digest = hashlib.sha256("\n".join(request_lines).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for step in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{digest}"]:
        key = hmac.digest(key, step.encode(), "sha256")
    return key.hex()


def signer_of(call, secrets):
    """The key id, region and service of a right signature, else None. It uses no AWS library."""
    parts = re.fullmatch(
        r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
        call.headers.get("authorization", ""),
    )
    if not parts:
        return None
    key_id, scope, names, signature = parts.groups()
    required = {name for name in call.headers if name.startswith("x-amz-")} | {"host"}
    path, _, query = call.path.partition("?")
    lines = ["POST", quote(path), "&".join(sorted(query.split("&")))]
    lines += [f"{name}:{call.headers[name]}" for name in names.split(";")]
    lines += ["", names, hashlib.sha256(call.body).hexdigest()]
    right = signature_of(lines, secrets[key_id], call.headers["x-amz-date"], scope)
    is_right = right == signature and required <= set(names.split(";"))
    return (key_id, *scope.split("/")[1:3]) if is_right else None


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        call = SimpleNamespace(
            path=self.path,
            headers={name.lower(): value for name, value in self.headers.items()},
            body=self.rfile.read(int(self.headers.get("content-length", 0))),
        )
        if not (response := self.server.cloud.respond(call)):
            return
        status, body = response
        is_text = isinstance(body, str)
        data = (body if is_text else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("content-type", "text/plain" if is_text else "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class Cloud:
    """Each way of logging in is a method, which sets the variables and writes the files for it."""

    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch = folder, monkeypatch
        self.token_file, self.ca_file = folder / "token", folder / "ca.pem"
        self.token_file.write_text("first-proof")
        self.asked, self.calls = [], []  # of the token services, and of the model
        self.issued, self.revoked = [], set()
        self.aws_secrets = {"AKIDSTATIC": SECRET}
        self.life = 3600
        self.trouble = None  # "hangs up", or a status and an error code
        self.token = None  # in place of a new one each time
        self.gate = threading.Event()  # token requests wait while it is clear
        self.gate.set()

    def __enter__(self):
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        plain, secure = self._servers
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(self.ca_file)
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        self.address = f"127.0.0.1:{plain.server_port}"
        self.url, self.tls_url = f"http://{self.address}", f"https://127.0.0.1:{secure.server_port}"
        for server in self._servers:
            server.cloud = self
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.gate.set()
        for thread in threading.enumerate():
            if thread.name == "identity":  # it must end while the fence still stands
                thread.join()
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def set(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def azure_secret(self):
        self.set(AZURE_TENANT_ID="tenant", AZURE_CLIENT_ID="client", AZURE_CLIENT_SECRET=SECRET)

    def azure_federated(self):
        self.set(AZURE_TENANT_ID="tenant", AZURE_CLIENT_ID="client")
        self.set(AZURE_FEDERATED_TOKEN_FILE=self.token_file)
        self.set(AZURE_TOKEN_CREDENTIALS="WorkloadIdentityCredential")

    def google_key(self):
        key = private_key().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        self._google_file(
            type="service_account",
            project_id="project",
            client_email="worker@project.invalid",
            private_key=key.decode(),
            token_uri=f"{self.url}/token",
        )

    def google_federated(self):
        self._google_file(
            type="external_account",
            audience="//iam.invalid/projects/1/locations/global/workloadIdentityPools/p/providers/k",
            subject_token_type="urn:ietf:params:oauth:token-type:jwt",
            token_url=f"{self.url}/token",
            credential_source={"file": str(self.token_file)},
        )

    def _google_file(self, **fields):
        (self.folder / "google.json").write_text(json.dumps(fields))
        self.set(GOOGLE_APPLICATION_CREDENTIALS=self.folder / "google.json")

    def aws_keys(self):
        self.set(AWS_ACCESS_KEY_ID="AKIDSTATIC", AWS_SECRET_ACCESS_KEY=SECRET)
        self.set(AWS_REGION="eu-west-1")

    def aws_federated(self):
        self.set(AWS_ROLE_ARN="arn:aws:iam::000000000000:role/worker", AWS_REGION="eu-west-1")
        self.set(AWS_WEB_IDENTITY_TOKEN_FILE=self.token_file)

    def aws_pod(self):
        self.set(AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{self.url}/pod", AWS_REGION="eu-west-1")
        self.set(AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=self.token_file)

    def respond(self, call):
        if call.path.startswith(("/v1", "/model")):
            return self._model(call)
        if call.path.endswith("/openid-configuration"):
            base = f"{self.tls_url}/tenant"
            endpoints = {"authorization_endpoint": f"{base}/in", "token_endpoint": f"{base}/token"}
            return 200, endpoints | {"issuer": f"{base}/v2.0"}
        call.form = dict(parse_qsl(call.body.decode()))
        self.asked.append(call)
        self.gate.wait()
        if self.trouble == "hangs up":
            return None
        return self._refuse(call, *self.trouble) if self.trouble else self._issue(call)

    def _refuse(self, call, status, code):
        quoted = f"AADSTS7000215: not {SECRET} or first-proof"
        if call.path.startswith("/sts"):
            return status, STS_ERROR.format(code, quoted)
        return status, {"error": code, "error_description": quoted}

    def _issue(self, call):
        number = len(self.issued) + 1
        self.issued.append(token := self.token or f"made-up/token-{number:03}")
        if not call.path.startswith(("/sts", "/pod")):
            return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.life}
        secret = self.aws_secrets[f"ASIA{number}"] = f"made-up-key-{number:03}"
        keys = {"AccessKeyId": f"ASIA{number}", "SecretAccessKey": secret, "Token": token}
        keys["Expiration"] = (datetime.now(UTC) + timedelta(seconds=self.life)).isoformat()
        return 200, STS.format(**keys) if call.path.startswith("/sts") else keys

    def _model(self, call):
        self.calls.append(call)
        token = token_in(call.headers)
        call.signer = signer_of(call, self.aws_secrets)
        is_bearer = call.headers.get("authorization") == f"Bearer {token}" and token in self.issued
        if token in self.revoked or not (call.signer or is_bearer):
            return 401, {"error": {"message": f"{token} is not accepted"}}
        choice = {"message": {"content": '{"bay": 4}'}, "finish_reason": "stop"}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}


def token_in(headers):
    bearer = headers.get("authorization", "").removeprefix("Bearer ")
    return headers.get("x-amz-security-token", bearer)
