"""The hand-over from the meter to the worker that sends webhooks."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from sekisho.core import jsontext
from sekisho.core.batches import batched
from sekisho.core.runtime import Runtime
from sekisho.crawl.webhooks.endpoints import Endpoints
from sekisho.ledger.entries import Entry

_NOTICE_BYTES = 60_000  # SQS charges for each 64 KB


class BilledCrawl(Struct, frozen=True):
    id: str
    at: datetime
    crawler_model: str
    url_path: str
    charge_micro_yen: int
    share_micro_yen: int


class Notice(Struct, frozen=True):
    """`replay_from` is a place in the log. A notice with neither only wakes the worker."""

    site_id: str
    crawls: list[BilledCrawl] = []
    replay_from: str = ""


def notify(runtime: Runtime, notice: Notice, delay_s: float = 0) -> None:
    runtime.queue("NOTICES_QUEUE").send([notice], delay_s=delay_s, group=notice.site_id)


def announce(runtime: Runtime, entries: Iterable[Entry]) -> None:
    """Call it with crawls that are in the ledger, new or not, before forgetting their events.

    Announcing a crawl again is harmless. Those that cost nothing are left out, and so are those of
    a site with no webhook. That is looked up afresh, so that a new webhook misses no crawl.
    """
    by_site: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.terms.price_micro_yen:
            by_site.setdefault(entry.terms.payee, []).append(entry)
    for site_id in Endpoints(runtime).sites_with_one(by_site):
        crawls = [_billed(entry) for entry in by_site[site_id]]
        longest = max(len(jsontext.dumps(crawl)) for crawl in crawls)
        for batch in batched(crawls, _NOTICE_BYTES // longest):
            notify(runtime, Notice(site_id, batch))


def _billed(entry: Entry) -> BilledCrawl:
    terms, path = entry.terms, str(entry.detail["url_path"])
    return BilledCrawl(
        entry.id, entry.at, terms.item, path, terms.price_micro_yen, terms.share_micro_yen
    )
