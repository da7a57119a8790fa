"""The network between workers and one node, which can be cut."""

import contextlib
import socket
import threading


def hang_up(*connections):
    for connection in connections:
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.close()


class Forwarder:
    def __init__(self, target):
        self.target = target  # a port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._is_whole = threading.Event()
        self._is_whole.set()
        self._open, self._forgotten = set(), set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Nothing passes, and neither side is told."""
        self._is_whole.clear()

    def mend(self):
        self._is_whole.set()

    def forget(self):
        """As a firewall that has lost its table: the open connections are silent for good."""
        self._forgotten |= self._open

    def hang_up(self):
        hang_up(*self._open)

    def close(self):
        self.mend()
        hang_up(self._listener, *self._open)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    broker = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    hang_up(client)
                    continue
                for end in (client, broker):  # before a pump runs, which may close both at once
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    self._open.add(end)
                for ends in ((client, broker), (broker, client)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(256 * 1024):
                self._is_whole.wait()
                if source not in self._forgotten:
                    target.sendall(data)
        self._is_whole.wait()
        hang_up(source, *[target] * (source not in self._forgotten))
        self._open.discard(source)
        self._forgotten.discard(source)
