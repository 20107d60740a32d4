"""One question put to a source and what came back, with every secret taken out."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import quote

import msgspec

from sekisho.core.clock import Deadline, stamp
from sekisho.core.errors import Invalid, SekishoError
from sekisho.core.messages import Reply, Request
from sekisho.core.outbound import HttpError, Outbound, TooLarge

Json: TypeAlias = dict[str, Any]

_LONGEST_CALL_S = 25
_LONGEST_ERROR_BYTES = 4000  # a page may have to hold several
_SHORTEST_SECRET = 8  # anything shorter would match ordinary values
_REDACTED = b"REDACTED"
_SECRET_PARAMETER = re.compile(rb"(access_token=|input_token=|appsecret_proof=)[\w%.|~-]+")
_SURROGATES = re.compile(rb"(?i)\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))")


class Kind(StrEnum):
    NOT_CONFIGURED = "not_configured"
    TOKEN_EXPIRED = "token_expired"
    THROTTLED = "throttled"
    PERMISSION_MISSING = "permission_missing"
    INVALID_REQUEST = "invalid_request"
    TOO_MUCH_DATA = "too_much_data"
    NOT_ENOUGH_DATA = "not_enough_data"
    SOURCE_UNAVAILABLE = "source_unavailable"


# Meta answers with either for an object that does not exist, or that the token may not see.
REFUSALS = (Kind.INVALID_REQUEST, Kind.PERMISSION_MISSING)

_ADVICE = {
    Kind.NOT_CONFIGURED: "Ask the operator to store a credential with `sekisho insights source`.",
    Kind.TOKEN_EXPIRED: "The credential has expired or was withdrawn, so asking again will not "
    "help. Ask the operator to store a new one with `sekisho insights source`.",
    Kind.THROTTLED: "This is the source's rate limit. Wait, then ask again.",
    Kind.PERMISSION_MISSING: "The operator's credential lacks a permission for this account. Ask "
    "the operator to have the account shared with it.",
    Kind.INVALID_REQUEST: "Change the arguments as the source's message says.",
    Kind.TOO_MUCH_DATA: "Ask for a shorter range or a smaller limit; for Meta Ads, set run_async.",
    Kind.NOT_ENOUGH_DATA: "The source withholds figures this small. They are unknown, not zero.",
    Kind.SOURCE_UNAVAILABLE: "The source is failing or slow. Ask again in a minute.",
}


class Failure(msgspec.Struct, frozen=True, omit_defaults=True):
    kind: Kind
    message: str
    advice: str
    retry_after_s: int | None = None
    source_error: Json | None = None

    @classmethod
    def of(
        cls, kind: Kind, message: str, error: Json | None = None, wait_s: float | None = None
    ) -> "Failure":
        return cls(kind, message, _ADVICE[kind], round(wait_s) if wait_s else None, error or None)


class SourceError(SekishoError):
    def __init__(self, failure: Failure) -> None:
        super().__init__(f"{failure.kind}: {failure.message}")
        self.failure = failure


class Question(NamedTuple):
    method: str
    path: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Exchange:
    """`after` is where a list goes on, if it does."""

    question: Question
    fetched_at: str
    outcome: Json | Failure
    after: str | None = None

    @property
    def failure(self) -> Failure | None:
        return self.outcome if isinstance(self.outcome, Failure) else None

    @property
    def body(self) -> Json:
        """Raises `SourceError`."""
        if isinstance(self.outcome, Failure):
            raise SourceError(self.outcome)
        return self.outcome

    def failed_with(self, *kinds: Kind) -> bool:
        return self.failure is not None and self.failure.kind in kinds

    def shown(self) -> Json:
        return {
            "request": self.question._asdict(),
            "fetched_at": self.fetched_at,
            "error" if self.failure else "response": self.outcome,
        }


@dataclass(frozen=True)
class Line:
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
        reply.body = _mended(_redacted(reply.body, secrets))
        try:
            body = reply.json()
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


def objects(body: Json, member: str) -> list[Json]:
    """A list in a reply. Sources leave an empty one out. Raises `SourceError`."""
    found = body.get(member, [])
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise SourceError(Failure.of(Kind.SOURCE_UNAVAILABLE, f"the reply's {member} is malformed"))
    return found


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


def _mended(body: bytes) -> bytes:
    """A caption cut inside an emoji ends in half a surrogate pair, which UTF-8 cannot carry."""
    return _SURROGATES.sub(lambda found: rb"\ufffd" if found[1] else found[0], body)
