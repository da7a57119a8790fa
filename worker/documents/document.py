"""An attachment's bytes as what a run needs of them."""

import asyncio
import base64
import hashlib
from typing import NamedTuple

from msgspec import Struct

from worker.documents.errors import DocumentError
from worker.documents.pdf import MOST_CHARACTERS, TOO_MUCH_TEXT, PdfParser
from worker.providers.calls import Attachment

PDF, TEXT = "application/pdf", "text/plain"
_FITS_A_RECORD = 1024 * 1024
_PIECE = 3 * 256 * 1024  # encoding holds the interpreter's lock, so it goes piece by piece


class Needs(NamedTuple):
    """Of PDFs."""

    text: bool
    file: bool


class Document(Struct, frozen=True):
    media_type: str
    identity: Attachment  # the same for the same content, wherever that lay
    file: Attachment | None = None  # as a provider gets it
    pages: tuple[str, ...] | None = None  # None where its text was not read. Plain text is one
    pictured: tuple[int, ...] = ()  # as in `Parsed`

    @classmethod
    def unread(cls, attachment: Attachment) -> "Document":
        return cls(attachment.media_type, attachment, attachment)

    @property
    def characters(self) -> int:
        return sum(map(len, self.pages or ()))

    @property
    def size(self) -> int:
        return self.characters + len((self.file or self.identity).data or "")


def is_read(inline: Attachment, needs: Needs) -> bool:
    has_text = inline.media_type == TEXT or (inline.media_type == PDF and needs.text)
    return has_text and bool(inline.data)


async def read_inline(attachment: Attachment, needs: Needs, parser: PdfParser) -> Document:
    """Raises DocumentError and AwayError."""
    if not is_read(attachment, needs):
        return Document.unread(attachment)
    media_type = attachment.media_type
    text = await _text(media_type, base64.b64decode(attachment.data or ""), needs, parser)
    return Document(media_type, attachment, attachment, *text)


async def read_fetched(
    media_type: str, content: bytes, needs: Needs, parser: PdfParser
) -> Document:
    """Raises DocumentError and AwayError."""
    if not content:
        raise DocumentError("damaged", "is an empty file")
    text = await _text(media_type, content, needs, parser)
    is_sent = needs.file if media_type == PDF else media_type != TEXT
    return Document(
        media_type, *await asyncio.to_thread(_forms, media_type, content, is_sent), *text
    )


def _forms(media_type: str, content: bytes, is_sent: bool) -> tuple[Attachment, Attachment | None]:
    """One that could have come in a record is known as if it had, so memory finds either."""
    is_small, file = len(content) <= _FITS_A_RECORD, None
    if is_sent or is_small:
        pieces = (content[at : at + _PIECE] for at in range(0, len(content), _PIECE))
        file = Attachment(media_type, "".join(base64.b64encode(one).decode() for one in pieces))
    if file and is_small:
        return file, file
    return Attachment(media_type, url=f"sha256:{hashlib.sha256(content).hexdigest()}"), file


async def _text(
    media_type: str, content: bytes, needs: Needs, parser: PdfParser
) -> tuple[tuple[str, ...] | None, tuple[int, ...]]:
    if media_type == PDF:
        parsed = await parser.parse(content, needs.text)
        return parsed.pages if needs.text else None, parsed.pictured
    if media_type != TEXT:
        return None, ()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise DocumentError("damaged", "is not UTF-8 text; save it as UTF-8")
    if len(text) > MOST_CHARACTERS:
        raise DocumentError("too_large", TOO_MUCH_TEXT)
    return (text,), ()
