"""One vendor's server on loopback, in a thread, so that another process can call it too."""

import json
import re
import threading
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.harness.vendors import replies, sdk
from tests.harness.vendors.refusals import format_of, refusals

KEY = "stand-in-key-0123456789"
_VERTEX = "/v1/projects/p/locations/global"
_EITHER = "/(chat/completions|responses)"
# By vendor and kind: the path of `base_url`, a model, and the paths that are served.
PLACES = {
    ("openai", "openai"): ("/v1", "gpt-6-luna", f"/v1{_EITHER}"),
    ("azure", "openai"): (
        "/openai/v1",
        "gpt-6-luna",
        rf"/openai/v1{_EITHER}|/openai/responses\?api-version=202[5-9].*"
        r"|/openai/deployments/[^/]+/chat/completions\?api-version=.+",
    ),
    ("anthropic", "anthropic"): ("", "claude-x", "/v1/messages"),
    ("bedrock", "anthropic"): (
        "/anthropic",
        "us.anthropic.claude-x-v1:0",
        "/anthropic/v1/messages|/model/(?P<model>[^/]+)/invoke",
    ),
    ("bedrock", "openai"): ("/openai/v1", "openai.gpt-oss-120b", f"/openai/v1{_EITHER}"),
    ("vertex", "anthropic"): (
        _VERTEX,
        "claude-x@1",
        _VERTEX + "/publishers/anthropic/models/(?P<model>[^/]+):rawPredict",
    ),
    ("vertex", "openai"): (_VERTEX, "google/m", f"{_VERTEX}/endpoints/openapi/chat/completions"),
    ("gemini", "openai"): ("/v1beta/openai", "m", "/v1beta/openai/chat/completions"),
    ("openrouter", "openai"): ("/api/v1", "maker/m", f"/api/v1{_EITHER}"),
    ("groq", "openai"): ("/openai/v1", "m", f"/openai/v1{_EITHER}"),
    ("deepseek", "openai"): ("", "m", "(/v1)?/chat/completions"),
    ("mistral", "openai"): ("/v1", "m", "/v1/chat/completions"),
    **{
        (name, "openai"): ("/v1", "m", f"/v1{_EITHER}")
        for name in ("vllm", "llamacpp", "ollama", "compatible")
    },
}
_BODY_VERSIONS = {"bedrock": "bedrock-2023-05-31", "vertex": "vertex-2023-10-16"}
_ONE_GRAMMAR = ("vllm", "llamacpp", "ollama", "compatible")


@dataclass
class Seen:
    api: str
    path: str
    headers: dict
    body: dict


class StandIn:
    """Each call that is not refused takes the next step, and the last one repeats.

    A step is text, a value to send as JSON, a `Use`, a `(status, body)` to send as it is, or a
    function from the `Seen` to a step. The key that it takes is `KEY`.
    """

    def __init__(self, vendor, *steps, kind=None):
        self.vendor = vendor
        self.kind = kind or next(kind for name, kind in PLACES if name == vendor)
        self.steps = list(steps) or ["Hello."]
        self.calls, self.refused = [], []
        self._base, self.model, self._paths = PLACES[vendor, self.kind]
        self._given = {}
        self._lock = threading.Lock()

    def settings(self, key_env="STAND_IN_KEY"):
        """Its entry under `providers`."""
        where = {"base_url": self.origin + self._base, "api_key_env": key_env}
        return {"vendor": self.vendor, "kind": self.kind, "model": self.model} | where

    def _has_key(self, seen, model_in_path):
        if seen.api == "messages" and not model_in_path:
            return seen.headers.get("x-api-key") == KEY and "anthropic-version" in seen.headers
        if self.vendor == "azure" and seen.headers.get("api-key") == KEY:
            return True
        return seen.headers.get("authorization") == f"Bearer {KEY}"

    def _refuse(self, seen, status, message):
        self.refused.append(message)
        return status, replies.error(self.vendor, seen.api, status, message)

    def _answer(self, path, headers, body):
        api = "responses" if "/responses" in path else "chat"
        seen = Seen("messages" if self.kind == "anthropic" else api, path, headers, body)
        self.calls.append(seen)
        if not (found := re.fullmatch(self._paths, path)):
            return self._refuse(seen, 404, f"There is nothing at {path}.")
        model = found.groupdict().get("model")
        if not self._has_key(seen, model):
            return self._refuse(seen, 401, "Incorrect API key provided.")
        if model:
            body = dict(body)
            if "model" in body or body.pop("anthropic_version", 0) != _BODY_VERSIONS[self.vendor]:
                return self._refuse(seen, 400, "The body needs anthropic_version, and no model.")
            body["model"] = unquote(model)
        if reason := next(refusals(self.vendor, seen.api, body, self._given), None):
            return self._refuse(seen, 400, reason)
        return self._play(seen, self.steps.pop(0) if len(self.steps) > 1 else self.steps[0])

    def _play(self, seen, step):
        step = step(seen) if callable(step) else step
        if isinstance(step, tuple):
            return step
        if isinstance(step, replies.Use):
            tool = seen.body["tools"][0]
            step = replace(step, name=step.name or tool.get("function", tool)["name"])
            if format_of(seen.body) and self.vendor in _ONE_GRAMMAR:
                step = "{}"  # the grammar leaves the model no way to call a tool
        elif not isinstance(step, str):
            step = json.dumps(step)
        call_id = f"call{len(self.calls):05}"
        body, turn = getattr(replies, seen.api)(self.vendor, step, call_id)
        sdk.check_reply(seen.api, body)
        if isinstance(step, replies.Use):
            self._given[call_id] = turn
        return 200, body

    def __enter__(self):
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                headers = {name.lower(): value for name, value in self.headers.items()}
                with stand_in._lock:
                    status, answer = stand_in._answer(self.path, headers, body)
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
