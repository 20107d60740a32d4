"""Sending a question to a source, and taking every secret out of its reply."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import quote

import msgspec

from sekisho.core import jsontext
from sekisho.core.clock import Deadline, stamp
from sekisho.core.errors import Invalid
from sekisho.core.messages import Reply, Request
from sekisho.core.outbound import HttpError, Outbound, TooLarge
from sekisho.insights.sources.exchange import Exchange, Failure, Json, Kind, Question

_LONGEST_CALL_S = 25
_LONGEST_ERROR_BYTES = 4000  # a page may have to hold several
_SHORTEST_SECRET = 8  # anything shorter would match ordinary values
_REDACTED = b"REDACTED"
_SECRET_PARAMETER = re.compile(rb"(access_token=|input_token=|appsecret_proof=)[\w%.|~-]+")


@dataclass(frozen=True)
class Transport:
    """The way to one source. `diagnose` reads its errors, given the reply and its `error`."""

    http: Outbound
    deadline: Deadline
    diagnose: Callable[[Reply, Json], Failure]

    def exchange(self, question: Question, request: Request, secrets: Iterable[str]) -> Exchange:
        fetched_at = stamp(self.deadline.clock.now())
        return Exchange(question, fetched_at, self._outcome(request, secrets))

    def _outcome(self, request: Request, secrets: Iterable[str]) -> Json | Failure:
        if self.deadline.passed:
            return Failure.of(Kind.SOURCE_UNAVAILABLE, "time ran out before this was asked")
        timeout_s = min(self.deadline.remaining_s, _LONGEST_CALL_S)
        try:
            reply = self.http.send(request, timeout_s=timeout_s)
        except HttpError as fault:
            kind = Kind.TOO_MUCH_DATA if isinstance(fault, TooLarge) else Kind.SOURCE_UNAVAILABLE
            return Failure.of(kind, str(fault))
        reply.body = _redacted(reply.body, secrets)
        try:
            body = jsontext.mended(reply.json())
        except jsontext.TooManyValues as fault:
            return Failure.of(Kind.TOO_MUCH_DATA, f"the reply's {fault}")
        except Invalid:
            body = None
        if not isinstance(body, dict):
            return self.diagnose(reply, {})
        if reply.ok and "error" not in body:
            return body
        error = body["error"] if isinstance(body.get("error"), dict) else body
        failure = self.diagnose(reply, error)
        return _shortened(failure) if len(reply.body) > _LONGEST_ERROR_BYTES else failure


def kind_of_status(status: int) -> Kind:
    return {
        400: Kind.INVALID_REQUEST,
        401: Kind.TOKEN_EXPIRED,
        403: Kind.PERMISSION_MISSING,
        404: Kind.INVALID_REQUEST,
        429: Kind.THROTTLED,
    }.get(status, Kind.SOURCE_UNAVAILABLE)


def _shortened(failure: Failure) -> Failure:
    start = failure.message.encode()[:_LONGEST_ERROR_BYTES].decode(errors="ignore")
    message = f"{start} [the rest of the source's error is too long to show]"
    return msgspec.structs.replace(failure, message=message, source_error=None)


def _redacted(body: bytes, secrets: Iterable[str]) -> bytes:
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            for spelling in {secret, quote(secret, safe=""), secret.replace("/", r"\/")}:
                body = body.replace(spelling.encode(), _REDACTED)
    if b"_token=" in body or b"_proof=" in body:  # a hundred times quicker than the pattern
        body = _SECRET_PARAMETER.sub(rb"\1" + _REDACTED, body)
    return body
