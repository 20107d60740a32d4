"""Requesting, approving and running an API key."""

from typing import Annotated

from fastapi import Request

from sekisho.api.access import (
    OPERATOR_ONLY,
    ApprovedCaller,
    KnownCaller,
    OptionalCaller,
    OwnKey,
    pace_sign_up,
)
from sekisho.api.parameters import Cursor, Limit
from sekisho.api.routing import AppRuntime, api_router
from sekisho.api.views import KeyView, Listing, key_view
from sekisho.crawl.fields import AnyCase
from sekisho.crawl.keys import ApiKeys, KeyStatus
from sekisho.crawl.onboarding.companies import Companies
from sekisho.crawl.onboarding.directories import Directories
from sekisho.crawl.onboarding.forms import KeyChange, KeyLimits, NewKey, UrlForm
from sekisho.crawl.onboarding.pacing import Pace, keep_pace

router = api_router("Keys")


class KeyWithSecret(KeyView):
    api_key: str


@router.post("/api-keys", status_code=201, openapi_extra={"security": [{}]})
def request_key(
    runtime: AppRuntime, request: Request, caller: OptionalCaller, form: NewKey
) -> KeyWithSecret:
    """The key is shown only here, and works once the operator has approved it."""
    pace_sign_up(request, caller, Pace.KEYS)
    key, secret = Companies(runtime).request(form)
    return KeyWithSecret(**dict(key_view(key)), api_key=secret)


@router.get("/api-keys", dependencies=OPERATOR_ONLY)
def list_keys(
    runtime: AppRuntime,
    status: Annotated[KeyStatus, AnyCase] = KeyStatus.PENDING,
    cursor: Cursor = "",
    limit: Limit = 50,
) -> Listing[KeyView]:
    page = ApiKeys(runtime).listed(status, cursor=cursor, limit=limit)
    return Listing(items=[key_view(key) for key in page.items], next_cursor=page.cursor)


@router.get("/api-keys/{api_key_id}")
def read_key(runtime: AppRuntime, caller: KnownCaller, api_key_id: str) -> KeyView:
    """The one route that a pending key opens."""
    return key_view(caller.reach_key(runtime, api_key_id))


@router.patch("/api-keys/{api_key_id}")
def edit_key(runtime: AppRuntime, caller: ApprovedCaller, key: OwnKey, form: KeyChange) -> KeyView:
    caller.check_may_send(form)
    return key_view(Companies(runtime).edit(key.id, form))


@router.post("/api-keys/{api_key_id}/approve", dependencies=OPERATOR_ONLY)
def approve_key(runtime: AppRuntime, key: OwnKey, limits: KeyLimits | None = None) -> KeyView:
    return key_view(Companies(runtime).approve(key.id, limits or KeyLimits()))


@router.post("/api-keys/{api_key_id}/revoke", dependencies=OPERATOR_ONLY)
def revoke_key(runtime: AppRuntime, key: OwnKey) -> KeyView:
    return key_view(Companies(runtime).revoke(key.id))


@router.post("/api-keys/{api_key_id}/rotate")
def rotate_key(runtime: AppRuntime, key: OwnKey) -> KeyWithSecret:
    """The old key stops working. This is also how the operator resets a lost one."""
    key, secret = Companies(runtime).rotate(key.id)
    return KeyWithSecret(**dict(key_view(key)), api_key=secret)


@router.put("/api-keys/{api_key_id}/directory")
def register_directory(
    runtime: AppRuntime, caller: ApprovedCaller, key: OwnKey, form: UrlForm
) -> KeyView:
    """Register a Web Bot Auth key directory, or have it checked and fetched again now."""
    keep_pace(runtime, Pace.CALLS, key.id)
    return key_view(Directories(runtime).register(key.id, form.url, vouched_for=caller.is_operator))


@router.delete("/api-keys/{api_key_id}/directory")
def remove_directory(runtime: AppRuntime, key: OwnKey) -> KeyView:
    return key_view(Directories(runtime).remove(key.id))
