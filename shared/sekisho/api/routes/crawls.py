"""The crawls behind a total: listed, looked up and downloaded."""

from decimal import Decimal
from typing import Annotated, Any, Literal, get_type_hints

from fastapi import Depends, Response
from pydantic import BaseModel, create_model

from sekisho.api.access import ApprovedCaller
from sekisho.api.downloads import crawls_csv
from sekisho.api.parameters import Cursor, Days, Limit
from sekisho.api.problems import Forbidden
from sekisho.api.routing import CSV_REPLY, AppRuntime, api_router
from sekisho.api.views import Listing
from sekisho.core import jsontext
from sekisho.core.calendar import parse_month
from sekisho.core.errors import Invalid
from sekisho.crawl.fields import AnyCase, Yen
from sekisho.crawl.reports import period_between
from sekisho.ledger.books import Books
from sekisho.ledger.crawls import Crawl, page_of_crawls
from sekisho.ledger.entries import Source
from sekisho.ledger.exports import Export, Exports
from sekisho.ledger.selection import Selection

router = api_router("Crawls")

_POLL_S = 5


# JSON shows an amount as a number, where pydantic would describe a `Decimal` as text.
_CRAWL_FIELDS: dict[str, Any] = {
    name: Yen if kind is Decimal else kind for name, kind in get_type_hints(Crawl).items()
}


class CrawlView(create_model("Crawl", **_CRAWL_FIELDS)):  # type: ignore[misc]
    """`period` is the month of the statement that carries it."""


class ExportView(BaseModel):
    export_id: str
    status: Literal["running", "ready"]
    rows: int
    url: str | None


def _selection(
    runtime: AppRuntime,
    caller: ApprovedCaller,
    days: Days,
    month: str = "",
    site_id: Annotated[str, AnyCase] = "",
    api_key_id: Annotated[str, AnyCase] = "",
    crawler_model: Annotated[str, AnyCase] = "",
    charge_type: Annotated[Literal["free", "billable"] | None, AnyCase] = None,
) -> Selection:
    """`month` selects what revenue and statements count; `from` and `to`, what usage does."""
    if month and any(days):
        raise Invalid("give either month, or from and to")
    if not (caller.key or caller.site or caller.is_operator):
        raise Forbidden("this needs an API key or a site's owner token")
    if caller.key:
        api_key_id = caller.reach_key(runtime, api_key_id or caller.account).id
    if caller.site:
        site_id = caller.reach_site(runtime, site_id or caller.account).id
    period = period_between(*days, today=runtime.calendar.day(runtime.clock.now()))
    return Selection(
        when=parse_month(month) if month else (period.first, period.last),
        source=Source.CRAWL,
        payer=api_key_id,
        payee=site_id,
        item=crawler_model,
        free=charge_type == "free" if charge_type else None,
    )


Selected = Annotated[Selection, Depends(_selection)]


@router.get("/crawls")
def list_crawls(
    runtime: AppRuntime, selection: Selected, cursor: Cursor = "", limit: Limit = 100
) -> Listing[CrawlView]:
    """Grouped by site, model and price, and oldest first within each group."""
    page, next_place = page_of_crawls(runtime, selection.lines(Books(runtime)), cursor, limit)
    return Listing(items=list(map(_view, page)), next_cursor=next_place)


@router.get("/crawls.csv", responses={200: CSV_REPLY, 202: {"model": ExportView}})
def download_crawls(runtime: AppRuntime, caller: ApprovedCaller, selection: Selected) -> Response:
    """A large file is written in the background: the reply is then 202, and names the export."""
    result = crawls_csv(runtime, caller.account, selection)
    if isinstance(result, Response):
        return result
    headers = {"Location": f"/v1/exports/{result.id}", "Retry-After": str(_POLL_S)}
    body = jsontext.dumps(_export_view(Exports(runtime), result).model_dump())
    return Response(body, 202, headers, "application/json")


@router.get("/crawls/{crawl_id}")
def read_crawl(runtime: AppRuntime, caller: ApprovedCaller, crawl_id: str) -> CrawlView:
    return _view(caller.reach_crawl(runtime, crawl_id))


@router.get("/exports/{export_id}")
def read_export(runtime: AppRuntime, caller: ApprovedCaller, export_id: str) -> ExportView:
    """Once it is ready, `url` downloads it for five minutes, without a token."""
    exports = Exports(runtime)
    return _export_view(exports, exports.get(caller.account, export_id))


def _view(crawl: Crawl) -> CrawlView:
    return CrawlView(**crawl._asdict())


def _export_view(exports: Exports, export: Export) -> ExportView:
    return ExportView(
        export_id=export.id,
        status="ready" if export.ready else "running",
        rows=export.rows,
        url=exports.link(export) if export.ready else None,
    )
