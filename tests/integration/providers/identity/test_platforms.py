"""Each cloud's real library, against token services on loopback."""

import subprocess
import sys
from functools import partial
from types import SimpleNamespace

import httpx
import jwt
import pytest
from azure.identity import DefaultAzureCredential

from tests.integration.providers.identity.cloud import SECRET, private_key, signer_of, token_in
from worker.errors import ConfigError
from worker.providers import Cause, ProviderError, ProviderSettings
from worker.providers.http import Endpoint
from worker.providers.identity import renewal

KINDS = ["azure", "google", "aws"]
FEDERATED = [f"{kind}_federated" for kind in KINDS]
WITH_A_SERVICE = ["azure_secret", "google_key", *FEDERATED, "aws_pod"]


@pytest.fixture
def log_in(cloud, started):
    async def log_in(way, *url):
        getattr(cloud, way)()
        return await started(way.partition("_")[0], *url)

    return log_in


async def added(identity):
    return await identity.headers("http://127.0.0.1/v1", {}, b"{}")


async def error_of(identity):
    with pytest.raises(ProviderError) as raised:
        await added(identity)
    return raised.value


@pytest.mark.parametrize("way", WITH_A_SERVICE)
async def test_a_token_is_fetched_at_the_first_call_kept_and_hidden(cloud, log_in, way):
    identity = await log_in(way)
    assert not cloud.asked
    tokens = [token_in(await added(identity)) for _ in range(3)]
    assert tokens == cloud.issued * 3
    assert identity.hide(f"not {tokens[0]}") == "not [secret]"
    assert identity._credential.seconds_left == pytest.approx(3600, abs=30)


@pytest.mark.parametrize(
    ("host", "audience"),
    [
        ("mine.openai.azure.com", "cognitiveservices.azure.com"),
        ("gateway.invalid", "cognitiveservices.azure.com"),
        ("mine.services.ai.azure.com", "ai.azure.com"),
        ("mine.openai.azure.us", "cognitiveservices.azure.us"),
        ("mine.openai.azure.cn", "cognitiveservices.azure.cn"),
    ],
)
async def test_azures_scope_follows_the_host(cloud, log_in, host, audience):
    await added(await log_in("azure_secret", f"https://{host}/openai/v1"))  # only parsed
    form = cloud.asked[0].form
    assert (form["scope"], form["client_secret"]) == (f"https://{audience}/.default", SECRET)


async def test_azure_finds_a_workload_identity_unprompted(cloud, log_in, monkeypatch):
    identity = await log_in("azure_federated")
    no_metadata = partial(DefaultAzureCredential, exclude_managed_identity_credential=True)
    monkeypatch.setattr("worker.providers.identity.azure.DefaultAzureCredential", no_metadata)
    monkeypatch.delenv("AZURE_TOKEN_CREDENTIALS")
    assert [token_in(await added(identity))] == cloud.issued


async def test_googles_key_signs_for_the_cloud_scope_and_names_the_quota_project(cloud, log_in):
    cloud.set(GOOGLE_CLOUD_QUOTA_PROJECT="payer")
    assert (await added(await log_in("google_key")))["x-goog-user-project"] == "payer"
    assertion, key = cloud.asked[0].form["assertion"], private_key().public_key()
    claims = jwt.decode(assertion, key, ["RS256"], options={"verify_aud": False})
    assert claims["scope"] == "https://www.googleapis.com/auth/cloud-platform"


@pytest.mark.parametrize("way", [*FEDERATED, "aws_pod"])
async def test_a_rotated_token_file_is_read_again(cloud, log_in, way, monkeypatch):
    monkeypatch.setattr(renewal, "_REFUSED_SECONDS", 0)
    identity = await log_in(way)
    await added(identity)
    cloud.token_file.write_text("second-proof")
    identity.refused()
    assert token_in(await added(identity)) == cloud.issued[1]
    first, second = ([*call.form.values(), *call.headers.values()] for call in cloud.asked)
    assert "first-proof" in first
    assert "second-proof" in second


@pytest.mark.parametrize("way", ["aws_keys", "aws_federated"])
@pytest.mark.parametrize(
    "path",
    [
        "/v1/chat/completions?b=2&a=x%2Fy",
        "/model/vendor.name-v1:0/invoke",
        "/model/vendor.name-v1%3A0/invoke",
        "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A0%3Ainference-profile%2Feu.name-v1%3A0/invoke",
    ],
)
async def test_the_signature_fits_what_arrives(cloud, log_in, way, path):
    identity, url = await log_in(way), httpx.URL(cloud.url + path)
    headers = {"content-type": "application/json", "x-amzn-bedrock-trace": "ENABLED"}
    body = '{"text": "Grüße"}'.encode()
    headers |= await identity.headers(url, headers, body)
    endpoint = Endpoint(str(url), identity.hide, ProviderSettings(), None)
    statuses = [(await endpoint.post(str(url), headers, sent))[0] for sent in (body, body + b" ")]
    await endpoint.close()
    assert statuses == [200, 401]
    assert (cloud.calls[0].path, cloud.calls[0].signer[1:]) == (path, ("eu-west-1", "bedrock"))


