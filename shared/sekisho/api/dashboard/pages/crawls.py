"""The crawls behind a total: listed, looked up and downloaded."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Response
from msgspec.structs import replace

from sekisho.api.dashboard.guards import ApprovedCaller, OwnKey, OwnSite, Visiting
from sekisho.api.dashboard.visits import Visit
from sekisho.api.downloads import crawls_csv
from sekisho.api.parameters import Cursor, Days, Month
from sekisho.core.errors import NotFound
from sekisho.crawl.reports import period_between
from sekisho.ledger.books import Books
from sekisho.ledger.crawls import find_crawl, page_of_crawls
from sekisho.ledger.entries import Source
from sekisho.ledger.exports import Exports
from sekisho.ledger.selection import Selection

router = APIRouter()

_PAGE = 50
_POLL_S = 5


async def _asked(
    visit: Visiting,
    month: Month,
    days: Days,
    site: str = "",
    model: str = "",
    charge: Literal["", "free", "billable"] = "",
) -> Selection:
    """A statement's month, or else days. The page then narrows it to its own account."""
    period = period_between(*days, today=visit.today)
    return Selection(
        when=(period.first, period.last) if any(days) else month,
        source=Source.CRAWL,
        payee=site,
        item=model,
        free=charge == "free" if charge else None,
    )


Asked = Annotated[Selection, Depends(_asked)]


@router.get("/sites/{site_id}/crawls")
def site_crawls(visit: Visiting, site: OwnSite, asked: Asked, cursor: Cursor = "") -> Response:
    return _listing(visit, replace(asked, payee=site.id), cursor, site=site)


@router.get("/keys/{key_id}/crawls")
def key_crawls(visit: Visiting, key: OwnKey, asked: Asked, cursor: Cursor = "") -> Response:
    return _listing(visit, replace(asked, payer=key.id), cursor, key=key)


@router.get("/sites/{site_id}/crawls.csv")
def download_site_crawls(
    visit: Visiting, caller: ApprovedCaller, site: OwnSite, asked: Asked
) -> Response:
    return _download(visit, caller.account, replace(asked, payee=site.id))


@router.get("/keys/{key_id}/crawls.csv")
def download_key_crawls(
    visit: Visiting, caller: ApprovedCaller, key: OwnKey, asked: Asked
) -> Response:
    return _download(visit, caller.account, replace(asked, payer=key.id))


@router.get("/exports/{export_id}")
def export(visit: Visiting, caller: ApprovedCaller, export_id: str) -> Response:
    exports = Exports(visit.runtime)
    found = exports.get(caller.account, export_id)
    page = visit.page("export", export=found, url=exports.link(found) if found.ready else "")
    if not found.ready:
        page.headers["Refresh"] = str(_POLL_S)
    return page


def _listing(visit: Visit, selection: Selection, cursor: str, **whose: Any) -> Response:
    runtime = visit.runtime
    if wanted := visit.query.get("crawl_id"):
        try:
            found = [find_crawl(runtime, wanted, only_of=selection.payer or selection.payee)]
        except NotFound:
            found = []
        return visit.page("crawls", crawls=found, selection=None, next_place=None, **whose)
    lines = selection.lines(Books(runtime))
    page, next_place = page_of_crawls(runtime, lines, cursor, _PAGE)
    return visit.page(
        "crawls", crawls=page, selection=selection, lines=lines, next_place=next_place, **whose
    )


def _download(visit: Visit, owner: str, selection: Selection) -> Response:
    result = crawls_csv(visit.runtime, owner, selection)
    if isinstance(result, Response):
        return visit.reply(result)
    return visit.go(f"/exports/{result.id}")
