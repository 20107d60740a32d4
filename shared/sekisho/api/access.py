"""What a route asks for in order to be guarded."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from sekisho.api.callers import ME, Caller, Callers
from sekisho.api.problems import Unauthorized
from sekisho.api.routing import AppRuntime
from sekisho.crawl.keys import KEY_PREFIX, ApiKey
from sekisho.crawl.onboarding.pacing import Pace, keep_pace
from sekisho.crawl.sites import Site
from sekisho.ledger.statements import Statement

_BEARER = HTTPBearer(
    scheme_name="Token",
    description="The operator's token, a site's owner token or a feed partner's statement token",
    auto_error=False,
)
_API_KEY = APIKeyHeader(name="X-HackII-API-Key", scheme_name="ApiKey", auto_error=False)
_HOW_TO_SEND = f"send Authorization: Bearer <token>, or X-HackII-API-Key: {KEY_PREFIX}_..."


def _optional_caller(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
    api_key: Annotated[str | None, Depends(_API_KEY)],
) -> Caller | None:
    """A wrong token is refused even where none is needed, since its sender expects it to count."""
    callers: Callers = request.app.state.callers
    if bearer:
        return callers.require(bearer.credentials)
    if api_key and api_key.startswith(KEY_PREFIX):
        return callers.require(api_key)
    if api_key or "Authorization" in request.headers:
        raise Unauthorized(_HOW_TO_SEND)
    return None


OptionalCaller = Annotated[Caller | None, Depends(_optional_caller)]


async def _known(caller: OptionalCaller) -> Caller:
    if not caller:
        raise Unauthorized(_HOW_TO_SEND)
    return caller


KnownCaller = Annotated[Caller, Depends(_known)]


async def _approved(caller: KnownCaller) -> Caller:
    caller.check_approved()
    return caller


ApprovedCaller = Annotated[Caller, Depends(_approved)]


async def _operator(caller: ApprovedCaller) -> None:
    caller.check_operator()


OPERATOR_ONLY = [Depends(_operator)]


def _site(runtime: AppRuntime, caller: ApprovedCaller, site_id: str) -> Site:
    return caller.reach_site(runtime, site_id)


def _key(runtime: AppRuntime, caller: ApprovedCaller, api_key_id: str) -> ApiKey:
    return caller.reach_key(runtime, api_key_id)


def _statement(runtime: AppRuntime, caller: ApprovedCaller, number: str) -> Statement:
    return caller.reach_statement(runtime, number)


def _reported_site(runtime: AppRuntime, caller: ApprovedCaller, site_id: str = ME) -> Site:
    return caller.reach_site(runtime, site_id)


def _reported_key(runtime: AppRuntime, caller: ApprovedCaller, api_key_id: str = ME) -> ApiKey:
    return caller.reach_key(runtime, api_key_id)


# Named in the path. Its owner and the operator pass.
OwnSite = Annotated[Site, Depends(_site)]
OwnKey = Annotated[ApiKey, Depends(_key)]
OwnStatement = Annotated[Statement, Depends(_statement)]

# The caller's own, or the one that the operator names in the query.
ReportedSite = Annotated[Site, Depends(_reported_site)]
ReportedKey = Annotated[ApiKey, Depends(_reported_key)]


def pace_sign_up(request: Request, caller: Caller | None, pace: Pace) -> None:
    """By the address that API Gateway saw, which no header can change."""
    if not (caller and caller.is_operator):
        keep_pace(request.app.state.runtime, pace, request.client.host if request.client else "")
