"""Reading a task as a partner offers it."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from sekisho.core.errors import Invalid
from sekisho.core.jsontext import LONE_SURROGATE
from sekisho.feed.market import UnknownRegion, market_for
from sekisho.feed.partner import Model, Partner, model_key
from sekisho.feed.protocol import pick
from sekisho.feed.providers.answers import ErrorCode, Failure, Question

MAX_ID_CHARS = 256
MAX_PROMPT_CHARS = 100_000
MAX_BRAND_CHARS = 500
_YEAR_3000_S = 32_503_680_000
_NOT_IN_AN_ID = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Order(NamedTuple):
    """What a valid task asks, and of which model."""

    model: Model
    question: Question


def id_of(partner: Partner, offer: object) -> str | None:
    """None if no result could be addressed to it. A server would read dots as a path."""
    found = pick(partner.protocol.fields.task_id, offer) if isinstance(offer, dict) else None
    if isinstance(found, bool) or not isinstance(found, str | int):
        return None
    task_id = str(found)
    usable = len(task_id) <= MAX_ID_CHARS and task_id.strip() not in ("", ".", "..")
    return task_id if usable and not _NOT_IN_AN_ID.search(task_id) else None


def model_name_of(partner: Partner, offer: object) -> str:
    name = pick(partner.protocol.fields.model, offer)
    return model_key(str(name)) if isinstance(name, str | int) else ""


def model_of(partner: Partner, offer: object) -> Model | None:
    return partner.models.get(model_name_of(partner, offer))


def deadline_of(partner: Partner, offer: object) -> int | None:
    """Seconds since the epoch. Raises `Invalid`."""
    found = pick(partner.protocol.fields.deadline, offer)
    if found is None or (isinstance(found, str) and not found.strip()):
        return None
    # An unset time, such as 0 or Go's year 1, would otherwise expire its task without a word.
    if not (seconds := _seconds(found)) or seconds < 0:
        raise Invalid("its deadline is not a time after 1970, in ISO 8601 or since the epoch")
    return seconds


def _seconds(time: object) -> int | None:
    """A time without an offset is UTC. A number too large for seconds is milliseconds."""
    if isinstance(time, str) and re.fullmatch(r"[0-9]{10,13}", time.strip()):
        time = int(time)
    if isinstance(time, str):
        try:
            instant = datetime.fromisoformat(time.strip().upper())
            return int(instant.replace(tzinfo=instant.tzinfo or UTC).timestamp())
        except (ValueError, OverflowError):
            return None
    if isinstance(time, bool) or not isinstance(time, int | Decimal):
        return None
    if not 0 < time < 1000 * _YEAR_3000_S:
        return None
    return int(time) if time < _YEAR_3000_S else int(time) // 1000


def read_order(partner: Partner, offer: object) -> Order | Failure:
    fields = partner.protocol.fields
    try:
        if pick(fields.model, offer) in (None, ""):
            raise Invalid("it names no model")
        if not (model := model_of(partner, offer)):
            return _refusal(ErrorCode.MODEL_NOT_SUPPORTED, "the partner's file lacks its model")
        prompt = _text(fields.prompt, offer, "prompt", MAX_PROMPT_CHARS)
        if not prompt.strip():
            raise Invalid("it has no prompt")
        brand = _text(fields.brand, offer, "brand", MAX_BRAND_CHARS)
        region = _text(fields.region, offer, "region", MAX_BRAND_CHARS)
        language = _text(fields.language, offer, "language", MAX_BRAND_CHARS)
        deadline_of(partner, offer)
        return Order(model, Question(prompt, brand, market_for(region, language)))
    except UnknownRegion as error:
        return _refusal(ErrorCode.REGION_NOT_SUPPORTED, str(error))
    except Invalid as error:
        return _refusal(ErrorCode.INVALID_TASK, str(error))


def _text(expression: str, offer: object, role: str, most_chars: int) -> str:
    found = pick(expression, offer)
    if found is None:
        return ""
    if not isinstance(found, str) or len(found) > most_chars:
        raise Invalid(f"its {role} is not text of at most {most_chars:,} characters")
    if LONE_SURROGATE.search(found):
        raise Invalid(f"its {role} is not valid Unicode")
    return found


def _refusal(code: ErrorCode, reason: str) -> Failure:
    """A failure that no platform was asked for."""
    return Failure(code, reason, cost_micro_usd=0)
