"""The batch API of `kind: openai`: the calls go up as a file, and come back in two."""

import contextlib
import secrets
import time
from collections.abc import AsyncGenerator, Sequence
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from worker.providers.api import Api, Json, counts
from worker.providers.batches.base import IsKnown, NotRunError, Search, Status
from worker.providers.batches.common import (
    HostedBatches,
    Job,
    Page,
    as_response,
    gone,
    not_over,
    status_of,
)
from worker.providers.calls import Call, Cause, ProviderError

if TYPE_CHECKING:
    from worker.providers.http import Response

_ENDPOINTS = {"chat": "/v1/chat/completions", "responses": "/v1/responses"}
_OVER = ("completed", "failed", "expired", "cancelled")
_TOKEN_KEY = "intent_worker_token"
# A file for which no job was created is known to nobody, and would be kept for 30 days.
_UPLOAD_FIELDS = {
    "purpose": "batch",
    "expires_after[anchor]": "created_at",
    "expires_after[seconds]": str(3 * 24 * 3600),
}


class _File(msgspec.Struct):
    id: str


class _Job(Job):
    status: str
    created_at: float
    input_file_id: str | None = None
    output_file_id: str | None = None
    error_file_id: str | None = None
    errors: Any = None
    metadata: dict[str, Any] | None = None
    request_counts: Any = None

    @property
    def created(self) -> float:
        return self.created_at


def _form(name: str, lines: Sequence[bytes]) -> tuple[list[bytes], str]:
    """A multipart body around the lines, which it does not copy, and its content type."""
    boundary = secrets.token_hex(16)
    part = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = "".join(f'{part}"{key}"\r\n\r\n{value}\r\n' for key, value in _UPLOAD_FIELDS.items())
    head += f'{part}"file"; filename="{name}"\r\nContent-Type: application/jsonl\r\n\r\n'
    pieces = [head.encode(), *lines, f"\r\n--{boundary}--\r\n".encode()]
    return pieces, f"multipart/form-data; boundary={boundary}"


class FileBatches(HostedBatches):
    api = "chat"
    cursor = "after"
    most_calls = 50_000
    most_bytes = 199_000_000  # of 200 MB, which may be meant of the whole upload

    def kind(self, call: Call) -> str:
        api = self._api_for(call)
        return f"{api.name} {api.address.model}"

    def _item(self, call_id: bytes, api: Api, body: bytes) -> bytes:
        url = _ENDPOINTS[api.name].encode()
        return b'{"custom_id":"%b","method":"POST","url":"%b","body":%b}\n' % (call_id, url, body)

    async def prepare(self, token: str, kind: str, lines: Sequence[bytes]) -> bytes:
        form = _form(f"intent-worker-{token}.jsonl", lines)
        response = await self._client.send("POST", self._client.address("/files"), *form)
        return msgspec.json.encode(
            {
                "input_file_id": self._client.decode(response, _File).id,
                "endpoint": _ENDPOINTS[kind.partition(" ")[0]],
                "completion_window": "24h",
                "metadata": {_TOKEN_KEY: token},
            }
        )

    async def find(
        self, token: str, since: float, until: float, count: int, is_known: IsKnown
    ) -> Search:
        is_due = time.time() >= until
        async with contextlib.aclosing(self._jobs_since(since, Page[_Job])) as jobs:
            async for job in jobs:
                if job.metadata and job.metadata.get(_TOKEN_KEY) == token:
                    return Search(job.id)
        return Search(is_absent=is_due)

    async def _job(self, job_id: str) -> _Job | None:
        return await self._client.get(self._job_address(job_id), _Job)

    async def status(self, job_id: str) -> Status:
        if (job := await self._job(job_id)) is None:
            return gone()
        return Status(job.status in _OVER, self._failure(job) if job.status == "failed" else None)

    def _failure(self, job: _Job) -> ProviderError:
        match job.errors:
            case {"data": [dict(first), *_]}:
                error = self._client.error_in(as_response(400, {"error": first}))
                said = error.detail.removeprefix("HTTP 400")
                return ProviderError(error.cause, f"the job failed{said}")
        return ProviderError(Cause.SERVER_ERROR, "the job failed, and the vendor gives no reason")

    def _file_address(self, file_id: str, ending: str = "") -> str:
        return self._client.address(f"/files/{quote(file_id, safe='')}{ending}")

    async def results(self, job_id: str) -> AsyncGenerator[tuple[str, bytes], None]:
        if (job := await self._job(job_id)) is None:
            return
        tally = counts(job.request_counts)
        is_unwritten = tally.get("completed") and not (job.output_file_id or job.error_file_id)
        if job.status not in _OVER or (job.status == "completed" and is_unwritten):
            raise not_over()
        for file_id, counted in ((job.output_file_id, "completed"), (job.error_file_id, "failed")):
            if file_id:
                address, count = self._file_address(file_id, "/content"), tally.get(counted, 0)
                async with contextlib.aclosing(self._client.download(address, count)) as lines:
                    async for line in lines:
                        yield line

    def _response_in(self, line: Json) -> "Response | None":
        match line:
            case {"error": {"code": "batch_expired" | "batch_cancelled" as code}}:
                raise NotRunError(code.removeprefix("batch_"))
            case {"response": {"status_code": int(status), "body": body}} if body:
                return as_response(status, body)
            case {"response": {"status_code": int(status)}} if status >= 400:
                return as_response(status, {"error": line.get("error") or {"message": ""}})
            case {"error": dict(error)}:
                return as_response(status_of(error.get("code")), {"error": error})
        return None

    async def forget(self, job_id: str) -> None:
        with contextlib.suppress(ProviderError):
            if (job := await self._job(job_id)) and job.status in _OVER:
                for file_id in (job.input_file_id, job.output_file_id, job.error_file_id):
                    if file_id:
                        await self._client.send("DELETE", self._file_address(file_id))
