"""A loopback proxy in front of a test's own Kafka node, which alters chosen messages."""

import contextlib
import socket
import struct
import threading
from collections import Counter

from aiokafka.protocol.api import Response

from tests.cluster.forwarder import hang_up
from tests.cluster.node import KafkaNode, free_port
from worker.kafka.client import protocol  # noqa: F401 (it adds kinds of response)

PRODUCE, FETCH, METADATA, OFFSET_FETCH, JOIN_GROUP, END_TXN = 0, 1, 3, 9, 11, 26


def decoded(api, version, body):
    """As aiokafka's object, which `encoded` turns into a body again."""
    kind = next(
        k for k in Response.__subclasses__() if (api, version) == (k.API_KEY, k.API_VERSION)
    )
    return kind.decode(body[kind.SCHEMA.has_tagged_fields :])  # past the header's own tags


def encoded(response):
    return bytes(response.SCHEMA.has_tagged_fields) + response.encode()


def _frames(connection):
    with connection.makefile("rb") as stream:
        while len(size := stream.read(4)) == 4:
            yield stream.read(int.from_bytes(size))


class Proxy:
    """`requests[api](frame)` and `responses[api](version, body)` give the bytes to pass on. A
    response rule may block, to delay, or give None, to cut the connection instead."""

    def __init__(self):
        self.requests, self.responses = {}, {}
        self.answered = Counter()  # by the broker, for each API
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._upstream = "127.0.0.1", free_port()
        self._connections = []

    def node(self, folder, properties=None):
        """Clients that begin at the proxy stay on it; those at the node's address never meet it."""
        port = free_port()
        advertised = f"PLAINTEXT://127.0.0.1:{port},PROXIED://{self.address}"
        listeners = {"PROXIED": ("PLAINTEXT", "{}:{}".format(*self._upstream))}
        return KafkaNode(
            folder, port, listeners, {"advertised.listeners": advertised, **(properties or {})}
        )

    def reset(self):
        self.requests.clear()
        self.responses.clear()
        self.answered.clear()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    broker = socket.create_connection(self._upstream)
                except OSError:
                    hang_up(client)
                    continue
                asked = {}
                for end in (client, broker):  # before a pump runs, which may close both at once
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._connections.append(end)
                for carry, *ends in ((self._ask, client, broker), (self._answer, broker, client)):
                    arguments = carry, asked, *ends
                    threading.Thread(target=self._pump, args=arguments, daemon=True).start()

    def _pump(self, carry, asked, source, target):
        with contextlib.suppress(OSError):
            for frame in _frames(source):
                if (passed := carry(frame, asked)) is None:
                    break
                target.sendall(len(passed).to_bytes(4) + passed)
        hang_up(source, target)

    def _ask(self, frame, asked):
        api, version, correlation = struct.unpack_from(">hh4s", frame)
        asked[correlation] = api, version
        return self.requests.get(api, bytes)(frame)

    def _answer(self, frame, asked):
        correlation, body = frame[:4], frame[4:]
        api, version = asked.pop(correlation)
        rule = self.responses.get(api)
        self.answered[api] += 1
        body = rule(version, body) if rule else body
        return None if body is None else correlation + body

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        hang_up(self._listener, *self._connections)
