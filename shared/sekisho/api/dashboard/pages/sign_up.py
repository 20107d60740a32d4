"""Registering a site, and requesting a key."""

from fastapi import APIRouter, Response

from sekisho.api.access import pace_sign_up
from sekisho.api.dashboard.guards import Visiting
from sekisho.api.views import COMPANY_BY_MODEL
from sekisho.crawl.onboarding.companies import Companies
from sekisho.crawl.onboarding.forms import NewKey, NewSite
from sekisho.crawl.onboarding.pacing import Pace
from sekisho.crawl.onboarding.publishers import Publishers

router = APIRouter(prefix="/sign-up")


@router.get("/site")
def new_site(visit: Visiting) -> Response:
    return visit.page("new_site")


@router.post("/site/send")
def register_site(visit: Visiting) -> Response:
    visit.if_refused(new_site)
    form = NewSite.model_validate(visit.filled("domain", "owner_email", "origin"))
    pace_sign_up(visit.request, visit.caller, Pace.SITES)
    site, token = Publishers(visit.runtime).register(form, vouched_for=visit.by_operator)
    visit.carry_on_with(token)
    return visit.page(
        "secret", site=site, kind="token", secret=token, onward=f"/sites/{site.id}/setup"
    )


@router.get("/key")
def new_key(visit: Visiting) -> Response:
    return visit.page("new_key", companies=COMPANY_BY_MODEL)


@router.post("/key/send")
def request_key(visit: Visiting) -> Response:
    visit.if_refused(new_key)
    models = visit.form.getlist("crawler_models") + visit.listed("other_models")
    typed = visit.filled(
        "company_name", "contact_email", "expected_monthly_crawls", "monthly_cap_jpy"
    )
    form = NewKey.model_validate({**typed, "crawler_models": models})
    pace_sign_up(visit.request, visit.caller, Pace.KEYS)
    key, secret = Companies(visit.runtime).request(form)
    visit.carry_on_with(secret)
    return visit.page("secret", key=key, kind="key", secret=secret, onward=f"/keys/{key.id}")
