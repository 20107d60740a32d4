"""A loopback HTTP server for any function from `Request` to `Reply`."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, TypeAlias

from sekisho.core.messages import Reply, Request

App: TypeAlias = Callable[[Request], Reply]

LOOPBACK = "127.0.0.1"


class HangUp(Exception):
    """Raised by an app to close the connection without a reply."""


@contextmanager
def serve(app: App) -> Iterator[str]:
    """Serve `app` until the block ends, and give its URL."""
    with _Server(app) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port: int = probe.getsockname()[1]
    return port


class _Server(ThreadingTCPServer):
    """Not `ThreadingHTTPServer`, which waits for a reverse DNS look-up each time it starts."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, app: App) -> None:
        super().__init__((LOOPBACK, 0), _Connection)
        self.app = app
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}"


class _Connection(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # buffered, so that the headers and the body leave together

    def handle(self) -> None:
        with suppress(ConnectionError, HangUp):
            super().handle()

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def handle_expect_100(self) -> bool:
        super().handle_expect_100()
        self.wfile.flush()
        return True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def answer(self) -> None:
        target = self.requestline.split()[1]  # `self.path` has lost any leading double slash
        headers = [(name, value.strip(" \t")) for name, value in self.headers.items()]
        request = Request(self.command, self.server.url + target, headers, self._body())
        request.peer = self.client_address[0]
        reply = self.server.app(request)
        bodiless = self.command == "HEAD" or reply.status in (204, 304)
        self.send_response_only(reply.status)
        for name, value in reply.headers:
            if name.lower() not in ("content-length", "transfer-encoding", "connection"):
                self.send_header(name, value)
        if reply.status not in (204, 304):
            stated = reply.header("Content-Length") if bodiless else ""
            self.send_header("Content-Length", stated or str(len(reply.body)))
        self.end_headers()
        if not bodiless:
            self.wfile.write(reply.body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        self.rfile.readline()
        return b"".join(chunks)
