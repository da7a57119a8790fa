"""Anthropic's message batches."""

import re
from collections import Counter
from datetime import UTC, datetime

import msgspec
from aiohttp import web

from tests.harness.batches.server import BatchServer, Job

_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_COUNTS = ("processing", "succeeded", "errored", "canceled", "expired")


class _Item(msgspec.Struct, forbid_unknown_fields=True):
    custom_id: str
    params: msgspec.Raw


class _Asked(msgspec.Struct, forbid_unknown_fields=True):
    requests: list[_Item]


def _error(status, message):
    return {
        "type": "error",
        "error": {"type": _ERRORS.get(status, "api_error"), "message": message},
    }


def _time(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


class AnthropicBatches(BatchServer):
    """No job fails as a whole here: under a `failure`, each of its items does."""

    kind = "anthropic"
    most_calls, most_bytes = 100_000, 256_000_000

    def __init__(self, *args, **keys):
        super().__init__(*args, **keys)
        self.files = {}  # by job, the results that have not been deleted

    def error(self, status, message):
        return web.json_response(_error(status, message), status=status)

    def _routes(self):
        job = "/v1/messages/batches/{id}"
        return [
            web.post("/v1/messages", self._ordinary("messages")),
            web.post("/v1/messages/batches", self._create),
            web.get("/v1/messages/batches", self._list),
            web.get(job, self._with_job(self._retrieve)),
            web.delete(job, self._with_job(self._delete)),
            web.post(f"{job}/cancel", self._with_job(self._cancel)),
            web.get(f"{job}/results", self._with_job(self._results)),
        ]

    def _refuse_caller(self, request):
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and self.key not in (request.headers.get("x-api-key"), bearer):
            return self.error(401, "invalid x-api-key")
        is_versioned = "anthropic-version" in request.headers
        return None if is_versioned else self.error(400, "anthropic-version is required.")

    async def _create(self, request):
        if len(body := await request.read()) > self.most_bytes:
            return self.error(413, "The request is too large.")
        try:
            asked = msgspec.json.decode(body, type=_Asked).requests
        except ValueError as error:
            return self.error(400, str(error))
        items = {item.custom_id: bytes(item.params) for item in asked}
        if not 1 <= len(asked) <= self.most_calls:
            return self.error(400, "requests: too few or too many.")
        if len(items) < len(asked) or not all(re.fullmatch(r"[\w-]{1,64}", i, re.A) for i in items):
            return self.error(400, "Each custom_id must be unique, and of [a-zA-Z0-9_-]{1,64}.")
        return await self._created(request, Job(f"msgbatch_{len(self.jobs)}", "messages", items))

    async def _list(self, request):
        return self._page(request, "after_id", 1000)

    async def _results(self, request, job):
        if not job.is_over:
            return self.error(400, "The batch has not ended.")
        return await self._download(request, self.files[job.id])

    def _delete(self, request, job):
        if not job.is_over:
            return self.error(400, "The batch has not ended.")
        job.is_deleted = True
        del self.files[job.id]
        named = {"id": job.id, "message_batch_id": job.id}
        return web.json_response(named | {"type": "message_batch_deleted"})

    def _describe(self, job):
        about = {"id": job.id, "type": "message_batch", "results_url": None, "archived_at": None}
        about |= {"created_at": _time(job.created_at), "expires_at": _time(job.created_at + 86400)}
        about["processing_status"] = "canceling" if job.is_cancelled else "in_progress"
        about["request_counts"] = dict.fromkeys(_COUNTS, 0) | {"processing": len(job.items)}
        return about | job.about

    def _refuse_item(self, job, body):
        if job.failure:
            return self.error(500 if job.failure[0] == "api_error" else 400, job.failure[1])
        is_wrong = body.get("stream") or "speed" in body or not body.get("max_tokens")
        return self.error(400, "No stream or speed, and max_tokens over 0.") if is_wrong else None

    def _result(self, call_id, outcome):
        match outcome:
            case 200, message:
                result = {"type": "succeeded", "message": message}
            case status, body:
                result = {"type": "errored", "error": _error(status, body["error"]["message"])}
            case _:
                result = {"type": outcome.replace("cancelled", "canceled")}
        return result["type"], {"custom_id": call_id, "result": result}

    def _keep_results(self, job, lines):
        self.files[job.id] = b"".join(line for _, line in lines)
        job.about |= {
            "processing_status": "ended",
            "request_counts": dict.fromkeys(_COUNTS, 0) | Counter(name for name, _ in lines),
            "results_url": f"{self.url}/messages/batches/{job.id}/results",
        }
