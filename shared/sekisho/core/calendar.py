"""Days and months in the billing time zone. A month is its `YYYY-MM` text."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from sekisho.core.errors import Invalid

# Only spellings that put the year first: 01/02/2026 means different days to different people.
_MONTH = re.compile(r"(2[0-9]{3})[-/.年]([0-9]{1,2})月?|(2[0-9]{3})([0-9]{2})")
_DAY = re.compile(
    r"(2[0-9]{3})[-/.年]([0-9]{1,2})[-/.月]([0-9]{1,2})日?|(2[0-9]{3})([0-9]{2})([0-9]{2})"
)


@dataclass(frozen=True, slots=True)
class Calendar:
    zone: ZoneInfo

    def day(self, instant: datetime) -> date:
        return instant.astimezone(self.zone).date()

    def month(self, instant: datetime) -> str:
        return month_of(self.day(instant))

    def midnight(self, day: date) -> datetime:
        """The instant at which `day` begins."""
        return datetime.combine(day, time.min, self.zone)


def month_of(day: date) -> str:
    return day.isoformat()[:7]


def first_day(month: str) -> date:
    return date.fromisoformat(f"{month}-01")


def last_day(month: str) -> date:
    return first_day(add_months(month, 1)) - timedelta(days=1)


def add_months(month: str, count: int) -> str:
    year, index = divmod(int(month[:4]) * 12 + int(month[5:]) - 1 + count, 12)
    return f"{year:04d}-{index + 1:02d}"


def months_between(first: date, last: date) -> list[str]:
    count = (last.year - first.year) * 12 + last.month - first.month + 1
    return [add_months(month_of(first), step) for step in range(count)]


def parse_month(text: str) -> str:
    return month_of(_parse(_MONTH, text, "month", "2026-05"))


def parse_day(text: str) -> date:
    return _parse(_DAY, text, "date", "2026-05-31")


def _parse(pattern: re.Pattern[str], text: str, kind: str, example: str) -> date:
    match = pattern.fullmatch(unicodedata.normalize("NFKC", text).strip())
    numbers = [int(part) for part in match.groups() if part] if match else []
    try:
        year, month, day = [*numbers, 1][:3]
        return date(year, month, day)
    except ValueError:
        raise Invalid(f"{text[:40]!r} is not a {kind}; write it like {example}") from None
