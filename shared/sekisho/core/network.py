"""Sockets that reach only public addresses and never outlive the request's deadline."""

import ipaddress
import socket
import ssl
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import Any

import httpcore

# httpcore's timeouts are per read, so a peer that drips bytes would never meet them.
expires_at: ContextVar[float] = ContextVar("expires_at")

_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_LOOKUPS = ThreadPoolExecutor(32, "dns")  # getaddrinfo has no timeout of its own


class NotPublic(httpcore.ConnectError):
    pass


def is_allowed(address: str, *, allow_loopback: bool) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        if ip in _NAT64:
            ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF)
        elif ip.is_site_local:
            return False
        else:
            ip = ip.ipv4_mapped or ip.sixtofour or ip
    if ip.is_loopback:
        return allow_loopback
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def system_resolver(host: str, port: int) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


def guarded_pool(
    *,
    allow_loopback: bool,
    resolve: Callable[[str, int], list[str]] = system_resolver,
    sockets: httpcore.NetworkBackend | None = None,
) -> httpcore.ConnectionPool:
    return httpcore.ConnectionPool(
        ssl_context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),  # replaced by `_trusting`
        max_connections=256,
        # Below the 5 s at which Apache and Node close an idle connection under a new request.
        keepalive_expiry=4,
        network_backend=_Guard(allow_loopback, resolve, sockets or httpcore.SyncBackend()),
    )


class _Guard(httpcore.NetworkBackend):
    """Connects to the very address that it checked, so a second DNS answer cannot redirect it."""

    def __init__(
        self,
        allow_loopback: bool,
        resolve: Callable[[str, int], list[str]],
        sockets: httpcore.NetworkBackend,
    ) -> None:
        self._allow_loopback = allow_loopback
        self._resolve = resolve
        self._sockets = sockets

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        failure: Exception = NotPublic()
        addresses = self._allowed_addresses(host, port)
        for place, address in enumerate(addresses):
            share_s = _remaining_s(httpcore.ConnectTimeout) / min(len(addresses) - place, 2)
            try:
                return _Bounded(self._sockets.connect_tcp(address, port, share_s))
            except (httpcore.ConnectError, httpcore.ConnectTimeout) as error:
                failure = error
        raise failure

    def _allowed_addresses(self, host: str, port: int) -> list[str]:
        lookup = _LOOKUPS.submit(self._resolve, host, port)
        try:
            found = lookup.result(_remaining_s(httpcore.ConnectTimeout))
        except TimeoutError:
            raise httpcore.ConnectTimeout from None
        except (OSError, UnicodeError):
            raise httpcore.ConnectError("the name does not resolve") from None
        return [each for each in found if is_allowed(each, allow_loopback=self._allow_loopback)]


class _Bounded(httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream) -> None:
        self._stream = stream

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        # httpcore asks for 64 KB at a time, but takes more, and each read has a cost of its own.
        return self._stream.read(4 * max_bytes, _remaining_s(httpcore.ReadTimeout))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        # In slices, because the socket's timeout starts again with each partial send.
        for start in range(0, len(buffer), 16_384):
            self._stream.write(buffer[start : start + 16_384], _remaining_s(httpcore.WriteTimeout))

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        trusting = _trusting()
        remaining_s = _remaining_s(httpcore.ConnectTimeout)
        return _Bounded(self._stream.start_tls(trusting, server_hostname, remaining_s))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


@cache
def _trusting() -> ssl.SSLContext:
    """Reading the root certificates takes tens of milliseconds: do it once, and only for TLS."""
    return httpcore.default_ssl_context()


def _remaining_s(timeout: type[httpcore.TimeoutException]) -> float:
    if (remaining_s := expires_at.get() - time.monotonic()) <= 0:
        raise timeout
    return remaining_s
