"""Rollups. A line counts, day by day, one month's entries on the same terms.

Money is never accumulated: it is always a count times the unit price.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date

from sekisho.ledger.entries import Posted, Terms


@dataclass
class Line:
    terms: Terms
    month: str
    period: str
    days: Counter[date] = field(default_factory=Counter)
    measures: Counter[str] = field(default_factory=Counter)

    @property
    def id(self) -> str:
        return line_id(self.terms, self.month, self.period)

    @property
    def late(self) -> bool:
        return self.period != self.month

    @property
    def quantity(self) -> int:
        return self.days.total()

    @property
    def amount_micro_yen(self) -> int:
        return self.quantity * self.terms.price_micro_yen

    @property
    def share_micro_yen(self) -> int:
        return self.quantity * self.terms.share_micro_yen

    def within(self, first: date, last: date) -> "Line":
        """Only those days. Measures are kept by the month, so the result has none."""
        days = Counter({day: count for day, count in self.days.items() if first <= day <= last})
        return replace(self, days=days, measures=Counter())


def line_id(terms: Terms, month: str, period: str) -> str:
    return f"{month}.{period}.{terms.code}"


def roll_up(entries: Iterable[Posted]) -> list[Line]:
    lines: dict[tuple[Terms, str, str], Line] = {}
    for posted in entries:
        identity = (posted.entry.terms, posted.month, posted.period)
        if identity not in lines:
            lines[identity] = Line(*identity)
        lines[identity].days[posted.day] += 1
        lines[identity].measures.update(posted.entry.measures)
    return list(lines.values())
