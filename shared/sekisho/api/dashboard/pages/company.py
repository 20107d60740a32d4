"""An AI company's key: its status and usage, what it can buy, and its account."""

from typing import Any

from fastapi import APIRouter, Response

from sekisho.api.dashboard.guards import (
    OPERATOR_ONLY,
    ApprovedCaller,
    KnownCaller,
    OwnKey,
    Visiting,
)
from sekisho.api.dashboard.visits import Visit
from sekisho.api.parameters import Cursor, Month
from sekisho.api.views import key_view
from sekisho.core.calendar import first_day, last_day
from sekisho.crawl import reports
from sekisho.crawl.discovery import discover
from sekisho.crawl.keys import ApiKey, KeyStatus
from sekisho.crawl.onboarding.companies import Companies
from sekisho.crawl.onboarding.directories import Directories
from sekisho.crawl.onboarding.forms import KeyChange, KeyLimits
from sekisho.crawl.onboarding.pacing import Pace, keep_pace

router = APIRouter(prefix="/keys/{key_id}")

_PAGE = 25


@router.get("")
def usage(visit: Visiting, caller: KnownCaller, key_id: str, month: Month) -> Response:
    """The one page that a pending key opens."""
    key = caller.reach_key(visit.runtime, key_id)
    if key.status is KeyStatus.PENDING:
        return _request_for(visit, key)
    report = reports.usage(visit.runtime, key.id, first_day(month), last_day(month))
    return visit.page("usage", key=key, month=month, report=report)


@router.get("/catalogue")
def catalogue(visit: Visiting, key: OwnKey, cursor: Cursor = "") -> Response:
    sites = discover(visit.runtime, key, cursor=cursor, limit=_PAGE)
    return visit.page("catalogue", key=key, sites=sites)


@router.get("/directory")
def directory(visit: Visiting, key: OwnKey) -> Response:
    return visit.page("directory", key=key, directory=key_view(key).directory)


@router.post("/directory/save")
def save_directory(visit: Visiting, key: OwnKey) -> Response:
    visit.if_refused(directory, key)
    keep_pace(visit.runtime, Pace.CALLS, key.id)
    url = visit.form.get("url", "")
    Directories(visit.runtime).register(key.id, url, vouched_for=visit.by_operator)
    return visit.done("saved")


@router.post("/directory/remove")
def remove_directory(visit: Visiting, key: OwnKey) -> Response:
    Directories(visit.runtime).remove(key.id)
    return visit.done("removed")


@router.get("/account")
def account(visit: Visiting, key: OwnKey) -> Response:
    return visit.page("key_account", key=key, view=key_view(key))


@router.post("/account/save")
def save_account(visit: Visiting, caller: ApprovedCaller, key: OwnKey) -> Response:
    visit.if_refused(account, key)
    typed: dict[str, Any] = {"monthly_cap_jpy": None} if "monthly_cap_jpy" in visit.form else {}
    typed |= visit.filled("contact_email", "monthly_cap_jpy", *KeyChange.OPERATOR_ONLY)
    if "crawler_models" in typed:
        typed["crawler_models"] = visit.listed("crawler_models")
    change = KeyChange.model_validate(typed)
    caller.check_may_send(change)
    Companies(visit.runtime).edit(key.id, change)
    return visit.done("saved")


@router.post("/account/rotate")
def rotate(visit: Visiting, key: OwnKey) -> Response:
    key, secret = Companies(visit.runtime).rotate(key.id)
    visit.carry_on_with(secret)
    return visit.page("secret", key=key, kind="key", secret=secret, onward=visit.here)


@router.post("/approve", dependencies=OPERATOR_ONLY)
def approve(visit: Visiting, key: OwnKey) -> Response:
    visit.if_refused(_request_for, key)
    limits = KeyLimits.model_validate(visit.filled(*KeyLimits.model_fields))
    Companies(visit.runtime).approve(key.id, limits)
    return visit.go("/operator/approvals?done=approved")


@router.post("/account/revoke", dependencies=OPERATOR_ONLY)
def revoke(visit: Visiting, key: OwnKey) -> Response:
    Companies(visit.runtime).revoke(key.id)
    return visit.done("revoked")


def _request_for(visit: Visit, key: ApiKey) -> Response:
    return visit.page("pending_key", key=key)
