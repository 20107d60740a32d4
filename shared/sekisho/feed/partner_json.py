"""JSON from and to a partner. A flaw in one task must not make its whole page unreadable."""

import json
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import msgspec

from sekisho.core import jsontext
from sekisho.core.errors import Invalid
from sekisho.core.jsontext import LONE_SURROGATE
from sekisho.core.outbound import TooLarge


def read_page(body: bytes) -> object:
    """Raises `Invalid` only if the tasks cannot be told apart, and `TooLarge`.

    `NaN`, which Python writes for a missing value, is read as null. A byte that is not UTF-8
    becomes a lone surrogate, which fails a task only if we need the field that holds it.
    """
    try:
        jsontext.check_breadth(body)
    except jsontext.TooManyValues as error:
        raise TooLarge(f"the page's {error}") from None
    try:
        return json.loads(
            body.decode("utf-8-sig", "surrogateescape"),
            strict=False,
            parse_constant=lambda _: None,
            parse_int=partial(_number, int),
            parse_float=partial(_number, Decimal),
        )
    except RecursionError:
        raise Invalid("the gateway's page is nested too deeply") from None
    except ValueError as error:
        raise Invalid(f"the gateway's page is not valid JSON: {error}") from None


def _number(kind: Callable[[str], object], written: str) -> object:
    """None if it is too large for Python to hold."""
    try:
        return kind(written)
    except (ValueError, ArithmeticError):
        return None


def verbatim(value: object) -> bytes:
    """JSON of a partner's own values, even text that it has cut in the middle of an emoji."""
    try:
        return jsontext.dumps(value)
    except UnicodeEncodeError:
        return jsontext.dumps(_escaped(value))


def _escaped(value: object) -> object:
    if isinstance(value, dict):
        return {LONE_SURROGATE.sub("\ufffd", name): _escaped(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_escaped(each) for each in value]
    return msgspec.Raw(json.dumps(value).encode()) if isinstance(value, str) else value
