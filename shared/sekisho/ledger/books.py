"""Reading the ledger. Totals come from lines; entries are read only to be listed."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import islice

from sekisho.core.calendar import months_between
from sekisho.core.clock import stamp
from sekisho.core.items import just_after, key_of
from sekisho.core.runtime import Runtime
from sekisho.ledger import storage
from sekisho.ledger.entries import Posted
from sekisho.ledger.lines import Line
from sekisho.ledger.periods import Periods


class Books:
    """Lines come in the order of their ids. Give `payer` or `payee`, or neither for everyone's."""

    def __init__(self, runtime: Runtime) -> None:
        self._entries = runtime.table("ENTRIES_TABLE")
        self._books = runtime.table("BOOKS_TABLE")
        self._calendar = runtime.calendar
        self.periods = Periods(self._books)

    def in_month(self, month: str, *, payer: str = "", payee: str = "") -> list[Line]:
        """What happened in `month`, whichever statement carries it."""
        if payee:
            keys = self._books.query(storage.payee_partition(payee, month), index="payee")
            items = list(self._books.get_many(map(key_of, keys)))
        else:
            shards = [storage.shard_of(payer)] if payer else range(storage.SHARDS)
            items = [
                item
                for shard in shards
                for item in self._books.query(
                    storage.lines_partition(month, shard), prefix=payer and f"{payer}#"
                )
            ]
        return sorted(map(storage.read_line, items), key=lambda line: line.id)

    def between(self, first: date, last: date, *, payer: str = "", payee: str = "") -> list[Line]:
        """What happened on the days from `first` to `last`, both included."""
        lines = (
            line.within(first, last)
            for month in months_between(first, last)
            for line in self.in_month(month, payer=payer, payee=payee)
        )
        return [line for line in lines if line.quantity]

    def in_period(self, period: str, *, payer: str = "", payee: str = "") -> list[Line]:
        """What the statements for `period` carry, late entries of earlier months included."""
        return [
            line
            for month in self.periods.months_in(period)
            for line in self.in_month(month, payer=payer, payee=payee)
            if line.period == period
        ]

    def entries(
        self, lines: Iterable[Line], after: str = "", page_size: int | None = None
    ) -> Iterator[tuple[str, Posted]]:
        """The entries that `lines` count, line by line and oldest first within each.

        Each comes with its place, which can be given as `after` to go on from there.
        """
        last_line, _, last_position = after.partition("/")
        for line in lines_from(lines, after):
            start = stamp(self._calendar.midnight(min(line.days)))
            end = stamp(self._calendar.midnight(max(line.days) + timedelta(days=1)))
            if line.id == last_line:
                start = max(start, just_after(last_position))
            if start <= end:
                items = self._entries.query(
                    line.id, index="line", between=(start, end), page_size=page_size
                )
                for item in items:
                    yield f"{line.id}/{item['line_sk']}", storage.read_entry(item)

    def newest_paths(self, line: Line, count: int) -> list[str]:
        """What the line's last `count` crawls fetched."""
        items = self._entries.query(
            line.id, index="line", descending=True, page_size=count, only=["detail.url_path"]
        )
        return [item.get("detail", {}).get("url_path", "") for item in islice(items, count)]

    def find(self, entry_ids: Iterable[str]) -> dict[str, Posted]:
        items = self._entries.get_many(map(storage.entry_key, entry_ids))
        return {item["id"]: storage.read_entry(item) for item in items}


def lines_from(lines: Iterable[Line], place: str) -> list[Line]:
    """In the order of their ids, from the one that holds a place given by `Books.entries`."""
    first_id = place.partition("/")[0]
    return sorted((line for line in lines if line.id >= first_id), key=lambda line: line.id)
