"""The internet as a dictionary of apps, behind the real `Outbound`. It opens no socket."""

import time
from contextlib import contextmanager

import httpcore

from sekisho.core.messages import Request
from sekisho.core.network import expires_at
from sekisho.sandbox.serving import HangUp


class FakeWeb:
    """An unknown host refuses the connection.

    An app may raise `HangUp` or an httpcore error. One that sleeps on the fake clock past the
    caller's timeout has acted on the request, but its reply is lost.
    """

    def __init__(self, clock):
        self.clock = clock
        self.hosts = {}
        self.requests = []

    @contextmanager
    def stream(self, method, url, *, headers, content, extensions):
        host = url.host.decode()
        if host not in self.hosts:
            raise httpcore.ConnectError("connection refused")
        pairs = [(name.decode(), value.decode("latin-1")) for name, value in headers]
        request = Request(method, bytes(url).decode(), pairs, content or b"")
        self.requests.append(request)
        timeout_at = self.clock.time() + expires_at.get() - time.monotonic()
        try:
            reply = self.hosts[host](request)
        except HangUp:
            raise httpcore.RemoteProtocolError from None
        if self.clock.time() > timeout_at:
            self.clock.rewind_to(timeout_at)
            raise httpcore.ReadTimeout
        raw = [(name.encode(), value.encode("latin-1")) for name, value in reply.headers]
        yield httpcore.Response(reply.status, headers=raw, content=reply.body)
