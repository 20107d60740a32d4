"""A site's best-earning paths, worked out from the ledger when someone asks.

Counting paths as crawls arrive would cost more than billing them. So a busy month is sampled.
"""

from collections import Counter
from itertools import chain

from pydantic import BaseModel

from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.crawl.fields import Yen
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Entry, Source
from sekisho.ledger.lines import Line
from sekisho.ledger.selection import Selection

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


class TopPaths:
    def __init__(self, runtime: Runtime) -> None:
        self._books = Books(runtime)
        self._runtime = runtime

    def ranking(self, site_id: str, month: str, limit: int = 20) -> Ranking:
        billed = Selection(when=month, source=Source.CRAWL, payee=site_id, free=False)
        lines = billed.lines(self._books)
        crawls: Counter[str] = Counter()
        earned: Counter[str] = Counter()
        for entry in self._sample(lines):
            path = str(entry.detail["url_path"]).partition("?")[0]
            crawls[path] += 1
            earned[path] += entry.terms.price_micro_yen
        return Ranking(
            month=month,
            total_crawls_billed=sum(line.quantity for line in lines),
            crawls_counted=crawls.total(),
            items=[
                PathRevenue(path=path, crawls=crawls[path], revenue_jpy=to_yen(micro_yen))
                for path, micro_yen in earned.most_common(limit)
            ],
        )

    def _sample(self, lines: list[Line]) -> list[Entry]:
        """The newest of each line, in proportion, so the sample has the month's mix of prices."""
        richest = sorted(lines, key=lambda line: -line.amount_micro_yen)[:_MOST_LINES]
        total = max(sum(line.quantity for line in richest), _SAMPLE)

        def newest(line: Line) -> list[Entry]:
            return self._books.newest(line, max(line.quantity * _SAMPLE // total, 1))

        with self._runtime.threads(_READERS) as readers:
            return list(chain.from_iterable(readers.map(newest, richest)))
