"""Invoices and payout statements: an account's list, and one as a document."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response

from sekisho.api.dashboard.guards import (
    OPERATOR_ONLY,
    ApprovedCaller,
    OwnKey,
    OwnSite,
    OwnStatement,
    Visiting,
)
from sekisho.api.downloads import statement_csv
from sekisho.core.calendar import parse_day
from sekisho.core.errors import NotFound
from sekisho.ledger.parties import Parties
from sekisho.ledger.statements import Statements
from sekisho.ledger.totals import rows

router = APIRouter()


def _partner_name(visit: Visiting, caller: ApprovedCaller, account: str) -> str:
    possible = account.startswith("partner:") and len(account) <= 200
    if possible and account == caller.account:
        return Parties(visit.runtime).name_of(account)
    if possible and caller.is_operator and (known := Parties(visit.runtime).names([account])):
        return known[account]
    raise NotFound(f"there is no account {account[:40]}")


PartnerName = Annotated[str, Depends(_partner_name)]


@router.get("/sites/{site_id}/statements")
def site_statements(visit: Visiting, site: OwnSite) -> Response:
    own = Statements(visit.runtime).of_account(site.id)
    return visit.page("statements", site=site, statements=own)


@router.get("/keys/{key_id}/statements")
def key_statements(visit: Visiting, key: OwnKey) -> Response:
    own = Statements(visit.runtime).of_account(key.id)
    return visit.page("statements", key=key, statements=own)


@router.get("/partners/{account}")
def partner_statements(visit: Visiting, account: str, name: PartnerName) -> Response:
    own = Statements(visit.runtime).of_account(account)
    return visit.page("statements", partner_name=name, statements=own)


@router.post("/partners/{account}/token", dependencies=[*OPERATOR_ONLY, Depends(_partner_name)])
def replace_partner_token(visit: Visiting, account: str) -> Response:
    token = Parties(visit.runtime).issue_token(account)
    return visit.page("secret", kind="partner", secret=token, onward=visit.here)


@router.get("/statements/{number}.csv")
def download_statement(visit: Visiting, statement: OwnStatement) -> Response:
    return visit.reply(statement_csv(visit.runtime, statement))


@router.get("/statements/{number}")
def document(visit: Visiting, statement: OwnStatement) -> Response:
    lines = Statements(visit.runtime).lines(statement)
    return visit.page("statement", statement=statement, rows=rows(lines))


@router.post("/statements/{number}/paid", dependencies=OPERATOR_ONLY)
def mark_paid(visit: Visiting, statement: OwnStatement) -> Response:
    visit.if_refused(document, statement)
    Statements(visit.runtime).mark_paid(statement.number, parse_day(visit.form.get("paid_on", "")))
    return visit.done("paid")


@router.post("/statements/{number}/unpaid", dependencies=OPERATOR_ONLY)
def unmark_paid(visit: Visiting, statement: OwnStatement) -> Response:
    Statements(visit.runtime).mark_paid(statement.number, None)
    return visit.done("saved")
