"""What each path of a site has earned, by month. An index keeps the best earners first."""

from collections.abc import Iterable
from itertools import islice

from pydantic import BaseModel

from sekisho.core.ids import digest
from sekisho.core.items import Key
from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put, Update
from sekisho.crawl.announcing import BilledCrawl
from sekisho.crawl.fields import Yen
from sekisho.crawl.once import REMEMBERED_S, write_once

_LONGEST_PATH = 600  # keeps a counter within one write unit
_KEPT_S = 400 * 86_400


class PathRevenue(BaseModel):
    path: str
    crawls: int
    revenue_jpy: Yen


class TopPaths:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("NOTICES_TABLE")
        self._runtime = runtime

    def count(self, site_id: str, crawls: Iterable[BilledCrawl]) -> None:
        now = int(self._runtime.clock.time())

        def marker(crawl: BilledCrawl) -> Put:
            return Put(Key(f"counted#{crawl.id}"), {"expires": now + REMEMBERED_S}, when=ABSENT)

        def additions(new: list[BilledCrawl]) -> list[Update]:
            charges: dict[tuple[str, str], list[int]] = {}
            for crawl in new:
                partition = _partition(site_id, self._runtime.calendar.month(crawl.at))
                path = crawl.url_path.partition("?")[0][:_LONGEST_PATH]
                charges.setdefault((partition, path), []).append(crawl.charge_micro_yen)
            return [
                Update(
                    Key(partition, digest(path)[:32]),
                    set={"path": path, "rank_pk": partition},
                    default={"expires": now + _KEPT_S},
                    add={"crawls": len(amounts), "rank_sk": sum(amounts)},
                )
                for (partition, path), amounts in charges.items()
            ]

        write_once(self._table, crawls, marker, additions)

    def best(self, site_id: str, month: str, limit: int = 20) -> list[PathRevenue]:
        items = self._table.query(
            _partition(site_id, month), index="rank", descending=True, page_size=limit
        )
        return [
            PathRevenue(
                path=each["path"], crawls=each["crawls"], revenue_jpy=to_yen(each["rank_sk"])
            )
            for each in islice(items, limit)
        ]


def _partition(site_id: str, month: str) -> str:
    return f"paths#{site_id}#{month}"
