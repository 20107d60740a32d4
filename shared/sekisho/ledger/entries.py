"""An entry: one thing sold once, and who pays and who earns."""

import re
from datetime import date, datetime
from enum import StrEnum

from msgspec import Struct

from sekisho.core import jsontext
from sekisho.core.calendar import month_of
from sekisho.core.clock import stamp
from sekisho.core.errors import Invalid
from sekisho.core.ids import digest

MAX_DETAIL_BYTES = 32_768  # keeps a full transaction under DynamoDB's 4 MB

_MAX_ITEM_CHARACTERS = 1000
_MAX_MEASURE = 10**15
_YEARS = range(2000, 3000)  # those that a report can be asked for
_NAME = re.compile(r"[A-Za-z0-9_.:-]{1,200}")


class Source(StrEnum):
    FEED = "feed"
    CRAWL = "crawl"
    CREDIT = "credit"


class Terms(Struct, frozen=True, kw_only=True):
    """What was sold, to whom and at what price. Entries on equal terms share a statement line."""

    source: Source
    payer: str
    payee: str = ""
    item: str
    variant: str = ""
    free: bool = False
    price_micro_yen: int
    share_micro_yen: int = 0

    def __post_init__(self) -> None:
        check_name("payer", self.payer)
        if self.payee or self.share_micro_yen:
            check_name("payee", self.payee)
        if len(self.item) + len(self.variant) > _MAX_ITEM_CHARACTERS:
            raise Invalid(f"what was sold must be named in {_MAX_ITEM_CHARACTERS:,} characters")
        if {type(self.price_micro_yen), type(self.share_micro_yen)} != {int}:
            raise Invalid("amounts are whole numbers of micro-yen")
        if not min(self.price_micro_yen, 0) <= self.share_micro_yen <= max(self.price_micro_yen, 0):
            raise Invalid("the payee's share must lie between zero and the price")
        if self.free and self.price_micro_yen:
            raise Invalid("a free entry has no price")

    @property
    def legs(self) -> dict[str, int]:
        """The movement on each side, in micro-yen. They sum to zero."""
        return {
            "payer": -self.price_micro_yen,
            "payee": self.share_micro_yen,
            "platform": self.price_micro_yen - self.share_micro_yen,
        }

    @property
    def code(self) -> str:
        return digest(jsontext.canonical(self))[:24]


class Entry(Struct, frozen=True, kw_only=True):
    """`measures` are counts that add up on the entry's line; `detail` stays with the entry.

    Whoever posts an entry again must send the same content, the time included.
    """

    id: str
    at: datetime
    terms: Terms
    measures: dict[str, int] = {}
    detail: dict[str, str | int] = {}

    def __post_init__(self) -> None:
        check_name("entry id", self.id)
        if self.at.tzinfo is None:
            raise Invalid("an entry's time needs a time zone")
        if self.at.year not in _YEARS:
            raise Invalid(f"an entry cannot be of the year {self.at.year}")
        if any(type(n) is not int or not 0 <= n <= _MAX_MEASURE for n in self.measures.values()):
            raise Invalid(f"measures are whole numbers from 0 to {_MAX_MEASURE:,}")
        if len(jsontext.dumps(self.detail)) > MAX_DETAIL_BYTES:
            raise Invalid(f"an entry's detail is limited to {MAX_DETAIL_BYTES:,} bytes")

    @property
    def fingerprint(self) -> str:
        content = [self.id, stamp(self.at), self.terms, self.measures, self.detail]
        return digest(jsontext.canonical(content))[:32]


class Posted(Struct, frozen=True):
    """An entry in the books. `period` is the month whose statements carry it."""

    entry: Entry
    day: date
    period: str

    @property
    def month(self) -> str:
        return month_of(self.day)

    @property
    def late(self) -> bool:
        return self.period != self.month


def check_name(role: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Invalid(f"the {role} {name[:40]!r} is not 1 to 200 letters, digits or _.:-")
