"""A request as the crawler sent it, rebuilt from API Gateway's event and the edge's headers."""

import hmac
import string
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

import pybase64

from sekisho.core.entry import Event
from sekisho.core.messages import Reply
from sekisho.crawl.proxy.refusals import Refusal

KEY_HEADER = "x-hackii-api-key"

_MODERN_TLS = ("TLSv1.2:", "TLSv1.3:")
_ADDED_ON_THE_WAY = ("x-sekisho-", "cloudfront-", "x-amz-cf-", "x-amzn-trace-", "x-forwarded-")
_SET_ASIDE_BY_THE_EDGE = ("content-type", "x-forwarded-for")


@dataclass(slots=True, repr=False)  # the headers hold a key
class Visit:
    """`prefix` is `/<domain>` at the path entrance. `query` has its question mark, if any.

    `tenant` is the site's policy and origin as CloudFront knows them, for when we cannot look.
    `arrived_at` is when it reached the edge, so that a burst is one however long it then queues.
    """

    id: str
    arrived_at: float
    method: str
    scheme: str
    host: str
    prefix: str
    domain: str
    path: str
    query: str
    address: str
    tenant: str
    headers: dict[str, str]
    body: bytes

    @property
    def by_path(self) -> bool:
        return not self.tenant

    @property
    def safe(self) -> bool:
        """Whether the origin can be asked before we know that the crawler may have the answer."""
        return self.method in ("GET", "HEAD")

    @property
    def request_id(self) -> str:
        return self.headers.get("x-request-id", "").strip()

    @property
    def base_url(self) -> str:
        return f"{self.scheme}://{self.host}{self.prefix}"


def read_visit(event: Event, edge_secret: str) -> Visit:
    """Raises `Refusal`."""
    given: dict[str, str] = event.get("headers") or {}
    secret = given.get("x-sekisho-secret", "").encode(errors="replace")
    if not edge_secret or not hmac.compare_digest(secret, edge_secret.encode()):
        raise Refusal(403, "Requests must come through CloudFront.")
    if not given.get("cloudfront-viewer-tls", "").startswith(_MODERN_TLS):
        raise Refusal(403, "Use TLS 1.2 or later.")

    host, tenant = given["x-sekisho-host"], given.get("x-sekisho-tenant", "")
    target = quote(given["x-sekisho-target"], safe=string.punctuation, errors="replace")
    path, mark, query = target.partition("?")
    if not path.startswith("/") or "#" in target:
        raise Refusal(400, "The request's target must be a path, with no fragment.")
    name, prefix = host.partition(":")[0], ""
    if not tenant:
        name, _, rest = path[1:].partition("/")
        prefix, path = f"/{name}", f"/{rest}"

    headers = {key: value for key, value in given.items() if not key.startswith(_ADDED_ON_THE_WAY)}
    headers.pop("content-type", None)
    for key in _SET_ASIDE_BY_THE_EDGE:
        if f"x-sekisho-{key}" in given:
            headers[key] = given[f"x-sekisho-{key}"]
    if event.get("cookies"):
        headers["cookie"] = "; ".join(event["cookies"])
    body = event.get("body") or ""
    return Visit(
        id=given["x-sekisho-visit"],
        arrived_at=int(given["x-sekisho-time"]) / 1000,
        method=given["x-sekisho-method"],
        scheme=given.get("cloudfront-forwarded-proto", "https"),
        host=host,
        prefix=prefix,
        domain=_domain(name),
        path=path,
        query=mark + query,
        address=given["x-sekisho-address"],
        tenant=tenant,
        headers=headers,
        body=pybase64.b64decode(body) if event.get("isBase64Encoded") else body.encode(),
    )


def result_of(reply: Reply) -> dict[str, Any]:
    """The reply in payload format 2.0, which has one line for each header but `Set-Cookie`."""
    headers: dict[str, str] = {}
    cookies = []
    for name, raw in reply.headers:
        value = raw if raw.isascii() else raw.encode("latin-1").decode(errors="replace")
        if name == "set-cookie":
            cookies.append(value)
        else:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return {
        "statusCode": reply.status,
        "headers": headers,
        "cookies": cookies,
        "body": pybase64.b64encode_as_string(reply.body),
        "isBase64Encoded": True,
    }


def _domain(name: str) -> str:
    domain = unquote(name).lower().removesuffix(".")
    if domain.isascii():
        return domain
    import idna  # only for a name written in Unicode

    try:
        return idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        raise Refusal(404, "The path must begin with a site's domain.") from None
