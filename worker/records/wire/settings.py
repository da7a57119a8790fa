"""The `schema_registry` section of the configuration, and the names of the formats."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import field_validator, model_validator

from worker.formats.sections import RelativePath, Section, WebAddress

Format = Literal["json", "text", "connect_json", "avro", "protobuf", "json_schema"]
REGISTERED = frozenset({"avro", "protobuf", "json_schema"})


class RegistrySettings(Section):
    url: WebAddress
    """Where Confluent's API begins. For Apicurio it ends in /apis/ccompat/v6 or v7."""
    username: str | None = None
    password_env: str | None = None
    ca_file: RelativePath | None = None
    """The authorities to trust, as PEM. Default: the system's."""

    @field_validator("url")
    @classmethod
    def _is_only_an_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if "@" in parts.netloc:
            raise ValueError("must hold no credentials: use username and password_env")
        if parts.query or parts.fragment or "," in parts.netloc:
            raise ValueError("must be one address, with no query")
        return url

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if bool(self.username) != bool(self.password_env):
            raise ValueError("give both username and password_env, or neither")
        if ":" in (self.username or ""):
            raise ValueError("username must hold no ':'; the password goes in password_env")
        if self.ca_file and urlsplit(self.url).scheme != "https":
            raise ValueError("'ca_file' needs an https:// url")
        return self
