"""Invoices, payout statements and credits. These routes read and write the ledger alone."""

from datetime import date
from itertools import islice
from typing import Annotated, Literal

from fastapi import Header, Response
from pydantic import BaseModel, Field

from sekisho.api.access import OPERATOR_ONLY, ApprovedCaller, OwnStatement
from sekisho.api.credits import NewCredit
from sekisho.api.downloads import statement_csv
from sekisho.api.parameters import Cursor, Limit
from sekisho.api.routing import CSV_REPLY, AppRuntime, api_router
from sekisho.api.views import Listing
from sekisho.core.calendar import parse_day, parse_month
from sekisho.core.money import to_yen
from sekisho.crawl.fields import Form, Yen
from sekisho.ledger.close import last_closed
from sekisho.ledger.statements import Statement, Statements
from sekisho.ledger.totals import InvoiceTotals, rows

router = api_router("Statements")


class Summary(BaseModel):
    number: str
    kind: Literal["invoice", "payout"]
    period: str
    account: str
    addressee: str
    issued_on: date
    due_on: date
    status: str
    paid_on: date | None
    amount_jpy: int


class Invoice(BaseModel):
    subtotal_jpy: int
    tax_percent: Yen
    tax_jpy: int
    total_jpy: int
    qualified: bool


class Payout(BaseModel):
    gross_revenue_jpy: int
    platform_fee_jpy: int
    net_payout_jpy: int


class Issuer(BaseModel):
    name: str
    registration_number: str
    payment_details: str


class Row(BaseModel):
    month: str
    late: bool
    source: str
    item: str
    variant: str
    free: bool
    quantity: int
    unit_price_jpy: Yen
    amount_jpy: int


class Detail(Summary):
    issuer: Issuer
    totals: Invoice | Payout
    rows: list[Row]


class Payment(Form):
    paid_on: Annotated[str, Field(examples=["2026-06-30"])] = ""


class Credit(BaseModel):
    credit_id: str
    account: str
    amount_jpy: Yen


@router.get("/statements")
def list_statements(
    runtime: AppRuntime,
    caller: ApprovedCaller,
    month: str = "",
    cursor: Cursor = "",
    limit: Limit = 50,
) -> Listing[Summary]:
    """Your own, newest first. The operator gets everyone's for one month, by default the last."""
    period = parse_month(month) if month else ""
    statements = Statements(runtime)
    if caller.is_operator:
        found = statements.of_period(period or last_closed(runtime), after=cursor)
    else:
        own = (
            each for each in statements.of_account(caller.account) if period in ("", each.period)
        )
        found = (each for each in own if not cursor or each.number < cursor)
    page = list(islice(found, limit + 1))
    next_cursor = page[limit - 1].number if len(page) > limit else None
    return Listing(items=list(map(_summary, page[:limit])), next_cursor=next_cursor)


@router.get("/statements/{number}.csv", responses={200: CSV_REPLY})
def download_statement(runtime: AppRuntime, statement: OwnStatement) -> Response:
    return statement_csv(runtime, statement)


@router.get("/statements/{number}")
def read_statement(runtime: AppRuntime, statement: OwnStatement) -> Detail:
    return Detail(
        **dict(_summary(statement)),
        issuer=Issuer.model_validate(statement.issuer, from_attributes=True),
        totals=_totals(statement),
        rows=[
            Row(
                month=row.month,
                late=row.late,
                source=row.source,
                item=row.item,
                variant=row.variant,
                free=row.free,
                quantity=row.quantity,
                unit_price_jpy=to_yen(row.price_micro_yen),
                amount_jpy=row.amount_yen,
            )
            for row in rows(Statements(runtime).lines(statement))
        ],
    )


@router.post("/statements/{number}/paid", dependencies=OPERATOR_ONLY)
def mark_paid(runtime: AppRuntime, number: str, payment: Payment | None = None) -> Summary:
    """Today, unless `paid_on` says otherwise."""
    typed = payment.paid_on if payment else ""
    day = parse_day(typed) if typed else runtime.calendar.day(runtime.clock.now())
    return _summary(Statements(runtime).mark_paid(number, day))


@router.delete("/statements/{number}/paid", dependencies=OPERATOR_ONLY)
def unmark_paid(runtime: AppRuntime, number: str) -> Summary:
    return _summary(Statements(runtime).mark_paid(number, None))


@router.post("/credits", status_code=201, dependencies=OPERATOR_ONLY)
def give_credit(
    runtime: AppRuntime, form: NewCredit, idempotency_key: Annotated[str, Header()] = ""
) -> Credit:
    """Before tax, on the account's next invoice. A site can be made to bear part of it."""
    entry = form.issue(runtime, reference=idempotency_key)
    terms = entry.terms
    return Credit(
        credit_id=entry.id, account=terms.payer, amount_jpy=to_yen(-terms.price_micro_yen)
    )


def _summary(statement: Statement) -> Summary:
    return Summary(
        number=statement.number,
        kind="invoice" if statement.is_invoice else "payout",
        period=statement.period,
        account=statement.account,
        addressee=statement.addressee,
        issued_on=statement.issued_on,
        due_on=statement.due_on,
        status=statement.status,
        paid_on=statement.paid_on,
        amount_jpy=statement.amount_yen,
    )


def _totals(statement: Statement) -> Invoice | Payout:
    totals = statement.totals
    if isinstance(totals, InvoiceTotals):
        return Invoice(
            subtotal_jpy=totals.subtotal_yen,
            tax_percent=totals.tax_percent,
            tax_jpy=totals.tax_yen,
            total_jpy=totals.total_yen,
            qualified=statement.qualified,
        )
    return Payout(
        gross_revenue_jpy=totals.gross_yen,
        platform_fee_jpy=totals.fee_yen,
        net_payout_jpy=totals.net_yen,
    )
