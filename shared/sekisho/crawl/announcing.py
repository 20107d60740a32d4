"""The hand-over from the meter to the worker that sends webhooks and counts paths."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from sekisho.core.batches import batched
from sekisho.core.runtime import Runtime
from sekisho.ledger.entries import Entry

_CRAWLS_PER_NOTICE = 10  # with paths of 8 KB, that is still under the queue's 100 KB


class BilledCrawl(Struct, frozen=True):
    id: str
    at: datetime
    crawler_model: str
    url_path: str
    charge_micro_yen: int
    share_micro_yen: int


class Notice(Struct, frozen=True):
    """One without crawls only wakes the worker, for deliveries that have come due."""

    site_id: str
    crawls: list[BilledCrawl] = []


def announce(runtime: Runtime, entries: Iterable[Entry]) -> None:
    """Call it with crawls that are in the ledger, new or not, before forgetting their events.

    Announcing a crawl again is harmless. Those that cost nothing are left out.
    """
    by_site: dict[str, list[BilledCrawl]] = {}
    for entry in entries:
        if (terms := entry.terms).price_micro_yen:
            by_site.setdefault(terms.payee, []).append(
                BilledCrawl(
                    entry.id,
                    entry.at,
                    terms.item,
                    str(entry.detail["url_path"]),
                    terms.price_micro_yen,
                    terms.share_micro_yen,
                )
            )
    for site_id, crawls in by_site.items():
        notices = (Notice(site_id, batch) for batch in batched(crawls, _CRAWLS_PER_NOTICE))
        runtime.queue("NOTICES_QUEUE").send(notices, group=site_id)
