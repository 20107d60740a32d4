"""A site's best-earning paths, worked out from the ledger when someone asks.

Counting paths as crawls arrive would cost more than billing them. So a busy month is sampled.
"""

from collections import Counter

from pydantic import BaseModel

from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.crawl.fields import Yen
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Source
from sekisho.ledger.lines import Line

_SAMPLE = 2000
_MOST_LINES = 100  # each costs a query
_READERS = 16


class PathRevenue(BaseModel):
    path: str
    crawls: int
    revenue_jpy: Yen


class Ranking(BaseModel):
    """If `crawls_counted` is less than the total, the items are a sample's own figures."""

    month: str
    total_crawls_billed: int
    crawls_counted: int
    items: list[PathRevenue]


def top_paths(runtime: Runtime, month: str, lines: list[Line], limit: int) -> Ranking:
    """`lines` are those of one site's statement for `month`."""
    billed = [line for line in lines if line.terms.source is Source.CRAWL and not line.terms.free]
    crawls: Counter[str] = Counter()
    earned_micro_yen: Counter[str] = Counter()
    for line, targets in _sample(runtime, billed):
        for target in targets:
            path = target.partition("?")[0]
            crawls[path] += 1
            earned_micro_yen[path] += line.terms.price_micro_yen
    return Ranking(
        month=month,
        total_crawls_billed=sum(line.quantity for line in billed),
        crawls_counted=crawls.total(),
        items=[
            PathRevenue(path=path, crawls=crawls[path], revenue_jpy=to_yen(micro_yen))
            for path, micro_yen in earned_micro_yen.most_common(limit)
        ],
    )


def _sample(runtime: Runtime, lines: list[Line]) -> list[tuple[Line, list[str]]]:
    """The newest paths of each line, in proportion, so the sample has the month's mix of prices."""
    richest = sorted(lines, key=lambda line: -line.amount_micro_yen)[:_MOST_LINES]
    total = max(sum(line.quantity for line in richest), _SAMPLE)
    books = Books(runtime)

    def newest(line: Line) -> tuple[Line, list[str]]:
        return line, books.newest_paths(line, max(line.quantity * _SAMPLE // total, 1))

    with runtime.threads(_READERS) as readers:
        return list(readers.map(newest, richest))
