"""The certificates and credentials that each new connection to a broker presents."""

import logging
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from worker.errors import ConfigError, file_errors
from worker.formats.credentials import Secret
from worker.kafka.client.tokens import ClientCredentials, MskSigner, Tokens
from worker.kafka.security_settings import SecuritySettings
from worker.plugin import TokenFunction

log = logging.getLogger(__name__)
_AT = "kafka.security"


class Security:
    """Reads files and secrets at once, and raises ConfigError for one that cannot be used."""

    def __init__(self, settings: SecuritySettings, functions: Mapping[str, TokenFunction]) -> None:
        self.settings = settings
        self.tokens: Tokens | None = None
        self._password = Secret(f"{_AT}.password", settings.password_env, settings.password_file)
        self.options: dict[str, Any] = {"security_protocol": settings.protocol}
        if settings.uses_tls:
            self.options["ssl_context"] = RotatingContext(settings)
        if settings.uses_sasl:
            self.options["sasl_mechanism"] = settings.mechanism
        if oauth := settings.oauth:
            fetch = functions[oauth.function] if oauth.function else ClientCredentials(oauth)
            self.tokens = Tokens(fetch, oauth.extensions)
        elif settings.region:
            self.tokens = Tokens(MskSigner(settings.region), {})
        if self.tokens:
            self.options["sasl_mechanism"] = "OAUTHBEARER"
            self.options["sasl_oauth_token_provider"] = self.tokens
        elif settings.uses_sasl:
            self._password.get()
            self.options["sasl_plain_username"] = settings.username
            self.options["sasl_plain_password"] = _RotatingPassword(self._password)

    def hide(self, text: str) -> str:
        return self.tokens.hide(text) if self.tokens else self._password.hide(text)


class _RotatingPassword:
    """aiokafka keeps one password for a client's life, but reads it anew for each login:
    SCRAM encodes it, and PLAIN formats it."""

    def __init__(self, secret: Secret) -> None:
        self._secret = secret

    def __format__(self, _: str) -> str:
        return self._secret.get() or ""

    def encode(self, encoding: str) -> bytes:
        return format(self).encode(encoding)


class RotatingContext(ssl.SSLContext):
    """aiokafka keeps one context for a client's life, and OpenSSL cannot unload a certificate.
    So this one hands each connection to a context made from the files as they are now."""

    def __new__(cls, settings: SecuritySettings) -> "RotatingContext":
        return super().__new__(cls, ssl.PROTOCOL_TLS_CLIENT)

    def __init__(self, settings: SecuritySettings) -> None:
        self._settings = settings
        self._loaded = self._contents()
        self._context = self._load()

    def wrap_bio(self, *arguments: Any, **named: Any) -> ssl.SSLObject:
        if (contents := self._contents()) != self._loaded:
            self._loaded = contents
            try:
                self._context = self._load()
            except ConfigError as error:  # perhaps the key is replaced, and not yet the certificate
                log.warning("certificates_not_reloaded", extra={"cause": str(error)})
            else:
                log.info("certificates_reloaded")
        return self._context.wrap_bio(*arguments, **named)

    def _contents(self) -> dict[Path, bytes]:
        given, contents = self._settings, {}
        for path in (given.ca_file, given.cert_file, given.key_file, given.key_password_file):
            with suppress(OSError):
                if path:
                    contents[path] = path.read_bytes()
        return contents

    def _load(self) -> ssl.SSLContext:
        settings = self._settings
        # Not `create_default_context`: from Python 3.13 it refuses most authorities that were
        # made by following Kafka's own manual, for lacking an extension.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        for key in ("ca_file", "cert_file", "key_file"):
            if path := getattr(settings, key):
                with file_errors("read", f"{_AT}.{key}: {path}", ConfigError):
                    path.open("rb").close()
        if settings.ca_file:
            try:
                context.load_verify_locations(settings.ca_file)
            except OSError:
                cause = f"{settings.ca_file} holds no PEM certificate"
                raise ConfigError(f"{_AT}.ca_file: {cause}.") from None
        else:
            context.load_default_certs()
        if settings.cert_file:
            self._load_identity(context, settings.cert_file, settings.key_file)
        return context

    def _load_identity(self, context: ssl.SSLContext, cert: Path, key: Path | None) -> None:
        settings, is_encrypted = self._settings, False
        secret = Secret(
            f"{_AT}.key_password", settings.key_password_env, settings.key_password_file
        )

        def password() -> str:
            """Without it OpenSSL would ask at the terminal."""
            nonlocal is_encrypted
            is_encrypted = True
            return secret.get() or ""

        try:
            context.load_cert_chain(cert, key, password)
        except (OSError, ValueError) as error:
            if getattr(error, "reason", None) in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                cause = f"the key in {key or cert} does not belong to the certificate in {cert}"
            elif is_encrypted and secret.get():
                cause = f"the key password does not open {key or cert}"
            elif is_encrypted:
                cause = f"{key or cert} is encrypted: set key_password_env or key_password_file"
            else:
                cause = f"a PEM certificate is needed in {cert}, and its PEM key in {key or cert}"
            raise ConfigError(f"{_AT}: {cause}.") from None
