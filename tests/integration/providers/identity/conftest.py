"""No test here may reach a cloud: the libraries' look-ups are off, and a fence backs that up."""

import ipaddress
import os
import socket

import pytest

from tests.integration.providers.identity.cloud import Cloud
from worker.providers.identity import AuthSettings, Identity

THEIRS = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "GCLOUD_", "CLOUDSDK_", "MSAL_", "MSI_", "BOTO_")


def is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@pytest.fixture(autouse=True)
def fence(monkeypatch):
    """The libraries swallow errors, so what was stopped also fails the test at its end."""
    stopped = []

    def guard(owner, name, host_of):
        real = getattr(owner, name)

        def guarded(*arguments, **keys):
            if not is_loopback(host := host_of(*arguments, **keys)):
                stopped.append(host)
                raise OSError(f"{host} is not loopback")
            return real(*arguments, **keys)

        monkeypatch.setattr(owner, name, guarded)

    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        guard(socket, name, lambda host, *_, **__: host)
    for name in ("connect", "connect_ex", "sendto"):
        guard(socket.socket, name, lambda *arguments: arguments[-1][0])
    yield
    assert not stopped


@pytest.fixture(autouse=True)
def cloud(fence, monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith((*THEIRS, "IDENTITY_", "IMDS_"))]:
        monkeypatch.delenv(name)
    with Cloud(tmp_path, monkeypatch) as cloud:
        cloud.set(
            HOME=tmp_path,
            PATH=tmp_path,  # so no az, gcloud or aws is run
            REQUESTS_CA_BUNDLE=cloud.ca_file,
            AZURE_TOKEN_CREDENTIALS="EnvironmentCredential",
            AZURE_AUTHORITY_HOST=cloud.tls_url,
            AZURE_POD_IDENTITY_AUTHORITY_HOST=cloud.url,
            NO_GCE_CHECK="true",
            GCE_METADATA_HOST=cloud.address,
            GCE_METADATA_IP=cloud.address,
            AWS_EC2_METADATA_DISABLED="true",
            AWS_ENDPOINT_URL=f"{cloud.url}/sts",
            BOTO_CONFIG=tmp_path / "absent",
        )
        # It reads its switch once, as it is imported.
        monkeypatch.setattr("google.auth.compute_engine._metadata._NO_GCE_CHECK", True)
        yield cloud


@pytest.fixture
async def started(cloud):
    made = []

    async def start(kind, url=f"{cloud.url}/v1"):
        made.append(identity := Identity(AuthSettings(kind=kind), url))
        await identity.start()
        return identity

    yield start
    for identity in made:
        await identity.close()
