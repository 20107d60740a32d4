"""JSON in which a fraction is a `Decimal`, so that amounts and others' values stay exact."""

import json
import re
from decimal import Decimal
from itertools import islice
from typing import Any

import msgspec

from sekisho.core.errors import Invalid

MAX_DEPTH = 64
MAX_VALUES = 500_000  # names included; a value can take thirty times the memory of its text
LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")  # JSON can spell one, and UTF-8 cannot

_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{]|[\w.+-]++', re.DOTALL)
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_CANONICAL = msgspec.json.Encoder(decimal_format="number", order="sorted")


class TooManyValues(Invalid):
    """The text may be sound JSON, so the remedy is to ask for less."""


def dumps(value: object) -> bytes:
    """Compact UTF-8. Structs, dataclasses, enums and dates are encoded too."""
    return _ENCODER.encode(value)


def canonical(value: object) -> bytes:
    """The same bytes whatever the order of keys: what to hash."""
    return _CANONICAL.encode(value)


def loads(text: str | bytes) -> Any:
    """Parse JSON from outside. Raises `Invalid`, without quoting the text."""
    check_breadth(text)
    try:
        value = json.loads(text, parse_float=Decimal, parse_constant=_refuse)
    except RecursionError:
        raise _too_deep() from None
    except (ValueError, ArithmeticError) as error:
        raise Invalid(f"not valid JSON: {error}") from None
    if is_too_deep(value):
        raise _too_deep()
    return value


def mended(value: Any) -> Any:
    """Text cut inside an emoji ends in a lone surrogate, which becomes U+FFFD here."""
    try:
        dumps(value)
    except UnicodeEncodeError:
        return _without_lone_surrogates(value)
    return value


def _without_lone_surrogates(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(map(_without_lone_surrogates, value.items()))
    if isinstance(value, list | tuple):
        return [_without_lone_surrogates(each) for each in value]
    return LONE_SURROGATE.sub("\ufffd", value) if isinstance(value, str) else value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")


def check_breadth(text: str | bytes) -> None:
    """Call it before parsing, which would spend the memory. Raises `TooManyValues`."""
    if len(text) > MAX_VALUES:
        values = _VALUE.finditer(text.encode(errors="replace") if isinstance(text, str) else text)
        if any(islice(values, MAX_VALUES, None)):
            raise TooManyValues(f"JSON holds more than {MAX_VALUES:,} values")


def is_too_deep(value: object) -> bool:
    """Whether `loads` would refuse this value's JSON for its nesting."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        holders = [node for node in level if isinstance(node, dict | list)]
        if not holders:
            return False
        level = [
            child
            for node in holders
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    return True


def _too_deep() -> Invalid:
    return Invalid(f"JSON is nested more than {MAX_DEPTH} levels deep")
