"""Reads a request's attachments before its run, and waits out storage that is away."""

import asyncio
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from msgspec import Struct, field

from worker.concurrency.allowance import DEFAULT_BYTES, Share
from worker.documents.document import Document, Needs, is_read, read_fetched, read_inline
from worker.documents.errors import AwayError, DocumentError
from worker.documents.pdf import MOST_CHARACTERS, PdfParser
from worker.documents.storage import Storage, StoredFile
from worker.providers.calls import Attachment
from worker.runtime.attached import unusable
from worker.runtime.retries import TIMER_SLACK, Patience
from worker.runtime.waits import Waits

MOST_POINTERS = 100
_LOOK_EVERY = 0.25


@contextmanager
def _blaming(number: int) -> Iterator[None]:
    try:
        yield
    except DocumentError as error:
        raise unusable(number, error) from None


class Fetcher(Struct):
    storage: Storage = field(default_factory=lambda: Storage({}))
    parser: PdfParser = field(default_factory=PdfParser)

    def locate(self, attachments: Sequence[Attachment]) -> dict[int, StoredFile]:
        """Those that the worker is to read, by their places. Raises Stop. No I/O."""
        found = {}
        for number, attachment in enumerate(attachments):
            if attachment.url and not attachment.url.startswith(("https://", "http://")):
                with _blaming(number):
                    found[number] = self.storage.find(attachment.url)
                    if len(found) > MOST_POINTERS:
                        cause = f"is beyond the limit of {MOST_POINTERS} files from storage"
                        raise DocumentError("too_large", cause)
        return found

    async def read(
        self, attachments: Sequence[Attachment], needs: Needs, waits: Waits, share: Share
    ) -> tuple[Document, ...]:
        """`share` is left holding their size. Raises Stop, Superseded and GivenUp."""
        stored, is_patient = self.locate(attachments), waits.patience is Patience.OUTAGES
        if not (stored or any(is_read(one, needs) for one in attachments)):
            return tuple(map(Document.unread, attachments))
        unpacked = 0
        while True:
            try:
                sizes = await waits.queue_for(partial(_sizes, stored, is_patient))
                await _make_room(share, max(sum(sizes.values()), unpacked), waits)
                documents = await waits.queue_for(
                    partial(self._read_all, attachments, stored, sizes, needs)
                )
            except AwayError as away:
                share.release()
                cause, seconds = str(away), away.seconds
            else:  # what came inline has been counted with its record
                unpacked = sum(
                    d.size if n in stored else d.characters for n, d in enumerate(documents)
                )
                if share.may_become(unpacked):
                    share.resize(unpacked)
                    return documents
                del documents  # a small PDF can hold a long text
                continue
            await waits.wait_out(cause, seconds, is_brief=False)

    async def read_now(
        self, attachments: Sequence[Attachment], needs: Needs
    ) -> tuple[Document, ...]:
        """For a command that runs nothing. Raises Stop and AwayError."""
        stored = self.locate(attachments)
        return await self._read_all(attachments, stored, await _sizes(stored, False), needs)

    async def _read_all(
        self,
        attachments: Sequence[Attachment],
        stored: dict[int, StoredFile],
        sizes: dict[int, int],
        needs: Needs,
    ) -> tuple[Document, ...]:
        documents: list[Document] = []
        for number, attachment in enumerate(attachments):
            with _blaming(number):
                if file := stored.get(number):
                    content = await file.read(sizes[number])
                    reading = read_fetched(attachment.media_type, content, needs, self.parser)
                else:
                    reading = read_inline(attachment, needs, self.parser)
                documents.append(await reading)
                if sum(one.characters for one in documents) > MOST_CHARACTERS:
                    cause = f"brings the request's text to more than {MOST_CHARACTERS:,} characters"
                    raise DocumentError("too_large", cause)
        return tuple(documents)


async def _sizes(stored: dict[int, StoredFile], takes_turns: bool) -> dict[int, int]:
    sizes: dict[int, int] = {}
    most = max([DEFAULT_BYTES, *(file.entry.max_bytes for file in stored.values())])
    is_first = not any(file.failures for file in stored.values())
    with ExitStack() as turns:
        for entry in {file.entry for file in stored.values() if takes_turns}:
            turns.enter_context(entry.turn(is_first))
        for number, file in stored.items():
            with _blaming(number):
                sizes[number] = await file.size()
                if sum(sizes.values()) > most:
                    cause = f"brings the request's files to more than {most:,} bytes"
                    raise DocumentError("too_large", cause)
    return sizes


async def _make_room(share: Share, size: int, waits: Waits) -> None:
    """It keeps its slot, and so its turn, unless a run that has the room may need that slot."""
    share.ask(size)
    budget, is_patient = waits.budget, waits.patience is not Patience.NOTHING
    while not share.is_given:
        if budget.time_left(now := time.monotonic()) <= 0:
            raise budget.out_of_time()
        given = share.given = asyncio.get_running_loop().create_future()
        if share.slot and share.allowance.is_held_without_slot:
            await waits.pause("files", math.inf if is_patient else budget.time_left(now), given)
        else:
            seconds = min(_LOOK_EVERY, budget.expires_at - now + TIMER_SLACK)
            await waits.wait(waits.gateway.pause(seconds, over=given))
