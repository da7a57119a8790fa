"""Where a value of an answer stands in what the model was given."""

from typing import NamedTuple

import msgspec


class Citation(msgspec.Struct, frozen=True, kw_only=True):
    path: str  # a JSON Pointer into the value
    source: str  # `input`, `attachments/0` or `tools/0`
    field: str | msgspec.UnsetType = msgspec.UNSET  # a JSON Pointer, where the source has parts
    page: int | None  # of a PDF, from 1
    start: int  # in characters of that text, field or page
    end: int
    text: str | None  # None where a document may not or cannot hold it


class AttachedText(NamedTuple):
    number: int  # its place among the request's attachments, from 0
    pages: tuple[str, ...]
    has_pages: bool  # else it is plain text, in one piece
