"""A relay in front of the test's Postgres that drops a connection at a chosen moment."""

import contextlib
import select
import socket
import threading

import psycopg
from psycopg.conninfo import make_conninfo


class Proxy:
    """`drop(when)` cuts the next write "before" the server sees it, or "after" it has committed."""

    def __init__(self, url):
        with psycopg.connect(url) as probe:
            self._host, self._port = probe.info.host, probe.info.port
        self._listener = socket.create_server(("127.0.0.1", 0))
        port = self._listener.getsockname()[1]
        self.url = make_conninfo(url, host="127.0.0.1", port=port, sslmode="disable", gssencmode="disable")
        self._when = None
        self._stay_down = self._down = False
        self.drops = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def drop(self, when, *, stay_down=False):
        self._when, self._stay_down = when, stay_down

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _server(self):
        if not self._host.startswith("/"):
            return socket.create_connection((self._host, self._port))
        server = socket.socket(socket.AF_UNIX)
        server.connect(f"{self._host}/.s.PGSQL.{self._port}")
        return server

    def _relay(self, client):
        with contextlib.suppress(OSError), client, self._server() as server:
            while not self._down:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                if source is client and self._when and b"workboard.call" in data:
                    when, self._when, self._down = self._when, None, self._stay_down
                    self.drops += 1
                    if when == "after":
                        server.sendall(data)
                        while not server.recv(1 << 16).endswith(b"Z\0\0\0\x05I"):  # ready for the next query
                            pass
                    return
                (server if source is client else client).sendall(self.translate(data))

    def translate(self, data):
        """Change what either side sends, in a subclass."""
        return data
