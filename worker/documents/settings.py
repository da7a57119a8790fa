"""An entry of the configuration's `storage`."""

from typing import Self

from pydantic import PositiveInt, field_validator, model_validator

from worker.documents.pointers import Pointer, read_pointer
from worker.formats.sections import Section, WebAddress


class StorageSettings(Section):
    url: str
    """The folder that requests may point into: s3://, gs://, az:// or file://."""
    max_bytes: PositiveInt = 32 * 1024 * 1024
    """Of one file."""
    endpoint: WebAddress | None = None
    """A server other than the cloud's own. Default: from the environment."""
    region: str | None = None
    """For s3://. Default: from the environment, else us-east-1."""

    @field_validator("url")
    @classmethod
    def _is_folder(cls, url: str) -> str:
        if "*" in url:
            raise ValueError("names a folder, with all that lies below it; leave the * out")
        read_pointer(url, is_folder=True)
        return url

    @model_validator(mode="after")
    def _keys_fit_scheme(self) -> Self:
        if self.endpoint and self.folder.scheme == "file":
            raise ValueError("a file:// url has no endpoint")
        if self.region and self.folder.scheme != "s3":
            raise ValueError("only an s3:// url has a region")
        return self

    @property
    def folder(self) -> Pointer:
        return read_pointer(self.url, is_folder=True)
