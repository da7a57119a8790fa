"""Signature Version 4, with the keys that botocore finds."""

import bisect
import math
import os
import re
from collections.abc import Mapping
from functools import partial

from botocore import exceptions
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import RefreshableCredentials
from botocore.parsers import ResponseParserError
from botocore.session import Session

from worker.errors import ConfigError
from worker.providers.calls import ProviderError
from worker.providers.identity.platform import (
    NETWORK_SECONDS,
    Credential,
    Platform,
    turned_down,
    unreachable,
    unusable,
)

_REGION = re.compile(r"\.([a-z]+(?:-[a-z]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.|api\.aws$)")
_BUSY = {"Throttling", "ThrottlingException", "IDPCommunicationError"}  # these come as a 400
_LONGEST_LIFE = 36 * 3600


class Aws(Platform):
    file_variables = ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")

    def __init__(self, url: str) -> None:
        super().__init__(url)
        try:
            configured = Session().get_config_variable("region")
        except exceptions.BotoCoreError as error:  # an unknown profile, or a broken file
            raise ConfigError(f"{error}.") from None
        own = os.environ.get("AWS_REGION") or configured
        named = _REGION.search(self.host)
        self._region = named[1] if named else own
        if not self._region:
            raise ConfigError(f"the host {self.host} names no region, so set AWS_REGION.")
        self._sts_region = own or self._region
        self._service = "bedrock-mantle" if "bedrock-mantle." in self.host else "bedrock"

    def fetch(self) -> Credential:
        try:
            found = self._session().get_credentials()
            if found is None:
                raise exceptions.NoCredentialsError
            keys = found.get_frozen_credentials()
        except Exception as error:
            raise _explained(error) from None
        seconds_left = math.inf
        if isinstance(found, RefreshableCredentials):  # which has no public expiry
            seconds_left = bisect.bisect(range(_LONGEST_LIFE), False, key=found.refresh_needed) - 1
        signer = SigV4Auth(keys, self._service, self._region)
        secrets = (keys.secret_key, keys.token) if keys.token else (keys.secret_key,)
        return Credential(partial(_sign, signer), secrets, seconds_left)

    def _session(self) -> Session:
        session = Session()
        session.set_config_variable("region", self._sts_region)
        limits = {"connect_timeout": NETWORK_SECONDS, "read_timeout": NETWORK_SECONDS}
        session.set_default_client_config(Config(**limits, retries={"total_max_attempts": 1}))
        return session


def _sign(signer: SigV4Auth, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
    # Only those that AWS wants signed, since a proxy may change the others.
    signed = {
        name.lower(): value
        for name, value in headers.items()
        if name.lower() in ("host", "content-type") or name.lower().startswith("x-amz")
    }
    request = AWSRequest("POST", url, signed, body)
    signer.add_auth(request)
    return {name.lower(): value for name, value in request.headers.items() if name not in signed}


def _explained(error: Exception) -> ProviderError:
    match error:
        case exceptions.ClientError(response=response):
            code = str(response.get("Error", {}).get("Code"))
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            return turned_down("", status, code, is_busy=code in _BUSY)
        case exceptions.ConnectionError() | exceptions.HTTPClientError():
            return unreachable(error.kwargs.get("endpoint_url") or "")
        case ResponseParserError():
            return unreachable("", "gave no token")
        case exceptions.CredentialRetrievalError(kwargs={"provider": "container-role"}):
            status = re.search(r"non 200 response (\d+)", str(error))
            return turned_down("", int(status[1]), "") if status else unreachable("")
    return unusable(error)
