"""The one way out to other people's servers.

It keeps no cookies, follows no redirect, decodes nothing and retries nothing. Error messages name
the host at most, because paths and queries can hold secrets.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpcore

from sekisho.core.errors import Unavailable
from sekisho.core.messages import Reply, Request
from sekisho.core.network import NotPublic, expires_at

MAX_REPLY_BYTES = 16 * 2**20

_WAITING = "http11.receive_response_headers.started"
_NEVER_OPENED = (httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.PoolTimeout)


class HttpError(Unavailable):
    def __init__(self, message: str, *, timed_out: bool = False) -> None:
        super().__init__(message)
        self.timed_out = timed_out


class NotSent(HttpError):
    """The server cannot have seen the request."""


class Blocked(NotSent):
    """We refused to send it: the URL or a header is malformed, or the address is not public."""


class NoReply(HttpError):
    """The server may have acted on the request, but we did not get its whole reply."""


class TooLarge(NoReply):
    pass


class Outbound:
    def __init__(self, pool: httpcore.ConnectionPool) -> None:
        self._pool = pool

    def send(
        self, request: Request, *, timeout_s: float, max_bytes: int = MAX_REPLY_BYTES
    ) -> Reply:
        """`timeout_s` covers everything from the DNS look-up to the last byte."""
        with self.stream(request, timeout_s=timeout_s, max_bytes=max_bytes) as (reply, chunks):
            reply.body = b"".join(chunks)
        return reply

    @contextmanager
    def stream(
        self,
        request: Request,
        *,
        timeout_s: float,
        max_bytes: int,
        meanwhile: Callable[[], object] | None = None,
    ) -> Iterator[tuple[Reply, Iterator[bytes]]]:
        """A reply without its body, and the body's chunks. Read them on the calling thread.

        `meanwhile` is called when the request has left, so that its work cannot delay that.
        """
        url, headers = _addressed(request)
        host = url.host.decode()
        extensions: dict[str, object] = {"timeout": {"pool": timeout_s}}
        if meanwhile:
            extensions["trace"] = lambda step, _: meanwhile() if step == _WAITING else None
        outer = expires_at.set(time.monotonic() + timeout_s)
        try:
            with self._pool.stream(
                request.method,
                url,
                headers=headers,
                content=request.body or None,
                extensions=extensions,
            ) as response:
                pairs = [
                    (name.decode(), value.decode("latin-1")) for name, value in response.headers
                ]
                reply = Reply(response.status, pairs)
                yield reply, _limited(response.iter_stream(), reply, max_bytes, host)
        except NotPublic:
            raise Blocked(f"{host} is not a public address") from None
        except httpcore.LocalProtocolError:
            raise Blocked(f"the request to {host} has a malformed method, path or header") from None
        except _NEVER_OPENED as error:
            timed_out = isinstance(error, httpcore.TimeoutException)
            cause = "timed out" if timed_out else error
            raise NotSent(f"could not connect to {host}: {cause}", timed_out=timed_out) from None
        except httpcore.TimeoutException:
            raise NoReply(
                f"{host} did not answer within {timeout_s:.1f} s", timed_out=True
            ) from None
        except (httpcore.NetworkError, httpcore.RemoteProtocolError):
            raise NoReply(f"{host} broke off or garbled its reply") from None
        finally:
            expires_at.reset(outer)


def _addressed(request: Request) -> tuple[httpcore.URL, list[tuple[bytes, bytes]]]:
    try:
        parts = urlsplit(request.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError
        target = request.target.partition("#")[0]
        url = httpcore.URL(
            scheme=parts.scheme,
            host=parts.hostname.encode("ascii"),
            port=parts.port,
            target=(target if target.startswith("/") else f"/{target}").encode("ascii"),
        )
        pairs = [*request.headers]
        if not request.header("Host"):
            pairs.insert(0, ("Host", parts.netloc))
        if request.method in ("POST", "PUT", "PATCH") and not request.header("Content-Length"):
            pairs.append(("Content-Length", str(len(request.body))))
        return url, [(name.encode("ascii"), value.encode("latin-1")) for name, value in pairs]
    except ValueError:
        raise Blocked("the URL must be http or https and in ASCII, with no user name") from None


def _limited(chunks: Iterator[bytes], reply: Reply, max_bytes: int, host: str) -> Iterator[bytes]:
    size, declared = 0, int(reply.header("Content-Length") or 0)  # h11 has checked its digits
    for chunk in chunks:
        if max(size := size + len(chunk), declared) > max_bytes:
            raise TooLarge(f"{host} sent more than {max_bytes:,} bytes")
        yield chunk
