"""Yen as integer millionths. Nothing here accepts or returns a float."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

from sekisho.core.errors import Invalid

MICRO_PER_YEN = 1_000_000
MAX_YEN = 10**12

_WRITTEN = re.compile(r"(-?)¥? ?([1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]*)(\.[0-9]+)? ?(?:円|yen|jpy)?")


def parse_yen(value: str | int | Decimal) -> int:
    """Micro-yen for an amount of yen, also as people type it: `1.2`, `¥1,200`, `１２円`."""
    amount = _read(value) if isinstance(value, str) else Decimal(value)
    if not amount.is_finite() or amount.copy_abs() > MAX_YEN:
        raise Invalid(f"an amount must be a number of at most {MAX_YEN:,} yen")
    if amount != round(amount, 6):
        raise Invalid(f"{amount} yen has more than six decimal places")
    return int(amount * MICRO_PER_YEN)


def _read(text: str) -> Decimal:
    match = _WRITTEN.fullmatch(unicodedata.normalize("NFKC", text).strip().lower())
    if not match or not (match[2] or match[3]):
        raise Invalid(f"{text[:40]!r} is not an amount of yen; write it like 1200 or 1.5")
    return Decimal("".join(match.groups("")).replace(",", ""))


def to_yen(micro_yen: int) -> Decimal:
    """The exact amount, with no trailing zeros and no exponent."""
    whole, fraction = divmod(abs(micro_yen), MICRO_PER_YEN)
    sign = "-" if micro_yen < 0 else ""
    return Decimal(f"{sign}{whole}.{fraction:06d}".rstrip("0"))


def whole_yen(micro_yen: int) -> int:
    """Rounded down, as every total on a statement is."""
    return micro_yen // MICRO_PER_YEN


def scale(amount: int, factor: Decimal) -> int:
    """`amount` times `factor`, rounded down to the amount's own unit."""
    numerator, denominator = factor.as_integer_ratio()
    return amount * numerator // denominator


def apportion(parts_micro_yen: Sequence[int]) -> list[int]:
    """Whole yen for each part, adding up to the rounded total. Largest remainders round up."""
    parts_yen = [whole_yen(part) for part in parts_micro_yen]
    spare_yen = whole_yen(sum(parts_micro_yen)) - sum(parts_yen)
    places = sorted(range(len(parts_yen)), key=lambda at: -(parts_micro_yen[at] % MICRO_PER_YEN))
    for at in places[:spare_yen]:
        parts_yen[at] += 1
    return parts_yen
