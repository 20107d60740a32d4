"""Why a call gave no answer, and whether another might."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from sekisho.core.outbound import Blocked, HttpError, NotSent, TooLarge
from sekisho.feed.providers.answers import ErrorCode

_OUT_OF_TOKENS = ("length", "max_tokens", "max_output_tokens")


class Remedy(Enum):
    NONE = auto()
    RETRY = auto()  # and then the fallback
    FALLBACK = auto()
    DROP_LOCATION = auto()
    FIX_SETUP = auto()  # every task will fail until the operator mends the route or the account


@dataclass
class Fault(Exception):
    """`what` completes a sentence that begins with the platform's name."""

    code: ErrorCode
    what: str
    remedy: Remedy = Remedy.NONE
    wait_s: float | None = None


def refused(reason: str) -> Fault:
    return Fault(ErrorCode.REFUSED, f"declined to answer ({safe_name(reason)})")


def unfinished(reason: str, text: str) -> Fault:
    what = f"stopped before the end of its answer ({safe_name(reason)})"
    if reason.lower() in _OUT_OF_TOKENS:
        what += ": it reached max_output_tokens, or the server's own limit"
    return Fault(ErrorCode.PROVIDER_ERROR if text.strip() else ErrorCode.EMPTY_ANSWER, what)


def bad_setup(what: str) -> Fault:
    return Fault(ErrorCode.PROVIDER_ERROR, what, Remedy.FIX_SETUP)


def transient(what: str) -> Fault:
    return Fault(ErrorCode.PROVIDER_ERROR, what, Remedy.RETRY)


def unexplained() -> Fault:
    return transient("sent neither an answer nor a reason")


def search_failed() -> Fault:
    """What a model writes when all its searches fail is an apology or a guess."""
    return transient("could not search the web")


def of_transport(error: HttpError) -> Fault:
    what = f"gave no reply: {error}"
    if isinstance(error, Blocked | TooLarge):
        return Fault(ErrorCode.PROVIDER_ERROR, what)
    if error.timed_out:
        remedy = Remedy.RETRY if isinstance(error, NotSent) else Remedy.FALLBACK
        return Fault(ErrorCode.PROVIDER_TIMEOUT, what, remedy)
    return transient(what)


def safe_name(reason: str) -> str:
    """A platform's name for a cause. Keys and ids have digits or hyphens, so none can pass."""
    return reason if re.fullmatch(r"[A-Za-z_]{1,48}", reason) else "no reason given"