@pytest.mark.parametrize(
    ("host", "region", "service"),
    [
        ("bedrock-runtime.us-east-2.amazonaws.com", "us-east-2", "bedrock"),
        ("bedrock-runtime-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1", "bedrock"),
        ("vpce-0a-b1.bedrock-runtime.ap-south-1.vpce.amazonaws.com", "ap-south-1", "bedrock"),
        ("bedrock-mantle.us-west-2.api.aws", "us-west-2", "bedrock-mantle"),
        ("gateway.my-team-1.invalid", "eu-west-1", "bedrock"),
    ],
)
async def test_the_region_and_service_follow_the_host(cloud, log_in, host, region, service):
    url = f"https://{host}/v1"  # only signed for
    headers = await (await log_in("aws_keys", url)).headers(url, {}, b"{}")
    call = SimpleNamespace(path="/v1", headers=headers | {"host": host}, body=b"{}")
    assert signer_of(call, cloud.aws_secrets) == ("AKIDSTATIC", region, service)


async def test_a_profile_gives_keys_and_region(cloud, started):
    (cloud.folder / ".aws").mkdir()
    (cloud.folder / ".aws/config").write_text("[profile mine]\nregion = sa-east-1\n")
    keys = f"[mine]\naws_access_key_id = AKIDFILE\naws_secret_access_key = {SECRET}\n"
    (cloud.folder / ".aws/credentials").write_text(keys)
    cloud.set(AWS_PROFILE="mine")
    signature = (await added(await started("aws")))["authorization"]
    assert "=AKIDFILE/" in signature
    assert "/sa-east-1/bedrock/" in signature


@pytest.mark.parametrize("way", WITH_A_SERVICE)
@pytest.mark.parametrize(
    ("trouble", "cause", "words"),
    [
        ((400, "invalid_client"), Cause.BAD_KEY, "HTTP 400"),
        ((503, "busy"), Cause.NO_CONNECTION, "HTTP 503"),
        ("hangs up", Cause.NO_CONNECTION, "cannot be reached"),
    ],
    ids=["refuses", "fails", "hangs up"],
)
async def test_a_refusal_is_told_from_an_outage(cloud, log_in, way, trouble, cause, words):
    cloud.trouble = trouble
    error = await error_of(await log_in(way))
    assert error.cause is cause
    assert words in str(error)
    assert SECRET not in str(error)
    assert "first-proof" not in str(error)


async def test_a_refusal_names_the_services_codes(cloud, log_in):
    cloud.trouble = 401, "invalid_client"
    error = await error_of(await log_in("azure_secret"))
    assert "127.0.0.1 gave no token: HTTP 401, invalid_client, AADSTS7000215" in str(error)


async def test_throttling_by_sts_is_no_refusal(cloud, log_in):
    cloud.trouble = 400, "Throttling"
    assert (await error_of(await log_in("aws_federated"))).cause is Cause.NO_CONNECTION


async def test_a_token_service_that_is_not_trusted_gets_no_secret(cloud, log_in, monkeypatch):
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert "not trusted" in str(await error_of(await log_in("azure_secret")))
    assert not cloud.asked


@pytest.mark.parametrize("kind", KINDS)
async def test_without_credentials_it_starts_and_calls_are_refused(cloud, started, kind):
    cloud.set(AWS_REGION="eu-west-1")
    error = await error_of(await started(kind))
    assert error.cause is Cause.BAD_KEY
    assert "found no usable credentials" in str(error)
    assert not cloud.asked


@pytest.mark.parametrize(
    ("kind", "variables", "words"),
    [
        ("azure", {"AZURE_FEDERATED_TOKEN_FILE": "absent"}, "TOKEN_FILE: absent cannot be read"),
        ("google", {"GOOGLE_APPLICATION_CREDENTIALS": "absent"}, "absent cannot be read"),
        ("aws", {}, "set AWS_REGION"),
        ("aws", {"AWS_PROFILE": "absent"}, "absent"),
    ],
)
async def test_what_waiting_cannot_cure_stops_the_start(cloud, started, kind, variables, words):
    cloud.set(**variables)
    with pytest.raises(ConfigError, match=f"^auth: .*{words}"):
        await started(kind)


@pytest.mark.parametrize(
    ("kind", "library"), [("azure", "azure.identity"), ("google", "requests"), ("aws", "botocore")]
)
async def test_a_missing_library_names_its_extra(started, monkeypatch, kind, library):
    for module in (kind, "exchange"):
        monkeypatch.delitem(sys.modules, f"worker.providers.identity.{module}", raising=False)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ConfigError, match=rf"pip install '\.\[{kind}\]'"):
        await started(kind)


def test_no_library_is_imported_before_the_start():
    program = """
import sys
from worker.providers.identity import AuthSettings, Identity
for kind in ("azure", "google", "aws"):
    Identity(AuthSettings(kind=kind), "http://127.0.0.1/v1")
assert not {"azure", "google.auth", "botocore", "requests"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
