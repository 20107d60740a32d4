"""Signing in and out."""

import re

from fastapi import APIRouter, Response

from sekisho.api.callers import Caller
from sekisho.api.dashboard.guards import Visiting
from sekisho.crawl.sites import SiteStatus

router = APIRouter()

_OWN_PAGE = re.compile("/[a-z][!-~]{0,2000}")


@router.get("/")
def front(visit: Visiting) -> Response:
    return visit.go(_home(visit.caller)) if visit.caller else visit.page("sign_in")


@router.post("/sign-in")
def sign_in(visit: Visiting) -> Response:
    token = visit.form.get("token", "").strip()
    caller = visit.callers.require(token)
    visit.sign_in(token)
    wanted = visit.form.get("next", "")
    return visit.go(wanted if _OWN_PAGE.fullmatch(wanted) else _home(caller))


@router.post("/sign-out")
def sign_out(visit: Visiting) -> Response:
    visit.sign_out()
    return visit.done("signed-out")


def _home(caller: Caller) -> str:
    if site := caller.site:
        return f"/sites/{site.id}" + ("/setup" if site.status is SiteStatus.PENDING else "")
    if caller.key:
        return f"/keys/{caller.key.id}"
    return "/operator/approvals" if caller.is_operator else f"/partners/{caller.account}"
