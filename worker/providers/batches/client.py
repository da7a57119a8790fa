"""The requests of a batch API, with the key and the errors of the provider's ordinary calls."""

import contextlib
from collections.abc import AsyncGenerator, Sequence
from typing import TYPE_CHECKING, Protocol, TypeVar

import msgspec

from worker.providers.addresses import address_beside
from worker.providers.api import Api, parse
from worker.providers.batches.lines import Lines, cut_short
from worker.providers.calls import Call, Cause, Prefix, ProviderError, Reply
from worker.providers.causes import is_queue_full
from worker.providers.vendors import ApiName, Vendor

if TYPE_CHECKING:
    from worker.providers.http import Endpoint, Response

T = TypeVar("T")


class Host(Protocol):
    """A hosted provider, as its batch API needs it."""

    base_url: str
    vendor: Vendor

    def access(self) -> tuple["Endpoint", dict[str, str]]: ...
    def api_for(self, prefix: Prefix) -> Api: ...
    def check(self, call: Call) -> None: ...
    def reply_in(self, response: "Response", api: Api, call: Call) -> Reply: ...
    def error_in(self, response: "Response", output_tokens: int) -> ProviderError: ...


def _is_gone(response: "Response") -> bool:
    """A bare 404 may be a proxy's, and to believe it would have a job paid for twice."""
    with contextlib.suppress(ValueError, RecursionError):
        body = parse(response[2]) if response[0] == 404 else None
        return isinstance(body, dict) and bool(body.get("error"))
    return False


class Client:
    def __init__(self, host: Host, api: ApiName) -> None:
        self._host = host
        self._api = api

    def address(self, path: str, query: str = "") -> str:
        return address_beside(self._host.base_url, self._host.vendor, self._api, path, query)

    async def send(
        self, method: str, address: str, body: Sequence[bytes] = (), content_type: str | None = None
    ) -> "Response":
        endpoint, headers = self._host.access()
        if content_type:
            headers = headers | {"content-type": content_type}
        async with endpoint.stream(method, address, headers, body) as stream:
            return await stream.read()

    def error_in(self, response: "Response") -> ProviderError:
        """Of a whole job, and so never the fault of one call's input."""
        error = self._host.error_in(response, 0)
        is_full = is_queue_full(response[2].decode(errors="replace"))
        cause = Cause.RATE_LIMIT if is_full else error.cause
        return ProviderError(cause, error.detail, error.retry_after, lacks_capacity=is_full)

    def decode(self, response: "Response", kind: type[T]) -> T:
        status, _, received = response
        if 200 <= status < 300:
            with contextlib.suppress(ValueError, RecursionError):
                return msgspec.convert(parse(received), kind)
        raise self.error_in(response)

    async def get(self, address: str, kind: type[T]) -> T | None:
        """None for what the vendor no longer has."""
        response = await self.send("GET", address)
        return None if _is_gone(response) else self.decode(response, kind)

    async def download(self, address: str, count: int) -> AsyncGenerator[tuple[str, bytes], None]:
        """A file of results that should have `count` lines. It has none if it is gone."""
        endpoint, headers = self._host.access()
        async with endpoint.stream("GET", address, headers) as stream:
            if stream.status != 200:
                if _is_gone(response := await stream.read()):
                    return
                raise self.error_in(response)
            lines = Lines()
            async for chunk in stream.chunks:
                for line in lines.feed(chunk):
                    yield line
            for line in lines.end():
                yield line
            # Where HTTP marks the body's end it shows a cut, and fewer lines are all there is.
            is_marked = "content-length" in stream.headers or "transfer-encoding" in stream.headers
            if lines.count < count and not is_marked:
                raise cut_short()
