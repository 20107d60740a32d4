"""CSV downloads, for the API and the dashboard alike."""

from fastapi import Response

from sekisho.core import spreadsheet
from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.crawl import reports
from sekisho.crawl.sites import Site
from sekisho.ledger.books import Books
from sekisho.ledger.crawls import Crawl, page_of_crawls
from sekisho.ledger.exports import Export, Exports
from sekisho.ledger.selection import Selection
from sekisho.ledger.statements import Statement, Statements
from sekisho.ledger.totals import InvoiceTotals, rows

# Past either bound a file is written in the background: Lambda's reply holds at most 6 MB, which
# base64 can inflate by a third, and each line costs a query.
_INLINE_BYTES = 4_000_000
_INLINE_CRAWLS = 10_000
_INLINE_LINES = 200


def revenue_csv(runtime: Runtime, site: Site, month: str) -> Response:
    """A row per model. The month's totals are columns, so summing a column counts nothing twice."""
    report = reports.revenue(runtime, site.id, month)
    parts = [
        (model, each.crawls, each.revenue_jpy) for model, each in report.breakdown_by_model.items()
    ]
    if report.credits_jpy:
        parts.append(("credits", 0, report.credits_jpy))
    totals = report.model_dump(
        include={
            "gross_revenue_jpy",
            "platform_fee_jpy",
            "net_payout_jpy",
            "payout_status",
            "payout_date",
        }
    )
    columns = ["month", "site_domain", "crawler_model", "crawls", "revenue_jpy", *totals]
    body = spreadsheet.sheet(
        columns, ([month, site.domain, *part, *totals.values()] for part in parts)
    )
    return _attachment(f"revenue-{month}.csv", body)


def statement_csv(runtime: Runtime, statement: Statement) -> Response:
    totals = statement.totals
    if isinstance(totals, InvoiceTotals):
        sums = {
            "subtotal_jpy": totals.subtotal_yen,
            "tax_jpy": totals.tax_yen,
            "total_jpy": totals.total_yen,
        }
    else:
        sums = {"gross_jpy": totals.gross_yen, "fee_jpy": totals.fee_yen, "net_jpy": totals.net_yen}
    columns = ["number", "addressee", "month", "late", "source", "item", "variant", "free"]
    columns += ["quantity", "unit_price_jpy", "amount_jpy", *sums]
    cells = (
        [
            *(statement.number, statement.addressee, row.month, row.late, row.source, row.item),
            *(row.variant, row.free, row.quantity, to_yen(row.price_micro_yen), row.amount_yen),
            *sums.values(),
        ]
        for row in rows(Statements(runtime).lines(statement))
    )
    return _attachment(f"{statement.number}.csv", spreadsheet.sheet(columns, cells))


def crawls_csv(runtime: Runtime, owner: str, selection: Selection) -> Response | Export:
    """The file if it is small, and otherwise the export that is writing it."""
    lines = selection.lines(Books(runtime))
    if len(lines) <= _INLINE_LINES and sum(line.quantity for line in lines) <= _INLINE_CRAWLS:
        found, more = page_of_crawls(runtime, lines, "", _INLINE_CRAWLS)
        body = spreadsheet.sheet(Crawl._fields, found)
        if not more and len(body) <= _INLINE_BYTES:
            return _attachment("crawls.csv", body)
    return Exports(runtime).start(owner, selection)


def _attachment(name: str, body: bytes) -> Response:
    disposition = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(body, headers=disposition, media_type=spreadsheet.MEDIA_TYPE)
