"""The operator's lists and credits. From a list the operator opens any account's own pages."""

import re

from fastapi import APIRouter, Response

from sekisho.api.credits import NewCredit
from sekisho.api.dashboard.guards import OPERATOR_ONLY, Visiting
from sekisho.api.dashboard.visits import Visit
from sekisho.api.parameters import Cursor
from sekisho.core.calendar import add_months, parse_month
from sekisho.core.ids import new_id
from sekisho.crawl.fields import folded
from sekisho.crawl.keys import ApiKeys, KeyStatus
from sekisho.crawl.onboarding.addresses import parse_domain
from sekisho.crawl.sites import Sites, SiteStatus
from sekisho.ledger.books import Books
from sekisho.ledger.close import last_closed
from sekisho.ledger.entries import Source
from sekisho.ledger.statements import Issuer, Statements

router = APIRouter(prefix="/operator", dependencies=OPERATOR_ONLY)

_PAGE = 50
_START_OF_DOMAIN = re.compile(r"[a-z0-9.-]{0,253}")


@router.get("/approvals")
def approvals(visit: Visiting, cursor: Cursor = "") -> Response:
    waiting = ApiKeys(visit.runtime).listed(KeyStatus.PENDING, cursor=cursor, limit=_PAGE)
    return visit.page("approvals", waiting=waiting, issuer=Issuer.of(visit.runtime))


@router.get("/sites")
def sites(
    visit: Visiting, status: SiteStatus = SiteStatus.ACTIVE, domain: str = "", cursor: Cursor = ""
) -> Response:
    listed = Sites(visit.runtime).listed(status, cursor=cursor or _place_of(domain), limit=_PAGE)
    return visit.page("sites", listed=listed, status=status, statuses=SiteStatus)


@router.get("/keys")
def keys(visit: Visiting, status: KeyStatus = KeyStatus.ACTIVE, cursor: Cursor = "") -> Response:
    listed = ApiKeys(visit.runtime).listed(status, cursor=cursor, limit=_PAGE)
    statuses = (KeyStatus.ACTIVE, KeyStatus.PENDING, KeyStatus.REVOKED)
    return visit.page("keys", listed=listed, status=status, statuses=statuses)


@router.get("/invoices")
def invoices(visit: Visiting, month: str = "", cursor: Cursor = "") -> Response:
    return _closed_month(visit, month, cursor, invoices=True)


@router.get("/payouts")
def payouts(visit: Visiting, month: str = "", cursor: Cursor = "") -> Response:
    return _closed_month(visit, month, cursor, invoices=False)


@router.post("/invoices/paid")
@router.post("/payouts/paid")
def mark_paid_today(visit: Visiting) -> Response:
    Statements(visit.runtime).mark_paid(visit.form.get("number", ""), visit.today)
    return visit.done("paid")


@router.get("/credits")
def credit_form(visit: Visiting) -> Response:
    account = folded(visit.query.get("account", ""))[:200]
    lines = Books(visit.runtime).in_period(visit.this_month, payer=account) if account else []
    return visit.page(
        "credits",
        account=account,
        given=[line for line in lines if line.terms.source is Source.CREDIT],
        reference=new_id("form"),  # a form that is sent twice gives one credit
    )


@router.post("/credits/issue")
def give_credit(visit: Visiting) -> Response:
    visit.if_refused(credit_form)
    typed = visit.filled("account", "amount_jpy", "reason", "site_id", "site_amount_jpy")
    form = NewCredit.model_validate(typed)
    entry = form.issue(visit.runtime, reference=visit.form.get("reference", ""))
    return visit.done("credited", account=entry.terms.payer)


def _place_of(typed: str) -> str:
    """Sites are listed by domain, so a domain or the start of one is a place in the list."""
    start = folded(typed)
    return start if _START_OF_DOMAIN.fullmatch(start) else parse_domain(typed)


def _closed_month(visit: Visit, typed_month: str, cursor: str, *, invoices: bool) -> Response:
    month = parse_month(typed_month) if typed_month else last_closed(visit.runtime)
    month = month or add_months(visit.this_month, -1)
    of_month = Statements(visit.runtime).of_period(month)
    issued = [each for each in of_month if each.is_invoice == invoices]
    rest = [each for each in issued if each.number > cursor]
    return visit.page(
        "closed_month",
        month=month,
        invoices=invoices,
        issued=issued,
        statements=rest[:_PAGE],
        next_place=rest[_PAGE - 1].number if len(rest) > _PAGE else None,
    )
