"""A sample of Google Analytics 4 and its sign-in. Every value in it is made up."""

import re
import zlib
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from sekisho.core import jsontext
from sekisho.core.clock import Clock
from sekisho.core.ids import new_token
from sekisho.core.messages import Reply, Request

_EMAIL = "sekisho@sample-project.example"
_PATH = re.compile(r"/v1beta/properties/([0-9]+)(|/metadata|:runReport|:runRealtimeReport)")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]+daysAgo|yesterday|today")
_COMMON_MEMBERS = {"dimensions", "metrics", "dimensionFilter", "metricFilter", "orderBys", "limit"}
_MEMBERS = {
    ":runReport": _COMMON_MEMBERS | {"dateRanges", "offset", "keepEmptyRows"},
    ":runRealtimeReport": _COMMON_MEMBERS | {"minuteRanges"},
}
_LIVE_METRICS = ["activeUsers", "eventCount", "keyEvents", "screenPageViews"]
_METRICS = [*_LIVE_METRICS, "sessions", "totalUsers", "engagementRate"]
_COMMON_DIMENSIONS = ["country", "city", "deviceCategory", "eventName", "unifiedScreenName"]
_LIVE_DIMENSIONS = [*_COMMON_DIMENSIONS, "minutesAgo"]
_DIMENSIONS = [*_COMMON_DIMENSIONS, "date", "pagePath"]
_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED"}


class _Refusal(Exception):
    """Its arguments are the HTTP status and the message."""


@dataclass
class Property:
    """`rows` is the size of any report that has a dimension."""

    name: str
    rows: int = 5
    custom_dimensions: int = 0


class SampleGa4:
    def __init__(self, clock: Clock, url: str = "") -> None:
        self.url = url
        self.properties: dict[str, Property] = {}
        self.tokens: dict[str, float] = {}
        self._clock = clock

    def credentials(self) -> bytes:
        """A service account's key file."""
        pem = _key().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        account = {"type": "service_account", "client_email": _EMAIL, "private_key": pem.decode()}
        return jsontext.dumps(account | {"token_uri": f"{self.url}/token"})

    def __call__(self, request: Request) -> Reply:
        path = urlsplit(request.url).path
        if path == "/token":
            return self._sign_in(dict(parse_qsl(request.body.decode())))
        try:
            return Reply.of_json(200, self._route(request, path))
        except _Refusal as refusal:
            code, message = refusal.args
            error = {"code": code, "message": message, "status": _STATUSES[code]}
            return Reply.of_json(code, {"error": error})

    def _sign_in(self, form: dict[str, str]) -> Reply:
        try:
            claims = jwt.decode(
                form.get("assertion", ""),
                _key().public_key(),
                ["RS256"],
                {"verify_exp": False, "verify_iat": False},  # checked below, on our own clock
                audience="https://oauth2.googleapis.com/token",
                issuer=_EMAIL,
            )
        except jwt.PyJWTError:
            claims = {}
        now = self._clock.time()
        if not (
            form.get("grant_type") == "urn:ietf:params:oauth:grant-type:jwt-bearer"
            and claims.get("scope") == "https://www.googleapis.com/auth/analytics.readonly"
            and claims["iat"] - 300 < now < claims["exp"] <= claims["iat"] + 3600
        ):
            return Reply.of_json(
                400, {"error": "invalid_grant", "error_description": "Invalid JWT"}
            )
        self.tokens[token := new_token("ya29.sample")] = now + 3600
        return Reply.of_json(200, {"access_token": token, "expires_in": 3599})

    def _route(self, request: Request, path: str) -> dict[str, Any]:
        token = request.header("Authorization").removeprefix("Bearer ")
        if self.tokens.get(token, 0) <= self._clock.time():
            raise _Refusal(401, "Request had invalid authentication credentials.")
        if path == "/v1beta/accountSummaries":
            summaries = [
                {"property": f"properties/{number}", "displayName": each.name}
                for number, each in self.properties.items()
            ]
            return {"accountSummaries": [{"account": "accounts/1", "propertySummaries": summaries}]}
        if not (match := _PATH.fullmatch(path)) or match[1] not in self.properties:
            raise _Refusal(403, "User does not have sufficient permissions for this property.")
        number, method = match.groups()
        found = self.properties[number]
        if not method:
            return {"displayName": found.name, "timeZone": "Asia/Tokyo", "currencyCode": "JPY"}
        if method == "/metadata":
            custom = [f"customEvent:sample_{n}" for n in range(found.custom_dimensions)]
            return {
                "name": f"properties/{number}/metadata",
                "dimensions": [_described(name) for name in _DIMENSIONS + custom],
                "metrics": [_described(name) for name in _METRICS],
            }
        return _report(number, found, method, request.json())


def _report(number: str, found: Property, method: str, asked: dict[str, Any]) -> dict[str, Any]:
    live = method == ":runRealtimeReport"
    if unknown := asked.keys() - _MEMBERS[method]:
        raise _Refusal(400, f"Invalid JSON payload received. Unknown name {min(unknown)}.")
    dimensions = _names(asked, "dimensions", _LIVE_DIMENSIONS if live else _DIMENSIONS, most=9)
    metrics = _names(asked, "metrics", _LIVE_METRICS if live else _METRICS, most=10)
    for order in asked.get("orderBys", []):
        if "metric" in order and (name := order["metric"].get("metricName")) not in metrics:
            raise _Refusal(400, f"Field {name} exists in OrderBy but is not in the metrics.")
    dates = [end for each in asked.get("dateRanges", []) for end in each.values()]
    if not live and not (dates and all(map(_DATE.fullmatch, dates))):
        raise _Refusal(400, "A dateRange is required, as YYYY-MM-DD, NdaysAgo, yesterday or today.")
    total, start = found.rows if dimensions else min(found.rows, 1), int(asked.get("offset", 0))
    rows = [
        {
            "dimensionValues": [{"value": f"{name} {at}"} for name in dimensions],
            "metricValues": [
                {"value": str(zlib.crc32(f"{number}{name}{at}".encode()) % 5000)}
                for name in metrics
            ],
        }
        for at in range(start, min(start + int(asked.get("limit", 10_000)), total))
    ]
    notes = {"currencyCode": "JPY", "timeZone": "Asia/Tokyo", "subjectToThresholding": True}
    return {
        "dimensionHeaders": [{"name": name} for name in dimensions],
        "metricHeaders": [{"name": name, "type": "TYPE_INTEGER"} for name in metrics],
        **({"rows": rows, "rowCount": total} if rows else {}),
        **({} if live else {"metadata": notes}),
    }


def _names(asked: dict[str, Any], member: str, known: list[str], most: int) -> list[str]:
    names = [each["name"] for each in asked.get(member, [])]
    if len(names) > most or len(set(names)) < len(names):
        raise _Refusal(400, f"Requests are limited to {most} {member}, with no duplicates.")
    for name in names:
        if name not in known:
            raise _Refusal(400, f"Did you mean {known[0]}? Field {name} is not valid in {member}.")
    return names


def _described(name: str) -> dict[str, str]:
    return {"apiName": name, "uiName": name.title(), "description": f"A sample of {name}. " * 8}


@cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)
