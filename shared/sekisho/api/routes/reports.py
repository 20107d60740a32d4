"""Usage, revenue, who is not paying, and what is for sale."""

from datetime import date
from typing import Annotated

from fastapi import Depends, Query
from pydantic import BaseModel

from sekisho.api.access import ReportedKey, ReportedSite
from sekisho.api.routing import AppRuntime, Cursor, Limit, Listing, api_router
from sekisho.core.calendar import parse_day, parse_month
from sekisho.crawl import discovery, reports
from sekisho.crawl.crawlers import CRAWLERS, CrawlerType
from sekisho.crawl.top_paths import Ranking, TopPaths

router = api_router("Reports")


async def _days(
    first: Annotated[str, Query(alias="from", examples=["2026-05-01"])] = "",
    last: Annotated[str, Query(alias="to", examples=["2026-05-31"])] = "",
) -> tuple[date | None, date | None]:
    return parse_day(first) if first else None, parse_day(last) if last else None


async def _month(
    runtime: AppRuntime, month: Annotated[str, Query(examples=["2026-05"])] = ""
) -> str:
    return parse_month(month) if month else runtime.calendar.month(runtime.clock.now())


Days = Annotated[tuple[date | None, date | None], Depends(_days)]
Month = Annotated[str, Depends(_month)]


class KnownCrawler(BaseModel):
    user_agent: str
    company: str
    crawler_model: str
    crawler_type: CrawlerType


class KnownCrawlers(BaseModel):
    items: list[KnownCrawler]


@router.get("/billing/usage")
def read_usage(runtime: AppRuntime, key: ReportedKey, days: Days) -> reports.Usage:
    return reports.usage(runtime, key.id, *days)


@router.get("/revenue/report")
def read_revenue(runtime: AppRuntime, site: ReportedSite, month: Month) -> reports.Revenue:
    return reports.revenue(runtime, site.id, month)


@router.get("/revenue/top-paths")
def read_top_paths(
    runtime: AppRuntime, site: ReportedSite, month: Month, limit: Limit = 20
) -> Ranking:
    return TopPaths(runtime).ranking(site.id, month, limit)


@router.get("/revenue/unpaid")
def read_unpaid(runtime: AppRuntime, site: ReportedSite, days: Days) -> reports.NotPaying:
    return reports.not_paying(runtime, site.id, *days)


@router.get("/discovery")
def discover_sites(
    runtime: AppRuntime, key: ReportedKey, cursor: Cursor = "", limit: Limit = 50
) -> Listing[discovery.SiteOffers]:
    page = discovery.discover(runtime, key, cursor=cursor, limit=limit)
    return Listing(items=page.items, next_cursor=page.cursor)


@router.get("/crawlers")
def list_crawlers() -> KnownCrawlers:
    """The names that prices and rules can use."""
    return KnownCrawlers(
        items=[
            KnownCrawler(
                user_agent=each.token,
                company=each.company,
                crawler_model=each.model,
                crawler_type=each.type,
            )
            for each in CRAWLERS
        ]
    )
