"""HTTP for Azure's and Google's libraries, whose errors do not tell a refusal from an outage."""

import re
from typing import Any

import requests

from worker.providers.calls import ProviderError
from worker.providers.identity.platform import NETWORK_SECONDS, turned_down, unreachable


class Exchange(requests.Session):
    """Bounds each request, and remembers how the last one ended."""

    unanswered = ""
    """The address of the last request, if it got no response."""
    failure: ProviderError | None = None
    """What to report if the library now gives up. None while nothing has been sent."""

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        url = self.unanswered = request.url or ""
        asked = options.get("timeout")  # a probe for a metadata service asks for less
        limits = asked if isinstance(asked, tuple) else (asked, asked)
        options["timeout"] = tuple(min(one or NETWORK_SECONDS, NETWORK_SECONDS) for one in limits)
        self.failure = unreachable(url)
        try:
            response = super().send(request, **options)
        except requests.exceptions.SSLError:
            self.failure = unreachable(url, "fails the TLS handshake, or is not trusted")
            raise
        self.unanswered = ""
        self.failure = turned_down(url, response.status_code, _code(response))
        return response


def _code(response: requests.Response) -> str:
    try:
        error = response.json()["error"]
    except (ValueError, LookupError, TypeError):
        return ""
    code = str(error.get("status", "") if isinstance(error, dict) else error)
    entra = re.search(r"AADSTS\d+", response.text)
    return f"{code}, {entra[0]}" if entra else code
