"""A provider in a process of its own, cheap enough to leave the machine to what is measured."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import contextmanager

import uvloop

_LENGTH = re.compile(rb"content-length: *(\d+)", re.I)


def _response(answer):
    message = {"role": "assistant", "content": answer}
    body = json.dumps(
        {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
        }
    ).encode()
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % len(body) + body


class _Connection(asyncio.Protocol):
    def __init__(self, response, delay):
        self.response, self.delay, self.received = response, delay, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head, separator, body = self.received.partition(b"\r\n\r\n")
        if separator and len(body) >= int(_LENGTH.search(head)[1]):
            self.received = b""
            if self.delay:
                asyncio.get_running_loop().call_later(self.delay, self._answer)
            else:
                self._answer()

    def _answer(self):
        if not self.transport.is_closing():
            self.transport.write(self.response)


async def _serve(answer, delay):
    loop, response = asyncio.get_running_loop(), _response(answer)
    server = await loop.create_server(
        lambda: _Connection(response, delay), "127.0.0.1", 0, backlog=8192
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)  # ends with the process that started it


@contextmanager
def provider_process(answer, delay=0.0):
    """Yields its base URL. Every call gets `answer`, after `delay` seconds."""
    command = [sys.executable, "-m", __name__, answer, str(delay)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"


if __name__ == "__main__":
    import resource

    resource.setrlimit(
        resource.RLIMIT_NOFILE, (8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    )
    uvloop.run(_serve(sys.argv[1], float(sys.argv[2])))
