"""Fetching a page from a publisher's origin, changing no more than a proxy must."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from sekisho.core.clock import Deadline
from sekisho.core.errors import Unavailable
from sekisho.core.ids import new_token
from sekisho.core.messages import HeaderList, Reply, Request
from sekisho.core.outbound import HttpError, NoReply, TooLarge
from sekisho.core.runtime import Runtime
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.crawl.proxy.visit import KEY_HEADER, Visit

MAX_INLINE_BYTES = 4_500_000  # in base64, with room for headers, that fills Lambda's 6 MiB
MAX_BODY_BYTES = 128 * 2**20
_QUICK_S = 0.004
LINK_LIFETIME_S = 300

_HOP_BY_HOP = frozenset(
    (
        "connection",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    )
)
# Given CloudFront's Via, nginx and others would stop compressing.
_NOT_FOR_THE_ORIGIN = _HOP_BY_HOP.union(
    (KEY_HEADER, "host", "content-length", "expect", "forwarded", "via"),
    # Some frameworks serve the path in these instead of the one that was priced.
    ("x-original-url", "x-original-uri", "x-rewrite-url"),
)
_OUR_HEADER_PREFIXES = ("x-hackii-", "crawler-")
_STORED_WITH_A_BODY = {
    "content-type": "ContentType",
    "content-encoding": "ContentEncoding",
    "content-language": "ContentLanguage",
    "content-disposition": "ContentDisposition",
}


@dataclass(frozen=True, slots=True)
class Page:
    """`status` and `size` are the origin's, also where `reply` is only a link to the body."""

    reply: Reply
    status: int
    size: int

    @classmethod
    def of(cls, reply: Reply) -> "Page":
        return cls(reply, reply.status, len(reply.body))

    @property
    def chargeable(self) -> bool:
        return 200 <= self.status < 300 and self.size > 0


def request_for(visit: Visit, origin: str, path: str) -> Request:
    given = visit.headers
    dropped = _NOT_FOR_THE_ORIGIN | _listed_in(given.get("connection", ""))
    earlier = given.get("x-forwarded-for")
    headers = {name: _on_the_wire(value) for name, value in given.items() if name not in dropped}
    headers |= {
        "x-forwarded-for": _on_the_wire(
            f"{earlier}, {visit.address}" if earlier else visit.address
        ),
        "x-forwarded-host": visit.domain,
        "x-forwarded-proto": visit.scheme,
        "x-sekisho-loop": "1",
    }
    return Request(visit.method, origin + path + visit.query, headers, visit.body)


class Origins:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._quick: set[str] = set()

    def is_quick(self, request: Request) -> bool:
        """Whether this origin last answered sooner than our own tables do."""
        return urlsplit(request.url).netloc in self._quick

    def fetch(self, request: Request, deadline: Deadline, meanwhile: Callable[[], object]) -> Page:
        """Header names come back in lower case. Raises `Refusal`."""
        try:
            reply = self._send_again_if_cut_off(request, deadline, meanwhile)
            if len(reply.body) > MAX_INLINE_BYTES and reply.status == 206:
                # The crawler will repeat its Range to S3, so S3 must hold the whole body.
                request.headers = [pair for pair in request.headers if pair[0] != "range"]
                reply = self._send(request, deadline, None)
        except HttpError as error:
            # The cause names the origin, which a publisher may be keeping from crawlers.
            self._runtime.telemetry.warning("the origin failed", cause=str(error))
            if isinstance(error, TooLarge):
                raise Refusal(502, f"The page is over {MAX_BODY_BYTES:,} bytes.") from None
            if error.timed_out:
                raise Refusal(504, "The site's origin did not answer in time.") from None
            raise Refusal(502, "The site's origin could not be reached, or broke off.") from None
        return Page.of(reply)

    def linked(self, page: Page) -> Page:
        """The page, or a redirect to a copy if it is too large for Lambda. Raises `Refusal`."""
        reply = page.reply
        if len(reply.body) <= MAX_INLINE_BYTES:
            return page
        if not reply.ok:
            return Page(Reply(reply.status), page.status, 0)
        bucket, name = self._runtime.bucket("BODIES_BUCKET"), new_token("body")
        stored = {
            field: value
            for header, field in _STORED_WITH_A_BODY.items()
            if (value := reply.header(header)) and value.isascii()
        }
        try:
            bucket.put(name, reply.body, CacheControl="private, no-store", **stored)
            link = bucket.link(name, LINK_LIFETIME_S)
        except Unavailable as error:
            self._runtime.telemetry.warning("a large body could not be stored", cause=str(error))
            self._runtime.telemetry.count("ProxyStoreErrors")
            raise Refusal(503, "Large pages cannot be served just now.", retry_after_s=5) from None
        cookies = [pair for pair in reply.headers if pair[0] == "set-cookie"]
        return Page(Reply(303, [("location", link), *cookies]), page.status, page.size)

    def _send_again_if_cut_off(
        self, request: Request, deadline: Deadline, meanwhile: Callable[[], object]
    ) -> Reply:
        """An origin may close an idle connection just as we use it."""
        try:
            return self._send(request, deadline, meanwhile)
        except NoReply as error:
            if error.timed_out or isinstance(error, TooLarge):
                raise
            if request.method not in ("GET", "HEAD"):
                raise
        return self._send(request, deadline, meanwhile)

    def _send(
        self, request: Request, deadline: Deadline, meanwhile: Callable[[], object] | None
    ) -> Reply:
        quick_until = self._runtime.clock.deadline(_QUICK_S)
        with self._runtime.http.stream(
            request, timeout_s=deadline.remaining_s, max_bytes=MAX_BODY_BYTES, meanwhile=meanwhile
        ) as (reply, chunks):
            body = b"".join(chunks)
        note = self._quick.discard if quick_until.passed else self._quick.add
        note(urlsplit(request.url).netloc)
        return Reply(reply.status, _passed_back(reply.headers, request.method), body)


def _passed_back(headers: HeaderList, method: str) -> HeaderList:
    lowered = [(name.lower(), value) for name, value in headers]
    dropped = _HOP_BY_HOP | _listed_in(",".join(v for name, v in lowered if name == "connection"))
    if method != "HEAD":
        dropped |= {"content-length"}
    return [
        pair
        for pair in lowered
        if pair[0] not in dropped and not pair[0].startswith(_OUR_HEADER_PREFIXES)
    ]


def _listed_in(connection: str) -> set[str]:
    return {name.strip() for name in connection.lower().split(",")}


def _on_the_wire(value: str) -> str:
    return value if value.isascii() else value.encode(errors="replace").decode("latin-1")
