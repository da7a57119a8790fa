"""A Microsoft Entra token, from wherever `DefaultAzureCredential` finds an identity."""

import time

from azure.core.pipeline.transport import RequestsTransport
from azure.identity import DefaultAzureCredential

from worker.providers.identity.exchange import Exchange
from worker.providers.identity.platform import Credential, Platform, unusable

_AUDIENCES = {  # by the end of the host's name
    ".services.ai.azure.com": "ai.azure.com",
    ".azure.us": "cognitiveservices.azure.us",
    ".azure.cn": "cognitiveservices.azure.cn",
}


class Azure(Platform):
    file_variables = ("AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_CERTIFICATE_PATH")

    @property
    def scope(self) -> str:
        fitting = (audience for end, audience in _AUDIENCES.items() if self.host.endswith(end))
        return f"https://{next(fitting, 'cognitiveservices.azure.com')}/.default"

    def fetch(self) -> Credential:
        with Exchange() as exchange:
            try:
                token = DefaultAzureCredential(
                    transport=RequestsTransport(session=exchange, session_owner=False),
                    retry_total=0,
                    # Else a private cloud's authority is first looked up in the public one.
                    disable_instance_discovery=True,
                ).get_token(self.scope)
            except Exception as error:
                # Off Azure, the search for an identity ends with a metadata service that is absent.
                if not exchange.failure or "/metadata/identity/" in exchange.unanswered:
                    raise unusable(error) from None
                raise exchange.failure from None
        headers = {"authorization": f"Bearer {token.token}"}
        return Credential(lambda *_: headers, (token.token,), token.expires_on - time.time())
