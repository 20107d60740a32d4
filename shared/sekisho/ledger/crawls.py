"""Crawl entries as their payer and their publisher see them."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import chain, islice
from typing import NamedTuple

from sekisho.core.calendar import Calendar
from sekisho.core.errors import NotFound
from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.ledger.books import Books, lines_from
from sekisho.ledger.entries import Posted, Source
from sekisho.ledger.lines import Line
from sekisho.ledger.parties import Parties

_READERS = 16


class Crawl(NamedTuple):
    crawl_id: str
    timestamp: str
    period: str
    late: bool
    site_id: str
    site_domain: str
    api_key_id: str
    crawler_model: str
    crawler_type: str
    url_path: str
    charge_type: str
    charge_jpy: Decimal
    publisher_share_jpy: Decimal


def crawls(runtime: Runtime, lines: list[Line], after: str) -> Iterator[tuple[str, Crawl]]:
    """The crawls that `lines` count, each with its place as `Books.entries` gives it."""
    domains = Parties(runtime).names(line.terms.payee for line in lines)
    for place, posted in Books(runtime).entries(lines, after):
        yield place, _as_crawl(posted, domains, runtime.calendar)


def page_of_crawls(
    runtime: Runtime, lines: list[Line], after: str, limit: int
) -> tuple[list[Crawl], str | None]:
    """Up to `limit` crawls, and the `after` of the next page if there is one.

    The lines that the page needs are read side by side.
    """
    books, unread = Books(runtime), iter(lines_from(lines, after))
    wanted = limit + 1
    found: list[tuple[str, Posted]] = []

    def read(line: Line) -> list[tuple[str, Posted]]:
        return list(islice(books.entries([line], after, wanted), wanted))

    with runtime.threads(_READERS) as readers:
        while len(found) < wanted and (batch := _enough_for(wanted - len(found), unread)):
            found += chain.from_iterable(readers.map(read, batch))
    page = [posted for _, posted in found[:limit]]
    domains = Parties(runtime).names(posted.entry.terms.payee for posted in page)
    next_place = found[limit - 1][0] if len(found) > limit else None
    return [_as_crawl(posted, domains, runtime.calendar) for posted in page], next_place


def _enough_for(count: int, lines: Iterator[Line]) -> list[Line]:
    """The fewest of the next lines that hold `count` entries, or all that are left."""
    taken = []
    while count > 0 and (line := next(lines, None)):
        taken.append(line)
        count -= line.quantity
    return taken


def find_crawl(runtime: Runtime, crawl_id: str, only_of: str | None = None) -> Crawl:
    """With `only_of`, a crawl that the account neither paid for nor earned from is not found."""
    crawl_id = crawl_id.strip()[:200]
    found = Books(runtime).find({crawl_id, crawl_id.lower()} - {""})
    if posted := found.get(crawl_id) or found.get(crawl_id.lower()):
        terms = posted.entry.terms
        if terms.source is Source.CRAWL and only_of in (None, terms.payer, terms.payee):
            return _as_crawl(posted, Parties(runtime).names([terms.payee]), runtime.calendar)
    raise NotFound(f"there is no crawl {crawl_id[:40]!r}; a new one takes a few seconds to appear")


def _as_crawl(posted: Posted, domains: Mapping[str, str], calendar: Calendar) -> Crawl:
    entry, terms = posted.entry, posted.entry.terms
    return Crawl(
        entry.id,
        entry.at.astimezone(calendar.zone).isoformat(timespec="milliseconds"),
        posted.period,
        posted.late,
        terms.payee,
        domains.get(terms.payee, ""),
        terms.payer,
        terms.item,
        terms.variant,
        str(entry.detail.get("url_path", "")),
        "free" if terms.free else "billable",
        to_yen(terms.price_micro_yen),
        to_yen(terms.share_micro_yen),
    )
