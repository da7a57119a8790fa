"""Cuts a download of results into lines, and finds the call that each belongs to. No I/O."""

import re
from collections.abc import Iterator

import msgspec

from worker.providers.api import parse
from worker.providers.calls import MAX_REPLY_BYTES, Cause, ProviderError

TOO_LARGE = b'{"too_large":true}'  # stands for a line that is over the limit of a reply
_EDGE_BYTES = 4096
_CALL_ID = re.compile(rb'"custom_id"\s*:\s*"([\w-]{1,64})"')


class _Named(msgspec.Struct):
    custom_id: str


_named = msgspec.json.Decoder(_Named)


def cut_short() -> ProviderError:
    return ProviderError(Cause.SERVER_ERROR, "the job's results were cut short")


def _call_id(line: bytes) -> str | None:
    try:
        return _named.decode(line).custom_id
    except (ValueError, RecursionError):
        # The id comes before the reply or after it.
        found = _CALL_ID.search(line[:_EDGE_BYTES]) or _CALL_ID.search(line[-_EDGE_BYTES:])
        return found[1].decode() if found else None


class Lines:
    """A line that is too large or no JSON fails its own call, and spares the rest of the job."""

    def __init__(self) -> None:
        self.count = 0
        self._held = bytearray()
        self._is_too_large = False

    def feed(self, chunk: bytes) -> Iterator[tuple[str, bytes]]:
        *endings, rest = chunk.split(b"\n")
        for ending in endings:
            self._hold(ending)
            yield from self._take()
        self._hold(rest)

    def end(self) -> Iterator[tuple[str, bytes]]:
        """The last line needs no line break if it is whole."""
        if self._held.strip() and not self._is_too_large:
            try:
                parse(self._held)
            except (ValueError, RecursionError):
                raise cut_short() from None
        yield from self._take()

    def _hold(self, more: bytes) -> None:
        self._held += more
        if len(self._held) > MAX_REPLY_BYTES:
            self._is_too_large = True
            del self._held[_EDGE_BYTES:-_EDGE_BYTES]

    def _take(self) -> Iterator[tuple[str, bytes]]:
        line, is_too_large = bytes(self._held), self._is_too_large
        self._held, self._is_too_large = bytearray(), False
        if not line.strip():
            return
        if (call_id := _call_id(line)) is None:
            # To pass over it would have a proxy's page taken for a job with no results.
            raise ProviderError(Cause.SERVER_ERROR, "a line of the job's results names no call")
        self.count += 1
        yield call_id, TOO_LARGE if is_too_large else line
