"""The `kafka.security` section of the configuration."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from worker.formats.sections import Lowered, RelativePath, Section, Uppered, WebAddress

_Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
_Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"]
_TLS_KEYS = ("ca_file", "cert_file", "key_file", "key_password_env", "key_password_file")
_LOGIN_KEYS = ("username", "password_env", "password_file")


def _given(section: Section, *keys: str) -> list[str]:
    return [key for key in keys if getattr(section, key)]


def _one_source(section: Section, secret: str, *, needed_by: str | None = None) -> None:
    sources = _given(section, f"{secret}_env", f"{secret}_file")
    if len(sources) > 1:
        raise ValueError(f"give {secret}_env or {secret}_file, not both")
    if needed_by and not sources:
        raise ValueError(f"{needed_by} needs {secret}_env or {secret}_file")


class OAuthSettings(Section):
    """Where tokens come from: `token_url` with a client's credentials, or `function`."""

    token_url: WebAddress | None = None
    client_id: str | None = None
    client_secret_env: str | None = None
    client_secret_file: RelativePath | None = None
    client_auth: Annotated[Literal["basic", "post"], Lowered] = "basic"
    """Whether the credentials go in the Authorization header or in the form."""
    scope: str | None = None
    audience: str | None = None
    ca_file: RelativePath | None = None
    """For `token_url`. Default: the system's authorities."""
    function: str | None = None
    """The name of a token function that a plugin registers."""
    extensions: dict[str, str] = Field(default_factory=dict)
    """SASL extensions, sent to the broker with each token."""

    @field_validator("token_url")
    @classmethod
    def _holds_no_credentials(cls, url: str | None) -> str | None:
        if "@" in urlsplit(url or "").netloc:
            raise ValueError("must hold no credentials: use client_id and client_secret_env")
        return url

    @field_validator("extensions")
    @classmethod
    def _fit_the_protocol(cls, extensions: dict[str, str]) -> dict[str, str]:
        for name, value in extensions.items():
            if name == "auth" or not re.fullmatch(r"[A-Za-z]+=[ -~]+", f"{name}={value}"):
                raise ValueError(f"'{name}' needs a name of letters, not auth, and an ASCII value")
        return extensions

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.token_url) == bool(self.function):
            raise ValueError("give either token_url or function")
        if self.function and (others := self.model_fields_set - {"function", "extensions"}):
            raise ValueError(f"'{min(others)}' goes with token_url, not with function")
        if self.token_url and not self.client_id:
            raise ValueError("token_url needs client_id")
        _one_source(self, "client_secret", needed_by=self.token_url and "token_url")
        return self


class SecuritySettings(Section):
    protocol: Annotated[_Protocol, Uppered] = "PLAINTEXT"
    mechanism: Annotated[_Mechanism, Uppered] | None = None
    username: str | None = None
    password_env: str | None = None
    password_file: RelativePath | None = None
    ca_file: RelativePath | None = None
    """The authorities to trust, as PEM. Default: the system's."""
    cert_file: RelativePath | None = None
    """For mutual TLS: the worker's certificate and its chain, as PEM."""
    key_file: RelativePath | None = None
    """Default: the key is in `cert_file`."""
    key_password_env: str | None = None
    key_password_file: RelativePath | None = None
    oauth: OAuthSettings | None = None
    region: str | None = None
    """For AWS_MSK_IAM: the cluster's, such as eu-west-1."""

    @property
    def uses_tls(self) -> bool:
        return self.protocol.endswith("SSL")

    @property
    def uses_sasl(self) -> bool:
        return self.protocol.startswith("SASL")

    @model_validator(mode="after")
    def _keys_fit_the_protocol(self) -> Self:
        """A key that did nothing would let its writer believe in a protection that is off."""
        if not self.uses_sasl and (keys := _given(self, "mechanism", *_LOGIN_KEYS, "oauth")):
            raise ValueError(f"'{keys[0]}' needs the protocol SASL_SSL or SASL_PLAINTEXT")
        if not self.uses_tls and (keys := _given(self, *_TLS_KEYS)):
            raise ValueError(f"'{keys[0]}' needs the protocol SSL or SASL_SSL")
        if not self.cert_file and (keys := _given(self, *_TLS_KEYS[2:])):
            raise ValueError(f"'{keys[0]}' needs cert_file")
        _one_source(self, "key_password")
        return self

    @model_validator(mode="after")
    def _keys_fit_the_mechanism(self) -> Self:
        if self.uses_sasl and not self.mechanism:
            choices = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"
            raise ValueError(f"{self.protocol} needs a mechanism: {choices}")
        if self.region and self.mechanism != "AWS_MSK_IAM":
            raise ValueError("'region' needs the mechanism AWS_MSK_IAM")
        if self.mechanism == "AWS_MSK_IAM":
            if keys := _given(self, *_LOGIN_KEYS, "oauth"):
                raise ValueError(f"AWS_MSK_IAM uses the credentials of AWS, not '{keys[0]}'")
            if not re.fullmatch(r"[a-z]+(-[a-z]+)+-\d+", self.region or ""):
                raise ValueError("AWS_MSK_IAM needs a region, such as eu-west-1")
        elif self.mechanism == "OAUTHBEARER":
            if keys := _given(self, *_LOGIN_KEYS):
                raise ValueError(f"OAUTHBEARER takes its credentials from oauth, not '{keys[0]}'")
            if not self.oauth:
                raise ValueError("OAUTHBEARER needs oauth, with a token_url or a function")
        elif self.mechanism:
            if self.oauth:
                raise ValueError("'oauth' needs the mechanism OAUTHBEARER")
            if not self.username:
                raise ValueError(f"{self.mechanism} needs username")
            _one_source(self, "password", needed_by=self.mechanism)
        return self
