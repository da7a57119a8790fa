"""Tokens for OAUTHBEARER: fetched when a connection needs one, and kept while they last."""

import asyncio
import logging
import math
import re
import ssl
import time
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

import httpx
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaError

from worker.errors import ConfigError, WorkerError, needs_extra
from worker.formats import strictjson
from worker.formats.credentials import Secret
from worker.kafka.security_settings import OAuthSettings
from worker.plugin import Token, TokenFunction

log = logging.getLogger(__name__)
FETCH_SECONDS = 10.0
_RENEW_AT = 0.8  # of a token's life
_RETRY_SECONDS = 1.0
_UNSTATED_LIFE = 60.0
_MSK_LIFE = (
    240.0  # it is valid for 900 s, but the credentials that signed it may have only 300 left
)
_VISIBLE = re.compile(r"[!-~]+")  # printable ASCII, with no space


class TokenError(KafkaError):  # type: ignore[misc]
    """A KafkaError, since aiokafka's background tasks die of any other kind."""

    def __init__(self, cause: str, *, is_final: bool) -> None:
        super().__init__(cause)
        self.is_final = is_final  # waiting will not help

    def __str__(self) -> str:
        return str(self.args[0])


def chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, fetch: TokenFunction, extensions: Mapping[str, str]) -> None:
        self._fetch = fetch
        self._extensions = dict(extensions)
        self._lock = asyncio.Lock()
        self._value = ""
        self._renew_at = self._expires_at = -math.inf
        self._error: TokenError | None = None

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def hide(self, text: str) -> str:
        return text.replace(self._value, "[secret]") if self._value else text

    def refused(self) -> None:
        """A broker will not take this one, whatever life it has left."""
        self._renew_at = min(self._renew_at, time.monotonic() + _RETRY_SECONDS)

    async def token(self) -> str:
        async with self._lock:
            if time.monotonic() >= self._renew_at:
                await self._renew()
            if self._error and time.monotonic() >= self._expires_at:
                raise TokenError(str(self._error), is_final=self._error.is_final)
            return self._value

    async def _renew(self) -> None:
        began = time.monotonic()
        try:
            token = await self._ask()
        except TokenError as error:
            if not self._error and self._value:
                log.warning("token_not_renewed", extra={"cause": str(error)})
            self._error, self._renew_at = error, time.monotonic() + _RETRY_SECONDS
        else:
            self._error, self._value = None, token.value
            self._renew_at = began + _RENEW_AT * token.expires_in
            self._expires_at = began + token.expires_in

    async def _ask(self) -> Token:
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                answer: Any = await self._fetch()
        except TimeoutError:
            raise TokenError(f"no token came in {FETCH_SECONDS:.0f}s", is_final=False) from None
        except WorkerError as error:
            raise TokenError(str(error), is_final=True) from None
        token = Token(answer, 0) if isinstance(answer, str) else answer
        match token:
            case Token(value=str(), expires_in=int() | float()) if _VISIBLE.fullmatch(token.value):
                return token
        raise TokenError("what came as a token is empty, or is no token", is_final=True)


class ClientCredentials:
    """A token function for OAuth's client credentials grant."""

    def __init__(self, settings: OAuthSettings) -> None:
        at = "kafka.security.oauth"
        self._settings = settings
        self._name = f"the token endpoint {str(settings.token_url).partition('?')[0]}"
        self._secret = Secret(
            f"{at}.client_secret", settings.client_secret_env, settings.client_secret_file
        )
        self._secret.get()
        try:
            self._trusted = ssl.create_default_context(cafile=settings.ca_file)
        except OSError:
            cause = f"{settings.ca_file} cannot be read as a PEM certificate"
            raise ConfigError(f"{at}.ca_file: {cause}.") from None

    async def __call__(self) -> Token:
        response = await self._post()
        try:
            body = strictjson.loads(response.content)
        except ValueError:
            body = None
        fields = body if isinstance(body, dict) else {}
        if response.is_success and "access_token" in fields:
            life = str(fields.get("expires_in"))  # some servers put it in quotes
            is_stated = re.fullmatch(r"\d+(\.\d+)?", life)
            return Token(fields["access_token"], float(life) if is_stated else _UNSTATED_LIFE)
        # Only the code: a description may quote the secret, in any encoding.
        code = self._secret.hide(str(fields.get("error", "")))
        named = f" ({code})" if re.fullmatch(r"[a-z_]{1,40}", code) else ""
        status = response.status_code
        raise TokenError(
            f"{self._name} gave the client {self._settings.client_id} no token: "
            f"HTTP {status}{named}",
            is_final=status < 500 and status not in (408, 429),
        )

    async def _post(self) -> httpx.Response:
        settings = self._settings
        client_id, secret = settings.client_id or "", self._secret.get() or ""
        form = {"grant_type": "client_credentials"}
        form |= settings.model_dump(include={"scope", "audience"}, exclude_none=True)
        login = None
        if settings.client_auth == "post":
            form |= {"client_id": client_id, "client_secret": secret}
        else:
            login = quote(client_id, safe=""), quote(secret, safe="")  # RFC 6749, 2.3.1
        try:
            async with httpx.AsyncClient(verify=self._trusted, auth=login, timeout=None) as http:
                return await http.post(str(settings.token_url), data=form)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            for link in chain(error):
                if isinstance(link, ssl.SSLCertVerificationError):
                    cause = f"{self._name} is not trusted: {link.verify_message.rstrip('.')}"
                    raise TokenError(cause, is_final=True) from None
            raise TokenError(f"{self._name} cannot be reached", is_final=False) from None


class MskSigner:
    """A token function for Amazon MSK, whose tokens are addresses signed with AWS credentials."""

    def __init__(self, region: str) -> None:
        try:
            from aws_msk_iam_sasl_signer.MSKAuthTokenProvider import generate_auth_token
        except ImportError:
            cure = f"AWS_MSK_IAM {needs_extra('aws')}"
            raise ConfigError(f"kafka.security.mechanism: {cure}.") from None
        self._sign = partial(generate_auth_token, region)

    async def __call__(self) -> Token:
        from botocore import exceptions

        try:
            token, _ = await asyncio.to_thread(self._sign)
        except AttributeError:  # how the signer takes it when there are none
            raise TokenError("AWS's libraries found no credentials", is_final=True) from None
        except Exception as error:  # its words may quote a secret
            is_away = isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)
            cause = f"AWS's libraries gave no credentials: {type(error).__name__}"
            raise TokenError(cause, is_final=not is_away) from None
        return Token(token, _MSK_LIFE)
