"""Usage, revenue, who is not paying, and what is for sale."""

from fastapi import Response
from pydantic import BaseModel

from sekisho.api.access import ReportedKey, ReportedSite
from sekisho.api.downloads import revenue_csv
from sekisho.api.parameters import Cursor, Days, Limit, Month
from sekisho.api.routing import CSV_REPLY, AppRuntime, api_router
from sekisho.api.views import Listing
from sekisho.crawl import discovery, reports
from sekisho.crawl.crawlers import CRAWLERS, CrawlerType
from sekisho.crawl.top_paths import Ranking, top_paths
from sekisho.ledger.books import Books

router = api_router("Reports")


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


@router.get("/revenue/report.csv", responses={200: CSV_REPLY})
def download_revenue(runtime: AppRuntime, site: ReportedSite, month: Month) -> Response:
    return revenue_csv(runtime, site, month)


@router.get("/revenue/top-paths")
def read_top_paths(
    runtime: AppRuntime, site: ReportedSite, month: Month, limit: Limit = 20
) -> Ranking:
    return top_paths(runtime, month, Books(runtime).in_period(month, payee=site.id), limit)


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
