"""Why a call gave no answer, and whether another might."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from sekisho.core.messages import Reply
from sekisho.core.outbound import Blocked, HttpError, NotSent, TooLarge
from sekisho.feed.providers.answers import ErrorCode

_READ_OF_AN_ERROR = 16_384

# Not "exceeded your current quota": Gemini says that of its per-minute limit too.
_OUT_OF_MONEY = re.compile(
    r"insufficient[_ ](quota|balance|credit)|credit_balance_exhausted|credit balance is too low"
    r"|billing_(not_active|error|hard_limit)|usage_limit_exceeded|spend_limit_(exceeded|reached)"
    r"|specified (\w+ )?api usage limits|spending (limit|cap)|available credits|have any credits"
    r'|credits are depleted|"quotaId": ?"[^"]{0,200}PerDay',
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|incorrect api key", re.IGNORECASE)  # both are sent as 400
_POLICY = re.compile(r'"(invalid_prompt|content_filter|\w{1,30}_policy(_violation)?)"')
_LOCATION = re.compile(r"user_location|country code", re.IGNORECASE)
_PASSING = re.compile(r"server_error|internal|rate_limit|overloaded|unavailable|timeout")
_NAME = re.compile(r'"(?:code|type|status)": ?"(?!error")([A-Za-z]+(?:_[A-Za-z]+){0,6})"')
_RETRY_DELAY = re.compile(r'"retryDelay": ?"([0-9]{1,6}(?:\.[0-9]+)?)s"')
_STATUS = re.compile(r'"code": ?"?([45][0-9]{2})\b')


class Remedy(Enum):
    NONE = auto()
    RETRY = auto()  # and then the fallback
    FALLBACK = auto()
    DROP_LOCATION = auto()
    FIX_ACCOUNT = auto()


@dataclass
class Fault(Exception):
    """`what` completes a sentence that begins with the platform's name."""

    code: ErrorCode
    what: str
    remedy: Remedy = Remedy.NONE
    wait_s: float | None = None


def refused(reason: str) -> Fault:
    return Fault(ErrorCode.REFUSED, f"declined to answer ({_word(reason)})")


def unfinished(reason: str, text: str) -> Fault:
    code = ErrorCode.PROVIDER_ERROR if text.strip() else ErrorCode.EMPTY_ANSWER
    return Fault(code, f"stopped before the end of its answer ({_word(reason)})")


def passing(what: str) -> Fault:
    return Fault(ErrorCode.PROVIDER_ERROR, what, Remedy.RETRY)


def search_failed() -> Fault:
    """What a model writes when all its searches fail is an apology or a guess."""
    return passing("could not search the web")


def of_transport(error: HttpError) -> Fault:
    what = f"gave no reply: {error}"
    if isinstance(error, Blocked | TooLarge):
        return Fault(ErrorCode.PROVIDER_ERROR, what)
    if error.timed_out:
        remedy = Remedy.RETRY if isinstance(error, NotSent) else Remedy.FALLBACK
        return Fault(ErrorCode.PROVIDER_TIMEOUT, what, remedy)
    return passing(what)


def of_reply(reply: Reply, now: float) -> Fault:
    """For any status but 2xx."""
    body = reply.body[:_READ_OF_AN_ERROR].decode(errors="replace")
    fault = _classified(reply.status, body, f"answered {reply.status}")
    if fault.remedy is Remedy.RETRY:
        fault.wait_s = _wait_s(reply, body, now)
        if reply.header("x-should-retry") == "false":
            fault.remedy = Remedy.FALLBACK
    return fault


def of_embedded(error: str) -> Fault:
    """For the JSON of an error that came inside a 200."""
    error = error[:_READ_OF_AN_ERROR]
    stated = _STATUS.search(error)
    status = int(stated[1]) if stated else 500 if _PASSING.search(error) else 400
    return _classified(status, error, "reported a failure")


def _classified(status: int, body: str, what: str) -> Fault:
    if names := _NAME.findall(body):
        what += f" ({', '.join(dict.fromkeys(map(_word, names[:2])))})"
    if status == 402 or (status < 500 and _OUT_OF_MONEY.search(body)):
        return Fault(ErrorCode.QUOTA_EXHAUSTED, f"{what}: no credit or quota", Remedy.FIX_ACCOUNT)
    if status in (408, 504):
        return Fault(ErrorCode.PROVIDER_TIMEOUT, what, Remedy.RETRY)
    if status in (409, 424, 429) or status >= 500:
        return passing(what)
    if status == 400 and _POLICY.search(body):
        return Fault(ErrorCode.REFUSED, what)
    if status in (401, 403) or _BAD_KEY.search(body):
        return Fault(ErrorCode.PROVIDER_ERROR, f"{what}: check the key", Remedy.FIX_ACCOUNT)
    if status in (404, 410):
        hint = "check the model and base_url"
        return Fault(ErrorCode.PROVIDER_ERROR, f"{what}: {hint}", Remedy.FIX_ACCOUNT)
    if status in (400, 422) and _LOCATION.search(body):
        return Fault(ErrorCode.PROVIDER_ERROR, what, Remedy.DROP_LOCATION)
    return Fault(ErrorCode.PROVIDER_ERROR, what)


def _wait_s(reply: Reply, body: str, now: float) -> float | None:
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", milliseconds := reply.header("retry-after-ms")):
        return float(milliseconds) / 1000
    if delay := _RETRY_DELAY.search(body):
        return float(delay[1])
    return reply.retry_after_s(now)


def _word(reason: str) -> str:
    """A platform's name for a cause. Keys and ids have digits or hyphens, so none can pass."""
    return reason if re.fullmatch(r"[A-Za-z_]{1,48}", reason) else "no reason given"
