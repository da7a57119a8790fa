"""What the two batch APIs share: an item's body and reply, and creating, cancelling and listing."""

import dataclasses
import json
import re
from abc import abstractmethod
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar
from urllib.parse import quote, urlencode

import msgspec

from worker.providers.api import Api, Json, parse
from worker.providers.batches.base import Batches, NotCreatedError, Status
from worker.providers.batches.client import Client, Host
from worker.providers.batches.lines import TOO_LARGE
from worker.providers.calls import Call, Cause, ProviderError, Reply, reply_too_large
from worker.providers.vendors import ApiName

if TYPE_CHECKING:
    from worker.providers.http import Response

CLOCK_SKEW = 600.0  # seconds between a worker's clock and the vendor's
_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
# They choose how soon an ordinary call is served.
_NOT_IN_BATCHES = frozenset({"service_tier", "speed"})
# A proxy may say these of a request that it has passed on.
_UNCERTAIN = (408, 409, 499)
# An item's error may come with no status, but with a code that has one of these words.
_STATUSES = {
    "rate_limit": 429,
    "overloaded": 529,
    "authentication": 401,
    "billing": 402,
    "permission": 403,
    "not_found": 404,
    "too_large": 413,
    "invalid": 400,
}


class Job(msgspec.Struct, kw_only=True):
    id: str

    @property
    def created(self) -> float:
        """In epoch seconds."""
        raise NotImplementedError


J = TypeVar("J", bound=Job)


class Page(msgspec.Struct, Generic[J]):
    data: list[J]
    has_more: bool = False


def gone() -> Status:
    error = ProviderError(Cause.SERVER_ERROR, "the vendor no longer has the job")
    return Status(True, error, is_gone=True)


def not_over() -> ProviderError:
    return ProviderError(Cause.SERVER_ERROR, "the job has no results yet")


def as_response(status: int, body: Any) -> "Response":
    return status, {}, bytearray(json.dumps(body).encode())


def status_of(code: Any) -> int:
    return next((status for word, status in _STATUSES.items() if word in str(code)), 500)


class HostedBatches(Batches):
    api: ClassVar[ApiName]  # whose address its own are derived from
    cursor: ClassVar[str]  # the parameter that asks for the page after a job

    def __init__(self, host: Host) -> None:
        self._host = host
        self._client = Client(host, self.api)

    def _api_for(self, call: Call) -> Api:
        prefix = call.prefix
        if not _NOT_IN_BATCHES.isdisjoint(prefix.params):
            if "in_batches" not in prefix.encoded:
                kept = {k: v for k, v in prefix.params.items() if k not in _NOT_IN_BATCHES}
                prefix.encoded["in_batches"] = dataclasses.replace(prefix, params=kept, encoded={})
            prefix = prefix.encoded["in_batches"]
        return self._host.api_for(prefix)

    def line(self, call_id: str, call: Call) -> bytes:
        if not _CALL_ID.fullmatch(call_id):
            raise ValueError(f"{call_id!r} cannot be the id of a call in a batch")
        self._host.check(call)
        api = self._api_for(call)
        line = self._item(call_id.encode(), api, api.body(call))
        if len(line) > self.most_bytes:
            detail = f"the call is over the {self.most_bytes // 10**6} MB that a batch job holds"
            raise ProviderError(Cause.BAD_REQUEST, detail, blames_input=True)
        return line

    @abstractmethod
    def _item(self, call_id: bytes, api: Api, body: bytes) -> bytes: ...

    def read(self, raw: bytes, call: Call) -> Reply:
        if raw == TOO_LARGE:
            raise reply_too_large()
        try:
            line = parse(raw)
            response = self._response_in(line) if isinstance(line, dict) else None
        except (ValueError, RecursionError):
            response = None
        if response is None:
            raise ProviderError(Cause.SERVER_ERROR, "the call's line in the results holds no reply")
        reply = self._host.reply_in(response, self._api_for(call), call)
        return msgspec.structs.replace(reply, price_factor=self._host.vendor.batch_price)

    @abstractmethod
    def _response_in(self, line: Json) -> "Response | None":
        """What an ordinary call would have been answered. Raises NotRunError."""

    def _job_address(self, job_id: str, ending: str = "") -> str:
        return self._client.address(f"/batches/{quote(job_id, safe='')}{ending}")

    async def create(self, prepared: bytes) -> str:
        response = None
        try:
            response = await self._client.send("POST", self._client.address("/batches"), [prepared])
            return self._client.decode(response, Job).id
        except ProviderError as error:
            is_refused = response and 400 <= response[0] < 500 and response[0] not in _UNCERTAIN
            if is_refused or error.cause is Cause.NO_CONNECTION:
                said = error.cause, error.detail, error.retry_after
                raise NotCreatedError(*said, lacks_capacity=error.lacks_capacity) from None
            raise

    async def cancel(self, job_id: str) -> None:
        response = await self._client.send("POST", self._job_address(job_id, "/cancel"))
        # Vendors refuse in various ways to cancel a job that is over.
        if response[0] >= 300 and not (await self.status(job_id)).is_over:
            raise self._client.error_in(response)

    async def _jobs_since(self, since: float, page: type[Page[J]]) -> AsyncGenerator[J, None]:
        """Newest first, as both APIs list them."""
        query, earliest = {"limit": "100"}, since - CLOCK_SKEW
        while True:
            response = await self._client.send(
                "GET", self._client.address("/batches", urlencode(query))
            )
            listed = self._client.decode(response, page)
            for job in listed.data:
                if job.created >= earliest:
                    yield job
            if not listed.has_more or (listed.data and listed.data[-1].created < earliest):
                return
            if not listed.data or listed.data[-1].id == query.get(self.cursor):
                raise ProviderError(Cause.SERVER_ERROR, "the list of jobs has no next page")
            query[self.cursor] = listed.data[-1].id
