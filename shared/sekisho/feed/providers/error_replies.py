"""What a platform's error means.

The platforms share no error format, and several give one status to unrelated causes, so the text
is searched for each one's known wording. It is never passed on: it can quote keys and account ids.
"""

import re
from functools import partial

from sekisho.core import jsontext
from sekisho.core.messages import Reply
from sekisho.feed.providers import faults
from sekisho.feed.providers.answers import ErrorCode
from sekisho.feed.providers.faults import Fault, Remedy

_MOST_BYTES_READ = 16_384

_wording = partial(re.compile, flags=re.IGNORECASE)

# Not "exceeded your current quota": Gemini says that of its per-minute limit too.
_OUT_OF_MONEY = _wording(
    r"insufficient[_ ](quota|balance|credit)|credit_balance_exhausted|credit balance is too low"
    r"|billing_(not_active|error|hard_limit)|usage_limit_exceeded|spend_limit_(exceeded|reached)"
    r"|specified (\w+ )?api usage limits|spending (limit|cap)|available credits|have any credits"
    r'|credits are depleted|"quotaId": ?"[^"]{0,200}PerDay'
)
_SAFETY_BLOCK = _wording(
    r'"(invalid_prompt|content_filter|\w{1,30}_policy(_violation)?)"'  # OpenAI
    r"|blocked by content filtering"  # Anthropic
    r"|content exists risk"  # DeepSeek
    r"|violates usage guidelines"  # xAI
    r"|input was flagged"  # OpenRouter
)
_BAD_LOCATION = _wording(r"user_location|country code")
_TRANSIENT = _wording(r"server_error|internal|rate_limit|overloaded|unavailable|timeout")

# These come as a plain 400, like a fault in one prompt, but no task on the route can succeed.
_ADVICE_BY_WORDING = {
    _wording(r"API_KEY_INVALID|incorrect api key"): "check the key",
    _wording(r"model.not.(found|exist)|model identifier is invalid"): "check the model",
    _wording(r"on-demand throughput"): "give the model as an inference profile, such as us.MODEL",
    _wording(r"search.{0,80}not (supported|enabled)"): "enable search, or set web_search = false",
}
_ADVICE_BY_STATUS = {
    401: "check the key",
    403: "check the key, and that its account may use the model",
    **dict.fromkeys((404, 410), "check the model and base_url"),
    **dict.fromkeys((301, 302, 307, 308, 405), "check base_url"),
}

_ERROR_NAME = re.compile(r'"(?:code|type|status)": ?"(?!error")([A-Za-z]+(?:_[A-Za-z]+){0,6})"')
_ERROR_STATUS = re.compile(r'"code": ?"?([45][0-9]{2})\b')
_RETRY_DELAY = re.compile(r'"retryDelay": ?"([0-9]{1,6}(?:\.[0-9]+)?)s"')


def fault_of(reply: Reply, now: float) -> Fault:
    """For any status but 2xx."""
    text = reply.body[:_MOST_BYTES_READ].decode(errors="replace")
    fault = _classified(reply.status, text, f"answered {reply.status}")
    if fault.remedy is Remedy.RETRY:
        fault.wait_s = _wait_s(reply, text, now)
        if reply.header("x-should-retry") == "false":
            fault.remedy = Remedy.FALLBACK
    return fault


def fault_inside_200(error: object) -> Fault:
    """It is treated as the status that it states, or else the one that its wording suggests."""
    text = jsontext.dumps(error)[:_MOST_BYTES_READ].decode(errors="replace")
    if stated := _ERROR_STATUS.search(text):
        status = int(stated[1])
    else:
        status = 500 if _TRANSIENT.search(text) else 400
    return _classified(status, text, "reported a failure")


def _classified(status: int, text: str, what: str) -> Fault:
    if names := _ERROR_NAME.findall(text):
        what += f" ({', '.join(dict.fromkeys(map(faults.safe_name, names[:2])))})"
    if status == 402 or (status < 500 and _OUT_OF_MONEY.search(text)):
        return Fault(ErrorCode.QUOTA_EXHAUSTED, f"{what}: no credit or quota", Remedy.FIX_SETUP)
    if status in (408, 504):
        return Fault(ErrorCode.PROVIDER_TIMEOUT, what, Remedy.RETRY)
    if status in (409, 424, 429) or status >= 500:
        return faults.transient(what)
    if status in (400, 403) and _SAFETY_BLOCK.search(text):
        return Fault(ErrorCode.REFUSED, what)
    if status in (400, 422) and _BAD_LOCATION.search(text):
        return Fault(ErrorCode.PROVIDER_ERROR, what, Remedy.DROP_LOCATION)
    if advice := _advice(status, text):
        return faults.bad_setup(f"{what}: {advice}")
    return Fault(ErrorCode.PROVIDER_ERROR, what)


def _advice(status: int, text: str) -> str | None:
    by_wording = (advice for wording, advice in _ADVICE_BY_WORDING.items() if wording.search(text))
    return _ADVICE_BY_STATUS.get(status) or next(by_wording, None)


def _wait_s(reply: Reply, text: str, now: float) -> float | None:
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", milliseconds := reply.header("retry-after-ms")):
        return float(milliseconds) / 1000
    if delay := _RETRY_DELAY.search(text):
        return float(delay[1])
    return reply.retry_after_s(now)
