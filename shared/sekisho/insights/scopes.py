"""The names of accounts: `instagram:ID`, `meta_ads:act_ID`, `ga4:ID`, or `SOURCE:*` for all."""

import re
import unicodedata
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from sekisho.core.errors import Invalid

EVERY = "*"
MAX_SCOPES = 1000  # in one grant or revocation

# Digits only, because an id becomes part of a URL's path. No leading zero, because Google reads
# 0123 as 123, and one account must not have a second name that a revocation misses.
_NUMBER = re.compile(r"[1-9][0-9]{0,29}")


class Source(StrEnum):
    INSTAGRAM = "instagram"
    META_ADS = "meta_ads"
    GA4 = "ga4"


_ID_HINTS = {
    Source.INSTAGRAM: "an account's id is a number such as 17841400000000001, not its name",
    Source.META_ADS: "an ad account's id is like act_200000001",
    Source.GA4: "a GA4 property's id is a number such as 300000001, not its G- measurement id",
}


class Scope(NamedTuple):
    source: Source
    account: str

    def __str__(self) -> str:
        return f"{self.source}:{self.account}"


def parse_scopes(texts: Sequence[str]) -> list[str]:
    """Each scope once, in its one spelling. Commas may separate them too."""
    parts = [part for text in texts for part in tidy(text).split(",") if part.strip()]
    if not 0 < len(parts) <= MAX_SCOPES:
        raise Invalid(f"name 1 to {MAX_SCOPES} scopes at a time")
    return list(dict.fromkeys(str(parse_scope(part)) for part in parts))


def parse_scope(text: str) -> Scope:
    name, colon, account = (
        part.strip() for part in tidy(text).replace("meta-ads", "meta_ads").partition(":")
    )
    if not colon or name not in list(Source):
        raise Invalid(
            f"{text[:60]!r} is not a scope; write instagram:ID, meta_ads:act_ID, ga4:ID or SOURCE:*"
        )
    source = Source(name)
    return Scope(source, EVERY if account == EVERY else parse_account(source, account))


def parse_account(source: Source, text: str) -> str:
    """An account's id, whether or not it was written with the source's prefix."""
    prefix = {Source.META_ADS: "act_", Source.GA4: "properties/"}.get(source, "")
    if not _NUMBER.fullmatch(number := tidy(text).removeprefix(prefix)):
        raise Invalid(f"{text[:60]!r} is not an id; {_ID_HINTS[source]}")
    return f"act_{number}" if source is Source.META_ADS else number


def parse_number(text: str) -> str:
    """The id of anything else at Meta: a post, a story or a report run."""
    if not _NUMBER.fullmatch(number := tidy(text)):
        raise Invalid(f"{text[:60]!r} is not an id; an id is a number such as 17900000000000001")
    return number


def tidy(text: str) -> str:
    """Without differences of letter case, character width or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
