"""A request's attachments as one intent takes them: what its model gets, and what is searched."""

from collections.abc import Sequence

from msgspec import Struct

from worker.catalog.intent import Intent
from worker.checks.citations import AttachedText
from worker.checks.issues import Issue
from worker.documents.document import PDF, TEXT, Document, Needs
from worker.documents.errors import DocumentError
from worker.providers.calls import Attachment
from worker.runtime.result import Stop

_MOST_PAGES_NAMED = 20


class Attached(Struct, frozen=True):
    documents: tuple[Document, ...] = ()
    files: tuple[Attachment, ...] = ()  # the model gets these as they are
    shown: tuple[AttachedText, ...] = ()  # and these in the user's turn
    searched: tuple[AttachedText, ...] = ()
    has_unsearched: bool = False  # the model sees something that `grounded` cannot
    warnings: tuple[Issue, ...] = ()

    @property
    def identities(self) -> tuple[Attachment, ...]:
        return tuple(document.identity for document in self.documents)

    @property
    def characters(self) -> int:
        return sum(document.characters for document in self.documents)


NOTHING = Attached()


def unusable(number: int, error: DocumentError) -> Stop:
    summary = f"attachments[{number}] {error}."
    issue = Issue(source="request", code=f"attachment_{error.fault}", message=summary)
    return Stop("too_large" if error.fault == "too_large" else "invalid_request", summary, issue)


def needs_of(intent: Intent) -> Needs:
    """Its own, and those of the steps that get the attachments."""
    pairs = zip(intent.steps.all, intent.live, strict=True)
    below = [
        needs_of(one) for step, versions in pairs if step.takes_attachments for one in versions
    ]
    reads = intent.pdf == "text" or intent.cites or intent.steps.read_attachments
    sends = intent.pdf == "attach" and not intent.steps
    return Needs(reads or any(one.text for one in below), sends or any(one.file for one in below))


def attach(documents: tuple[Document, ...], intent: Intent) -> Attached:
    """They have been read as `needs_of` says. Raises Stop."""
    if intent.steps and not (intent.steps.use_attachments or intent.cites):
        cause = f"would be left unread: no step of {intent.name} gets attachments"
        raise unusable(0, DocumentError("not_allowed", cause))
    files, shown, searched, warnings, has_unsearched = [], [], [], list[Issue](), False
    for number, document in enumerate(documents):
        is_pdf, pages = document.media_type == PDF, document.pages or ()
        text = AttachedText(number, pages, is_pdf)
        if document.media_type == TEXT or (is_pdf and intent.pdf == "text"):
            _refuse_without_text(number, document)
            shown.append(text)
            searched.append(text)
            warnings += _unseen_pages(number, document.pictured)
            continue
        if intent.steps.read_attachments:
            warnings += _unseen_pages(number, document.pictured)
        files += [document.file] if document.file else []
        if is_searched := intent.cites and any(pages):
            searched.append(text)
        has_unsearched |= not is_searched or bool(document.pictured)
    return Attached(documents, (*files,), (*shown,), (*searched,), has_unsearched, (*warnings,))


def _refuse_without_text(number: int, document: Document) -> None:
    if document.pages is None:
        cause = "is needed as text, and the worker reads only `data`, or a url in a `storage`"
        raise unusable(number, DocumentError("not_allowed", cause))
    if all(page.isspace() or not page for page in document.pages):
        cure = ", as in a scan. Use `pdf: attach`, or run OCR on it first"
        cause = f"has no text{cure * (document.media_type == PDF)}"
        raise unusable(number, DocumentError("without_text", cause))


def _unseen_pages(number: int, pages: Sequence[int]) -> tuple[Issue, ...]:
    if not pages:
        return ()
    named = ", ".join(map(str, pages[:_MOST_PAGES_NAMED])) + ", …" * (
        len(pages) > _MOST_PAGES_NAMED
    )
    message = (
        f"attachments[{number}] has no text on page{'s' * (len(pages) > 1)} {named}, as in a scan. "
        "The model did not see what is there."
    )
    return (Issue(source="request", code="page_without_text", severity="warn", message=message),)
