"""Who is not paying: AI crawls that brought no valid credentials, by site, day and crawler."""

from collections.abc import Iterator
from datetime import date

from msgspec import Struct

from sekisho.core.items import Key, from_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Update
from sekisho.crawl.crawlers import Crawler

_KEPT_S = 400 * 86_400


class UnpaidDay(Struct, frozen=True, kw_only=True):
    """`missed_micro_yen` is the publisher's share, had each of these crawls been billed."""

    day: date
    token: str
    company: str
    model: str
    served: int = 0
    refused: int = 0
    missed_micro_yen: int = 0


class Unpaid:
    """These are estimates, not money: a crash can lose a count, and a retry can repeat one."""

    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("COUNTERS_TABLE")
        self._runtime = runtime

    def count(self, site_id: str, crawler: Crawler, *, served: bool, share_micro_yen: int) -> None:
        now = self._runtime.clock.now()
        day = self._runtime.calendar.day(now).isoformat()
        who = {"token": crawler.token, "company": crawler.company, "model": crawler.model}
        self._table.write(
            Update(
                Key(f"unpaid#{site_id}", f"{day}#{crawler.token}"),
                set={"day": day, "expires": int(now.timestamp()) + _KEPT_S, **who},
                add={"served" if served else "refused": 1, "missed_micro_yen": share_micro_yen},
            )
        )

    def between(self, site_id: str, first: date, last: date) -> Iterator[UnpaidDay]:
        """In order of day. Both ends are included."""
        items = self._table.query(f"unpaid#{site_id}", between=(f"{first}#", f"{last}#~"))
        return (from_item(item, UnpaidDay) for item in items)
