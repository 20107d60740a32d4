"""Signing in, signing out and signing up."""

import re

from fastapi import APIRouter, Response

from sekisho.api.access import pace_sign_up
from sekisho.api.callers import Caller
from sekisho.api.dashboard.guards import Visiting
from sekisho.api.problems import Unauthorized
from sekisho.crawl.crawlers import CRAWLERS
from sekisho.crawl.onboarding.companies import Companies
from sekisho.crawl.onboarding.forms import NewKey, NewSite
from sekisho.crawl.onboarding.pacing import Pace
from sekisho.crawl.onboarding.publishers import Publishers
from sekisho.crawl.sites import SiteStatus

router = APIRouter()

COMPANY_BY_MODEL = {crawler.model: crawler.company for crawler in CRAWLERS}

_OWN_PAGE = re.compile("/[a-z][!-~]{0,2000}")


def names_in(text: str) -> list[str]:
    return [name for name in re.split("[,、，]", text) if name.strip()]


@router.get("/")
def front(visit: Visiting) -> Response:
    return visit.go(_home(visit.caller)) if visit.caller else visit.page("sign_in")


@router.post("/sign-in")
def sign_in(visit: Visiting) -> Response:
    token = visit.form.get("token", "").strip()
    if not (caller := visit.callers.identify(token)):
        raise Unauthorized("the token or key is not valid; it may have been replaced or revoked")
    visit.sign_in(token)
    wanted = visit.form.get("next", "")
    return visit.go(wanted if _OWN_PAGE.fullmatch(wanted) else _home(caller))


@router.post("/sign-out")
def sign_out(visit: Visiting) -> Response:
    visit.sign_out()
    return visit.done("signed-out")


@router.get("/sign-up/site")
def new_site(visit: Visiting) -> Response:
    return visit.page("new_site")


@router.post("/sign-up/site/send")
def register_site(visit: Visiting) -> Response:
    visit.if_refused(new_site)
    form = NewSite.model_validate(visit.filled("domain", "owner_email", "origin"))
    pace_sign_up(visit.request, visit.caller, Pace.SITES)
    site, token = Publishers(visit.runtime).register(form, vouched_for=visit.by_operator)
    if not visit.by_operator:
        visit.sign_in(token)
    return visit.page(
        "secret", site=site, kind="token", secret=token, onward=f"/sites/{site.id}/setup"
    )


@router.get("/sign-up/key")
def new_key(visit: Visiting) -> Response:
    return visit.page("new_key", companies=COMPANY_BY_MODEL)


@router.post("/sign-up/key/send")
def request_key(visit: Visiting) -> Response:
    visit.if_refused(new_key)
    models = visit.form.getlist("crawler_models") + names_in(visit.form.get("other_models", ""))
    typed = visit.filled(
        "company_name", "contact_email", "expected_monthly_crawls", "monthly_cap_jpy"
    )
    form = NewKey.model_validate({**typed, "crawler_models": models})
    pace_sign_up(visit.request, visit.caller, Pace.KEYS)
    key, secret = Companies(visit.runtime).request(form)
    if not visit.by_operator:
        visit.sign_in(secret)
    return visit.page("secret", key=key, kind="key", secret=secret, onward=f"/keys/{key.id}")


def _home(caller: Caller) -> str:
    if site := caller.site:
        return f"/sites/{site.id}" + ("/setup" if site.status is SiteStatus.PENDING else "")
    if caller.key:
        return f"/keys/{caller.key.id}"
    return "/operator/approvals" if caller.is_operator else f"/partners/{caller.account}"
