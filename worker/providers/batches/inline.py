"""The batch API of `kind: anthropic`: the calls are in the request that creates the job."""

import contextlib
import time
from collections.abc import AsyncGenerator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import httpx

from worker.providers.api import Api, Json, counts
from worker.providers.batches.base import IsKnown, NotRunError, Search, Status
from worker.providers.batches.common import (
    CLOCK_SKEW,
    HostedBatches,
    Job,
    Page,
    as_response,
    gone,
    not_over,
    status_of,
)
from worker.providers.calls import Call, ProviderError

if TYPE_CHECKING:
    from worker.providers.http import Response


class _Job(Job):
    processing_status: str
    created_at: datetime
    request_counts: Any
    archived_at: str | None = None  # since when its results are gone
    results_url: str | None = None

    @property
    def created(self) -> float:
        return self.created_at.timestamp()

    @property
    def is_over(self) -> bool:
        return self.processing_status == "ended"

    @property
    def count(self) -> int:
        return sum(counts(self.request_counts).values())


class InlineBatches(HostedBatches):
    api = "messages"
    cursor = "after_id"
    most_calls = 100_000
    most_bytes = 255_000_000  # of 256 MB, which counts what stands between the lines

    def kind(self, call: Call) -> str:
        return self.api

    def _item(self, call_id: bytes, api: Api, body: bytes) -> bytes:
        return b'{"custom_id":"%b","params":%b}' % (call_id, body)

    async def prepare(self, token: str, kind: str, lines: Sequence[bytes]) -> bytes:
        pieces = [piece for line in lines for piece in (b",", line)]
        return b"".join([b'{"requests":[', *pieces[1:], b"]}"])  # in one copy

    async def find(
        self, token: str, since: float, until: float, count: int, is_known: IsKnown
    ) -> Search:
        """A job has no mark of its own, and its calls' ids show only in its results."""
        is_absent = time.time() >= until
        async with contextlib.aclosing(self._jobs_since(since, Page[_Job])) as jobs:
            async for job in jobs:
                is_like = job.count == count and job.created <= until + CLOCK_SKEW
                if not is_like or job.archived_at or await is_known(job.id):
                    continue
                if not job.is_over:
                    is_absent = False
                    continue
                async with contextlib.aclosing(self._lines(job)) as lines:
                    first = await anext(lines, None)
                if first and first[0].startswith(token):
                    return Search(job.id)
        return Search(is_absent=is_absent)

    async def _job(self, job_id: str) -> _Job | None:
        job = await self._client.get(self._job_address(job_id), _Job)
        return None if job and job.archived_at else job

    async def status(self, job_id: str) -> Status:
        job = await self._job(job_id)
        return Status(job.is_over) if job else gone()

    async def results(self, job_id: str) -> AsyncGenerator[tuple[str, bytes], None]:
        if (job := await self._job(job_id)) is None:
            return
        if not job.is_over:
            raise not_over()
        async with contextlib.aclosing(self._lines(job)) as lines:
            async for line in lines:
                yield line

    def _lines(self, job: _Job) -> AsyncGenerator[tuple[str, bytes], None]:
        return self._client.download(self._results_address(job), job.count)

    def _results_address(self, job: _Job) -> str:
        """The key goes along, so the host is always that of `base_url`, even behind a gateway."""
        usual = self._job_address(job.id, "/results")
        with contextlib.suppress(httpx.InvalidURL):
            ours, named = httpx.URL(usual), httpx.URL(job.results_url or usual)
            if (named.scheme, named.netloc) == (ours.scheme, ours.netloc):
                path, _, query = named.raw_path.partition(b"?")
                queries = b"&".join(dict.fromkeys(filter(None, (query, ours.query))))
                return str(ours.copy_with(raw_path=(path + b"?" + queries).removesuffix(b"?")))
        return usual

    def _response_in(self, line: Json) -> "Response | None":
        match line.get("result"):
            case {"type": "succeeded", "message": message}:
                return as_response(200, message)
            case {"type": "expired" | "canceled" as ending}:
                raise NotRunError(ending)
            case {"type": "errored", "error": {"error": dict(error)} | dict(error)}:
                return as_response(status_of(error.get("type")), {"error": error})
        return None

    async def forget(self, job_id: str) -> None:
        with contextlib.suppress(ProviderError):
            await self._client.send("DELETE", self._job_address(job_id))
