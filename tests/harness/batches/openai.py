"""OpenAI's files and batches."""

import time
from collections import Counter

import msgspec
from aiohttp import web

from tests.harness.batches.server import BatchServer, Job

_APIS = {"/v1/chat/completions": "chat", "/v1/responses": "responses"}


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    custom_id: str
    method: str
    url: str
    body: msgspec.Raw


class _Body(msgspec.Struct):
    model: str


class OpenAIBatches(BatchServer):
    kind = "openai"
    most_calls, most_bytes = 50_000, 200_000_000
    QUEUE_FULL = "token_limit_exceeded", "Enqueued token limit reached for m. Limit: 90,000."

    def __init__(self, *args, **keys):
        super().__init__(*args, **keys)
        self.files = {}  # by id, the content of those that have not been deleted
        self._made = 0

    def error(self, status, message, code=None):
        error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
        return web.json_response({"error": error}, status=status)

    def _routes(self):
        return [
            *(web.post(path, self._ordinary(api)) for path, api in _APIS.items()),
            web.post("/v1/embeddings", self._embeddings),
            web.post("/v1/files", self._upload),
            web.get("/v1/files/{id}/content", self._content),
            web.delete("/v1/files/{id}", self._delete),
            web.post("/v1/batches", self._create),
            web.get("/v1/batches", self._list),
            web.get("/v1/batches/{id}", self._with_job(self._retrieve)),
            web.post("/v1/batches/{id}/cancel", self._with_job(self._cancel)),
        ]

    def _refuse_caller(self, request):
        is_wrong = self.key and request.headers.get("authorization") != f"Bearer {self.key}"
        return self.error(401, "Incorrect API key provided.") if is_wrong else None

    def _keep_file(self, content):
        self._made += 1
        self.files[file_id := f"file-{self._made}"] = content
        return file_id

    async def _upload(self, request):
        form, name = {}, ""
        async for part in await request.multipart():
            form[part.name], name = bytearray(), part.filename or name
            while chunk := await part.read_chunk(2**18):
                form[part.name] += chunk
        if form.get("purpose") != b"batch" or not name.endswith(".jsonl") or not form.get("file"):
            return self.error(400, "Send a .jsonl file with the purpose batch.")
        if not 3600 <= int(form.get("expires_after[seconds]", 3600)) <= 30 * 86400:
            return self.error(400, "Invalid expires_after.")
        if (size := len(form["file"])) > self.most_bytes:
            return self.error(413, "The file is too large.")
        about = {"id": self._keep_file(form["file"]), "object": "file", "status": "processed"}
        about |= {"bytes": size, "created_at": int(time.time()), "filename": name}
        return web.json_response(about | {"purpose": "batch"})

    async def _content(self, request):
        if (content := self.files.get(request.match_info["id"])) is None:
            return self.error(404, "No such File object.")
        return await self._download(request, content)

    async def _delete(self, request):
        if self.files.pop(file_id := request.match_info["id"], None) is None:
            return self.error(404, "No such File object.")
        return web.json_response({"id": file_id, "object": "file", "deleted": True})

    async def _create(self, request):
        asked = await request.json()
        metadata = asked.get("metadata") or {}
        if asked.get("endpoint") not in _APIS or asked.get("completion_window") != "24h":
            return self.error(400, "Invalid endpoint or completion_window.")
        if len(metadata) > 16 or any(len(k) > 64 or len(v) > 512 for k, v in metadata.items()):
            return self.error(400, "Invalid metadata.")
        if asked.get("input_file_id") not in self.files:
            return self.error(400, "Invalid input_file_id.")
        job = Job(f"batch_{len(self.jobs)}", _APIS[asked["endpoint"]], {}, asked)
        job.failure = self._read_items(job, self.files[asked["input_file_id"]])
        return await self._created(request, job)

    def _read_items(self, job, content):
        """What is wrong with the file shows only in the job."""
        try:
            lines = [msgspec.json.decode(line, type=_Line) for line in content.splitlines()]
            models = {msgspec.json.decode(line.body, type=_Body).model for line in lines}
        except ValueError as error:
            return "invalid_json_line", str(error)
        job.items = {line.custom_id: bytes(line.body) for line in lines}
        if len(job.items) < len(lines):
            return "duplicate_custom_id", "The custom_id of each line must be unique."
        if len(lines) > self.most_calls:
            return "too_many_tasks", "The file has too many lines."
        if any((line.method, line.url) != ("POST", job.about["endpoint"]) for line in lines):
            return "url_mismatch", "The url of each line must be the batch's endpoint."
        return ("mismatched_model", "A batch has one model.") if len(models) > 1 else None

    async def _list(self, request):
        return self._page(request, "after", 100)

    def _describe(self, job):
        status = "cancelling" if job.is_cancelled else "in_progress"
        counts = {"total": len(job.items), "completed": 0, "failed": 0}
        about = {"id": job.id, "object": "batch", "created_at": int(job.created_at)}
        about |= {"output_file_id": None, "error_file_id": None, "errors": None, "metadata": None}
        return about | {"status": status, "request_counts": counts} | job.about

    def _refuse_item(self, job, body):
        if job.failure or body.get("stream") or body.get("service_tier") == "flex":
            return self.error(400, "A batch takes neither stream nor the flex tier.")
        return None

    def _result(self, call_id, outcome):
        line = {"id": f"batch_req_{call_id}", "custom_id": call_id, "response": None, "error": None}
        if isinstance(outcome, str):
            error = {"code": f"batch_{outcome}", "message": "This request was not executed."}
            return outcome, line | {"error": error}
        response = {"status_code": outcome[0], "request_id": "req_1", "body": outcome[1]}
        return "completed" if outcome[0] == 200 else "failed", line | {"response": response}

    def _keep_results(self, job, lines):
        if job.failure:
            error = dict(zip(("code", "message"), job.failure, strict=True))
            job.about |= {"status": "failed", "errors": {"object": "list", "data": [error]}}
            return
        tally = Counter(name for name, _ in lines)
        status = next((name for name in ("cancelled", "expired") if tally[name]), "completed")
        done = tally["completed"]
        counts = {"total": len(lines), "completed": done, "failed": len(lines) - done}
        job.about |= {"status": status, "request_counts": counts}
        for key, is_output in (("output_file_id", True), ("error_file_id", False)):
            if chosen := [line for name, line in lines if (name == "completed") == is_output]:
                job.about[key] = self._keep_file(b"".join(chosen))
