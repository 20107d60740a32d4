"""The names of accounts: `instagram:ID`, `meta_ads:act_ID`, `ga4:ID`, or `SOURCE:*` for all."""

import re
import unicodedata
from enum import StrEnum
from typing import NamedTuple

from sekisho.core.errors import Invalid

EVERY = "*"

# Digits only, because an id becomes part of a URL's path. No leading zero, because Google reads
# 0123 as 123, and one account must not have a second name that a revocation misses.
_NUMBER = re.compile(r"[1-9][0-9]{0,29}")


class Source(StrEnum):
    INSTAGRAM = "instagram"
    META_ADS = "meta_ads"
    GA4 = "ga4"


class Scope(NamedTuple):
    source: Source
    account: str

    def __str__(self) -> str:
        return f"{self.source}:{self.account}"


def parse_scope(text: str) -> Scope:
    name, colon, account = (part.strip() for part in tidy(text).partition(":"))
    if not colon or name not in list(Source):
        raise Invalid(
            f"{text[:60]!r} is not a scope; write instagram:ID, meta_ads:act_ID, ga4:ID or SOURCE:*"
        )
    source = Source(name)
    return Scope(source, EVERY if account == EVERY else parse_account(source, account))


def parse_account(source: Source, text: str) -> str:
    """An account's id, whether or not it was written with the source's prefix."""
    match source:
        case Source.META_ADS:
            return "act_" + parse_number(tidy(text).removeprefix("act_"))
        case Source.GA4:
            return parse_number(tidy(text).removeprefix("properties/"))
    return parse_number(text)


def parse_number(text: str) -> str:
    if not _NUMBER.fullmatch(number := tidy(text)):
        raise Invalid(f"{text[:60]!r} is not an id; an id is a number such as 17841400000000001")
    return number


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
