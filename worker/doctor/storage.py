"""Each entry of `storage`, and the parser of PDFs."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import closing, suppress

from worker.app.notes import lacks
from worker.catalog.intent import Intent
from worker.doctor.findings import Finding
from worker.documents.backends import BackendError
from worker.documents.errors import AwayError, DocumentError
from worker.documents.pdf import PdfParser
from worker.documents.settings import StorageSettings
from worker.documents.storage import Entry
from worker.errors import ConfigError
from worker.runtime.attached import needs_of


async def try_documents(
    storage: Mapping[str, StorageSettings], intents: Iterable[Intent]
) -> AsyncIterator[Finding]:
    for name, settings in storage.items():
        yield await _try_entry(name, settings)
    parses = bool(storage)
    for intent in intents:
        if cause := lacks(intent):
            subject = f"intent {intent.name}@{intent.version}"
            yield Finding("warn", subject, f"It {cause}.", "Until then its requests wait.")
        else:
            parses |= needs_of(intent).text
    if parses:
        yield await _try_parser()


async def _try_entry(name: str, settings: StorageSettings) -> Finding:
    """It reads no file's content."""
    subject, doing = f"storage {name}", "listed"
    try:
        entry = Entry(name, settings)
        if not (names := await entry.look()):
            return Finding("ok", subject, "It can be listed, and shows no file to try.")
        doing = "read"
        with suppress(FileNotFoundError, DocumentError):  # it has gone since
            await entry.backend.size(names)
    except ConfigError as error:
        return Finding("fail", subject, str(error), f"See storage.{name}.")
    except BackendError as error:
        cure = f"Check the url, endpoint and region of storage.{name}."
        if error.status in (401, 403):
            cure = "Check the credentials, and allow them to list the folder and read its files."
        message = f"{settings.url} cannot be {doing}: {error}."
        return Finding("fail", subject, message, f"{cure} Until then requests for it wait.")
    return Finding("ok", subject, "It can be listed, and a file in it opened.")


async def _try_parser() -> Finding:
    with closing(PdfParser()) as parser:
        try:
            with suppress(DocumentError):  # the right answer to what is no PDF
                await parser.parse(b"%PDF", wants_text=False)
        except AwayError as error:
            return Finding("fail", "PDF parser", str(error), "Until then requests with a PDF wait.")
    return Finding("ok", "PDF parser", "It starts, and answers.")
