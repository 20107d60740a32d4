"""Google Analytics 4: the Data API for values, and the Admin API for names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from sekisho.core.clock import Deadline
from sekisho.core.messages import Reply, Request
from sekisho.core.outbound import Outbound
from sekisho.insights.sources.credentials import GOOGLE_TOKEN_URL, GoogleCredential
from sekisho.insights.sources.exchange import (
    Exchange,
    Failure,
    Json,
    Kind,
    Question,
    SourceError,
    objects,
)
from sekisho.insights.sources.transport import Transport, kind_of_status

_DATA_URL = "https://analyticsdata.googleapis.com"
_ADMIN_URL = "https://analyticsadmin.googleapis.com"
_VERSION = "v1beta"
_SCOPE = "https://www.googleapis.com/auth/analytics.readonly"
_TOKEN_LIFE_S = 3600
_RENEW_EARLY_S = 120
_MOST_PAGES = 100


@dataclass
class AccessToken:
    """Outlives a call, so that a warm function signs in once an hour."""

    value: str = field(default="", repr=False)
    good_until: float = 0


class Analytics:
    """A fault is never retried: ten server errors in an hour lock a property's quota."""

    def __init__(
        self, http: Outbound, credential: GoogleCredential, token: AccessToken, deadline: Deadline
    ) -> None:
        self._transport = Transport(http, deadline, _diagnose)
        self._credential = credential
        self._token = token
        self._clock = deadline.clock

    def report(self, property_id: str, method: str, body: Mapping[str, Any]) -> Exchange:
        asked = {name: value for name, value in body.items() if value}
        return self._ask(_DATA_URL, Question("POST", f"/properties/{property_id}:{method}", asked))

    def metadata(self, property_id: str) -> Exchange:
        return self._ask(_DATA_URL, Question("GET", f"/properties/{property_id}/metadata", {}))

    def profile(self, property_id: str) -> Exchange:
        return self._ask(_ADMIN_URL, Question("GET", f"/properties/{property_id}", {}))

    def properties(self) -> Iterator[tuple[str, Json]]:
        """Every property that the service account can see. Raises `SourceError`."""
        page: Json = {"pageSize": 200}
        for _ in range(_MOST_PAGES):
            body = self._ask(_ADMIN_URL, Question("GET", "/accountSummaries", page)).body
            for account in objects(body, "accountSummaries"):
                for summary in objects(account, "propertySummaries"):
                    yield str(summary["property"]).removeprefix("properties/"), summary
            if not body.get("nextPageToken"):
                return
            page = page | {"pageToken": body["nextPageToken"]}
        raise SourceError(Failure.of(Kind.SOURCE_UNAVAILABLE, "the list of accounts does not end"))

    def sign_in(self) -> str:
        """An access token that is still good. Raises `SourceError`."""
        now = int(self._clock.time())
        if now < self._token.good_until:
            return self._token.value
        claims = {"iss": self._credential.client_email, "scope": _SCOPE, "aud": GOOGLE_TOKEN_URL}
        assertion = self._credential.signed({**claims, "iat": now, "exp": now + _TOKEN_LIFE_S})
        form = {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        request = Request("POST", self._credential.token_uri, headers, urlencode(form).encode())
        body = self._transport.exchange(Question("POST", "/token", {}), request, [assertion]).body
        if not isinstance(token := body.get("access_token"), str):
            raise SourceError(Failure.of(Kind.SOURCE_UNAVAILABLE, "Google gave no access token"))
        self._token.value = token
        self._token.good_until = now + int(body.get("expires_in", _TOKEN_LIFE_S)) - _RENEW_EARLY_S
        return token

    def _ask(self, usual_url: str, question: Question) -> Exchange:
        exchange = self._send(usual_url, question)
        if exchange.failed_with(Kind.TOKEN_EXPIRED):  # Google may withdraw a token early
            self._token.good_until = 0
            exchange = self._send(usual_url, question)
        return exchange

    def _send(self, usual_url: str, question: Question) -> Exchange:
        token = self.sign_in()
        url = self._credential.root(usual_url, _VERSION) + question.path
        headers = {"Authorization": f"Bearer {token}"}
        if question.method == "POST":
            request = Request.of_json("POST", url, question.parameters, headers)
        else:
            request = Request("GET", f"{url}?{urlencode(question.parameters)}".rstrip("?"), headers)
        return self._transport.exchange(question, request, [token])


def _diagnose(reply: Reply, error: Json) -> Failure:
    kind = kind_of_status(reply.status)
    if "error" in error and kind is Kind.INVALID_REQUEST:  # the token endpoint's form of error
        kind = Kind.TOKEN_EXPIRED
    message = error.get("message") or error.get("error_description") or error.get("error")
    text = str(message or f"Google answered HTTP {reply.status} with no usable body")
    return Failure.of(kind, text, error)
