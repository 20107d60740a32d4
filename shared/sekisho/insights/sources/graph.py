"""Meta's Graph API, which serves both Instagram and Ads."""

import hashlib
import hmac
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import Any
from urllib.parse import parse_qs, urlencode

from sekisho.core import jsontext
from sekisho.core.clock import Deadline
from sekisho.core.errors import Invalid
from sekisho.core.messages import Reply, Request
from sekisho.core.outbound import Outbound
from sekisho.insights.sources.credentials import MetaCredential
from sekisho.insights.sources.exchange import (
    REFUSALS,
    Exchange,
    Failure,
    Json,
    Kind,
    Question,
    SourceError,
    objects,
)
from sekisho.insights.sources.transport import Transport, kind_of_status

_URL = "https://graph.facebook.com"
_VERSION = "v27.0"
_MOST_PAGES = 500
_BEFORE_RETRY_S = 1
_THROTTLES = (4, 17, 32, 341, 613, *range(80_000, 80_015))
_TOO_MUCH_DATA = 1_487_534
_REPORT_TIMED_OUT = 1_504_018


class Graph:
    """With `retry`, a read that meets a passing fault is tried once more."""

    def __init__(
        self, http: Outbound, credential: MetaCredential, deadline: Deadline, *, retry: bool = False
    ) -> None:
        self._transport = Transport(http, deadline, _diagnose)
        self._retry = retry
        self._root = credential.root(_URL, _VERSION)
        self._token = credential.access_token
        self._app_secret = credential.app_secret

    def get(self, path: str, parameters: Mapping[str, Any]) -> Exchange:
        deadline = self._transport.deadline
        exchange = self._ask("GET", path, parameters)
        if self._retry and exchange.failed_with(Kind.SOURCE_UNAVAILABLE) and not deadline.passed:
            deadline.clock.sleep(deadline.clock.jitter(_BEFORE_RETRY_S))
            return self._ask("GET", path, parameters)
        return exchange

    def post(self, path: str, parameters: Mapping[str, Any]) -> Exchange:
        return self._ask("POST", path, parameters)

    def every(self, path: str, fields: str, most_pages: int | None = None) -> Iterator[Json]:
        """The rows of a whole list, or of its first pages. Raises `SourceError`."""
        for page in islice(self._pages(path, fields), most_pages):
            yield from objects(page.body, "data")

    def token_expiry(self) -> datetime | None:
        """When the token or its access to data ends, if either does. Raises `SourceError`."""
        asked = {"input_token": self._token}
        inspected = self.get("/debug_token", asked)
        if inspected.failed_with(*REFUSALS):
            # Meta promises an answer only to the app's own token and to its developers'.
            app_id = self.get("/app", {"fields": "id"}).body.get("id")
            inspected = self._ask("GET", "/debug_token", asked, f"{app_id}|{self._app_secret}")
        about = inspected.body.get("data", {})
        if about.get("is_valid") is False:
            raise SourceError(Failure.of(Kind.TOKEN_EXPIRED, "Meta says the token is not valid"))
        ends = [
            end for name in ("expires_at", "data_access_expires_at") if (end := about.get(name))
        ]
        return datetime.fromtimestamp(min(ends), UTC) if ends else None

    def _pages(self, path: str, fields: str) -> Iterator[Exchange]:
        seen: set[str] = set()
        after = None
        while len(seen) < _MOST_PAGES and after not in seen:
            seen.add(after or "")
            yield (page := self.get(path, {"fields": fields, "limit": 100, "after": after}))
            if (after := page.after) is None:
                return
        raise SourceError(Failure.of(Kind.SOURCE_UNAVAILABLE, f"the list {path} does not end"))

    def _ask(
        self, method: str, path: str, parameters: Mapping[str, Any], token: str = ""
    ) -> Exchange:
        token = token or self._token
        proof = hmac.new(self._app_secret.encode(), token.encode(), hashlib.sha256).hexdigest()
        asked = {name: value for name, value in parameters.items() if value not in (None, "", [])}
        written = {name: _text(value) for name, value in asked.items()}
        form = urlencode(written | {"appsecret_proof": proof})
        headers = {"Authorization": f"Bearer {token}"}
        if method == "GET":
            request = Request(method, f"{self._root}{path}?{form}", headers)
        else:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            request = Request(method, self._root + path, headers, form.encode())
        secrets = (self._token, self._app_secret, proof)
        exchange = self._transport.exchange(Question(method, path, asked), request, secrets)
        if exchange.failure:
            return exchange
        # The links in `paging` carry the token, and our own cursor takes their place.
        return replace(exchange, after=_after(exchange.body.pop("paging", None)))


def _text(value: object) -> str:
    return value if isinstance(value, str) else jsontext.dumps(value).decode()


def _after(paging: object) -> str | None:
    """Only `next` says that there is more: the last page has an `after` too."""
    match paging:
        case {"next": str(link), "cursors": {"after": str(after)}} if link:
            return after
        case {"next": str(link)} if link:
            return parse_qs(link.partition("?")[2]).get("after", [""])[0]
    return None


def _diagnose(reply: Reply, error: Json) -> Failure:
    message = str(error.get("message") or f"Meta answered HTTP {reply.status} with no usable body")
    kind = _kind(error.get("code"), error.get("error_subcode"), message.lower(), reply.status)
    return Failure.of(kind, message, error, _wait_s(reply) if kind is Kind.THROTTLED else None)


def _kind(code: object, subcode: object, message: str, status: int) -> Kind:
    """By code, because `type` is OAuthException for nearly everything."""
    if subcode in (_TOO_MUCH_DATA, _REPORT_TIMED_OUT) or "reduce the amount of data" in message:
        return Kind.TOO_MUCH_DATA
    if code in (102, 190):
        return Kind.TOKEN_EXPIRED
    if code in _THROTTLES:
        return Kind.THROTTLED
    if "appsecret_proof" in message:
        return Kind.NOT_CONFIGURED
    if "not enough viewers" in message:  # its code, 10, is also a missing permission's
        return Kind.NOT_ENOUGH_DATA
    if code in (3, 10, 368, *range(200, 300)) or (code, subcode) == (100, 33):
        return Kind.PERMISSION_MISSING
    return Kind.SOURCE_UNAVAILABLE if code in (1, 2) else kind_of_status(status)


def _wait_s(reply: Reply) -> float | None:
    with suppress(Invalid, AttributeError, KeyError, TypeError, ValueError):
        usage = jsontext.loads(reply.header("X-Business-Use-Case-Usage"))
        uses = [use for listed in usage.values() for use in listed]
        return 60 * max(int(use["estimated_time_to_regain_access"]) for use in uses)
    return None
