"""One question put to a source and what came back: its values, or why there are none."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias

import msgspec

from sekisho.core.errors import SekishoError

Json: TypeAlias = dict[str, Any]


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

    @property
    def is_for_no_credential(self) -> bool:
        """No credential is stored, as opposed to one that the source has refused."""
        return self.kind is Kind.NOT_CONFIGURED and not self.source_error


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


def objects(body: Json, member: str) -> list[Json]:
    """A list in a reply. Sources leave an empty one out. Raises `SourceError`."""
    found = body.get(member, [])
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise SourceError(Failure.of(Kind.SOURCE_UNAVAILABLE, f"the reply's {member} is malformed"))
    return found
