"""A proxy on loopback that counts calls and tokens, the same way for every system.

At temperature 0 a request is computed once and its reply kept, so a run can be resumed. A kept
reply counts like a fresh one.
"""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Meter:
    def __init__(self, upstream, replies):
        self._upstream, self._replies = upstream, replies
        self._calls = []
        replies.mkdir(parents=True, exist_ok=True)

    def take(self):
        """The calls since the last time. A server's error must not be scored as a failed row."""
        calls, self._calls = self._calls, []
        if not all("usage" in call["reply"] for call in calls):
            raise RuntimeError(f"The model did not answer: {[call['reply'] for call in calls]}")
        return calls

    def _answer(self, body):
        call = {"request": json.loads(body), "reply": {}}
        # Always asked for, since they change no answer: one reply then serves with and without.
        body = json.dumps({"logprobs": True} | call["request"]).encode()
        kept = self._replies / hashlib.sha256(body).hexdigest()
        self._calls.append(call)
        if kept.exists():
            status, content = 200, kept.read_bytes()
        else:
            url = f"{self._upstream}/v1/chat/completions"
            response = httpx.post(url, content=body, timeout=300, trust_env=False)
            status, content = response.status_code, response.content
            if response.is_success:
                kept.with_suffix(".part").write_bytes(content)
                kept.with_suffix(".part").replace(kept)
        call["reply"] = json.loads(content)
        return status, content

    def __enter__(self):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status, content = answer(self.rfile.read(int(self.headers["content-length"])))
                self.send_response(status)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
