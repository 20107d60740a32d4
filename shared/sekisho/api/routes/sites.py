"""Registering and running a site."""

from typing import Annotated

from fastapi import Request
from pydantic import BaseModel

from sekisho.api.access import OPERATOR_ONLY, ApprovedCaller, OptionalCaller, OwnSite, pace_sign_up
from sekisho.api.parameters import Cursor, Limit
from sekisho.api.routing import AppRuntime, api_router
from sekisho.api.views import Listing, SiteView, site_view
from sekisho.crawl.fields import AnyCase
from sekisho.crawl.onboarding.forms import NewSite, SiteChange
from sekisho.crawl.onboarding.pacing import Pace, keep_pace
from sekisho.crawl.onboarding.publishers import Publishers
from sekisho.crawl.sites import Sites, SiteStatus

router = api_router("Sites")


class OwnerToken(BaseModel):
    owner_token: str


class RegisteredSite(SiteView, OwnerToken):
    pass


@router.post("/sites", status_code=201, openapi_extra={"security": [{}]})
def register_site(
    runtime: AppRuntime, request: Request, caller: OptionalCaller, form: NewSite
) -> RegisteredSite:
    """With the operator's token the site is active at once. The owner token is shown only here."""
    pace_sign_up(request, caller, Pace.SITES)
    site, token = Publishers(runtime).register(
        form, vouched_for=bool(caller and caller.is_operator)
    )
    return RegisteredSite(**dict(site_view(site, runtime.settings)), owner_token=token)


@router.get("/sites", dependencies=OPERATOR_ONLY)
def list_sites(
    runtime: AppRuntime,
    status: Annotated[SiteStatus, AnyCase] = SiteStatus.ACTIVE,
    cursor: Cursor = "",
    limit: Limit = 50,
) -> Listing[SiteView]:
    page = Sites(runtime).listed(status, cursor=cursor, limit=limit)
    views = [site_view(site, runtime.settings) for site in page.items]
    return Listing(items=views, next_cursor=page.cursor)


@router.get("/sites/{site_id}")
def read_site(runtime: AppRuntime, site: OwnSite) -> SiteView:
    return site_view(site, runtime.settings)


@router.patch("/sites/{site_id}")
def edit_site(
    runtime: AppRuntime, caller: ApprovedCaller, site: OwnSite, form: SiteChange
) -> SiteView:
    caller.check_may_send(form)
    return site_view(Publishers(runtime).edit(site.id, form), runtime.settings)


@router.post("/sites/{site_id}/verify")
def verify_site(runtime: AppRuntime, site: OwnSite) -> SiteView:
    """Look for the proof of the domain now. A 409 says what was found instead."""
    keep_pace(runtime, Pace.CALLS, site.id)
    return site_view(Publishers(runtime).verify(site.id), runtime.settings)


@router.post("/sites/{site_id}/token")
def replace_owner_token(runtime: AppRuntime, site: OwnSite) -> OwnerToken:
    """The old token stops working. This is also how the operator resets a lost one."""
    return OwnerToken(owner_token=Publishers(runtime).replace_token(site.id))


@router.post("/sites/{site_id}/activate", dependencies=OPERATOR_ONLY)
def activate_site(runtime: AppRuntime, site: OwnSite) -> SiteView:
    return site_view(Publishers(runtime).activate(site.id), runtime.settings)


@router.post("/sites/{site_id}/suspend", dependencies=OPERATOR_ONLY)
def suspend_site(runtime: AppRuntime, site: OwnSite) -> SiteView:
    return site_view(Publishers(runtime).suspend(site.id), runtime.settings)


@router.post("/sites/{site_id}/close")
def close_site(runtime: AppRuntime, caller: ApprovedCaller, site: OwnSite) -> SiteView:
    """Move DNS away first: the domain is no longer served, to people either."""
    closed = Publishers(runtime).close(site.id, by_operator=caller.is_operator)
    return site_view(closed, runtime.settings)
