"""Nothing here opens a socket: the resolver and the network are fakes."""

import time

import httpcore
import pytest

from sekisho.core.messages import Reply, Request
from sekisho.core.network import guarded_pool
from sekisho.core.outbound import Blocked, NoReply, NotSent, Outbound, TooLarge

PUBLIC, OTHER_PUBLIC = "93.184.216.34", "2606:2800:220:1::1"
OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


class FakeSockets(httpcore.NetworkBackend, httpcore.NetworkStream):
    def __init__(self, chunks, refusing=(), pause_s=0):
        self.chunks, self.refusing, self.pause_s = list(chunks), refusing, pause_s
        self.dialled, self.written, self.tls = [], b"", None

    def connect_tcp(self, host, port, timeout=None, **_):
        self.dialled.append(host)
        if host in self.refusing:
            raise httpcore.ConnectError("refused")
        return self

    def start_tls(self, ssl_context, server_hostname=None, timeout=None):
        self.tls = (server_hostname, ssl_context.check_hostname, ssl_context.minimum_version.name)
        return self

    def read(self, max_bytes, timeout=None):
        time.sleep(self.pause_s)
        return self.chunks.pop(0) if self.chunks else b""

    def write(self, buffer, timeout=None):
        self.written += buffer

    def close(self):
        pass


def outbound(sockets, addresses=(PUBLIC,), allow_loopback=False):
    pool = guarded_pool(
        allow_loopback=allow_loopback, resolve=lambda *_: list(addresses), sockets=sockets
    )
    return Outbound(pool)


def get(http, url="http://site.example/", headers=(), **limits):
    return http.send(Request("GET", url, headers), **{"timeout_s": 5} | limits)


@pytest.mark.parametrize(
    "address",
    [
        *["127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.0.1", "100.64.0.1"],
        *["169.254.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1", "fec0::1"],
        *["fd00::1", "ff02::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::a00:1"],
    ],
)
def test_an_address_that_is_not_public_is_never_dialled(address):
    sockets = FakeSockets([OK])

    with pytest.raises(Blocked, match="not a public address"):
        get(outbound(sockets, [address]))

    assert not sockets.dialled


def test_allowing_loopback_allows_nothing_else():
    sockets = FakeSockets([OK])

    get(outbound(sockets, ["10.0.0.1", "127.0.0.1"], allow_loopback=True))

    assert sockets.dialled == ["127.0.0.1"]


def test_the_checked_addresses_are_dialled_in_turn_and_tls_checks_the_name():
    sockets = FakeSockets([OK], refusing=[PUBLIC])

    reply = get(outbound(sockets, ["10.0.0.1", PUBLIC, OTHER_PUBLIC]), "https://site.example/")

    assert (reply.body, sockets.dialled) == (b"ok", [PUBLIC, OTHER_PUBLIC])
    assert sockets.tls == ("site.example", True, "TLSv1_2")


@pytest.mark.parametrize(
    ("url", "headers"),
    [
        ("ftp://site.example/", {}),
        ("http://user:secret@site.example/", {}),
        ("http://site.example:99999/", {}),
        ("http://site.example/secret é", {}),
        ("http://site.example/secret\r\nX: 1", {}),
        ("http://site.example/", {"X": "secret\r\nY: 1"}),
    ],
)
def test_a_malformed_request_is_not_sent_or_quoted(url, headers):
    sockets = FakeSockets([OK])

    with pytest.raises(Blocked) as caught:
        get(outbound(sockets), url, headers)

    assert (sockets.written, "secret" in str(caught.value)) == (b"", False)


def test_nothing_is_normalised_followed_decoded_or_remembered():
    redirect = (
        b"HTTP/1.1 302 Found\r\nLocation: /x\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"
        b"Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\n\x1f\x8b"
    )
    sockets = FakeSockets([redirect, OK])
    http = outbound(sockets)

    reply = get(http, "http://site.example//a/../%2F?x=1&x=|#fragment")
    get(http, "http://site.example?y")

    assert (reply.status, reply.body) == (302, b"\x1f\x8b")
    assert [value for name, value in reply.headers if name == "Set-Cookie"] == ["a=1", "b=2"]
    assert sockets.written == (
        b"GET //a/../%2F?x=1&x=| HTTP/1.1\r\nHost: site.example\r\n\r\n"
        b"GET /?y HTTP/1.1\r\nHost: site.example\r\n\r\n"
    )


def test_a_reply_that_drips_meets_the_total_time_limit():
    drips = [b"HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n", *[b"x"] * 500]

    with pytest.raises(NoReply) as caught:
        get(outbound(FakeSockets(drips, pause_s=0.01)), timeout_s=0.5)

    assert caught.value.timed_out


def test_failures_say_whether_the_server_may_have_acted():
    with pytest.raises(NotSent):
        get(outbound(FakeSockets([], refusing=[PUBLIC])))
    with pytest.raises(NoReply, match="broke off"):
        get(outbound(FakeSockets([OK[:-1]])))
    with pytest.raises(TooLarge):
        get(outbound(FakeSockets([OK])), max_bytes=1)


def test_a_reply_that_declares_too_much_is_refused_before_it_is_read():
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"
    sockets = FakeSockets([head, b"a", b"b", b"c", b"d"])

    with pytest.raises(TooLarge):
        get(outbound(sockets), max_bytes=3)

    assert len(sockets.chunks) == 3


def test_meanwhile_runs_after_the_request_has_left_and_before_the_reply_is_read():
    sockets, seen = FakeSockets([OK]), []

    with outbound(sockets).stream(
        Request("POST", "http://site.example/", body=b"body"),
        timeout_s=5,
        max_bytes=9,
        meanwhile=lambda: seen.append((sockets.written[-4:], len(sockets.chunks))),
    ):
        assert seen == [(b"body", 1)]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("7", 7),
        ("Thu, 01 Jan 1970 00:01:40 GMT", 60),
        ("9" * 400, 604_800),
        ("soon", None),
        ("", None),
    ],
)
def test_retry_after_is_seconds_or_a_date(text, seconds):
    assert Reply(429, {"Retry-After": text}).retry_after_s(now=40) == seconds
