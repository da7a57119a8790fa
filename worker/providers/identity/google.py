"""An OAuth token from Google's Application Default Credentials."""

import math
import time
from datetime import UTC

import google.auth
from google.auth.credentials import with_scopes_if_required
from google.auth.exceptions import DefaultCredentialsError
from google.auth.transport.requests import Request

from worker.providers.identity.exchange import Exchange
from worker.providers.identity.platform import Credential, Platform, unusable

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class Google(Platform):
    file_variables = ("GOOGLE_APPLICATION_CREDENTIALS",)

    def fetch(self) -> Credential:
        headers: dict[str, str] = {}
        with Exchange() as exchange:
            request = Request(exchange)
            try:
                # Given scopes here, it would also ask another API for a project that we do not use.
                found, _ = google.auth.default(request=request)
                found = with_scopes_if_required(found, _SCOPES)
                found.refresh(request)
                found.apply(headers)
            except DefaultCredentialsError as error:
                raise unusable(error) from None
            except Exception as error:
                raise exchange.failure or unusable(error) from None
        expiry = found.expiry.replace(tzinfo=UTC).timestamp() if found.expiry else math.inf
        return Credential(lambda *_: headers, (found.token,), expiry - time.time())
