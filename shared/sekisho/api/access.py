"""What a route asks for in order to be guarded."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from sekisho.api.callers import ME, Caller, Callers
from sekisho.api.problems import Forbidden, Unauthorized
from sekisho.api.routing import AppRuntime
from sekisho.crawl.keys import ApiKey, KeyStatus
from sekisho.crawl.onboarding.pacing import Pace, keep_pace
from sekisho.crawl.sites import Site

_BEARER = HTTPBearer(
    scheme_name="Token",
    description="The operator's token, a site's owner token or a feed partner's statement token",
    auto_error=False,
)
_API_KEY = APIKeyHeader(name="X-HackII-API-Key", scheme_name="ApiKey", auto_error=False)


def _optional_caller(
    request: Request,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
    api_key: Annotated[str | None, Depends(_API_KEY)],
) -> Caller | None:
    """A wrong token is refused even where none is needed, since its sender expects it to count."""
    if not (token := bearer.credentials if bearer else api_key):
        return None
    callers: Callers = request.app.state.callers
    if not (caller := callers.identify(token)) or not (bearer or caller.key):
        raise Unauthorized("the token or key is not valid; it may have been replaced or revoked")
    return caller


OptionalCaller = Annotated[Caller | None, Depends(_optional_caller)]


async def _applicant(caller: OptionalCaller) -> Caller:
    if not caller:
        raise Unauthorized("send Authorization: Bearer <token>, or X-HackII-API-Key: <key>")
    return caller


Applicant = Annotated[Caller, Depends(_applicant)]


async def _caller(caller: Applicant) -> Caller:
    if caller.key and caller.key.status is KeyStatus.PENDING:
        raise Unauthorized("the key is waiting for the operator's approval")
    return caller


AnyCaller = Annotated[Caller, Depends(_caller)]


async def _operator(caller: AnyCaller) -> Caller:
    if not caller.is_operator:
        raise Forbidden("only the operator can do this")
    return caller


OPERATOR_ONLY = [Depends(_operator)]


def _site(runtime: AppRuntime, caller: AnyCaller, site_id: str) -> Site:
    return caller.reach_site(runtime, site_id)


def _key(runtime: AppRuntime, caller: AnyCaller, api_key_id: str) -> ApiKey:
    return caller.reach_key(runtime, api_key_id)


def _reported_site(runtime: AppRuntime, caller: AnyCaller, site_id: str = ME) -> Site:
    return caller.reach_site(runtime, site_id)


def _reported_key(runtime: AppRuntime, caller: AnyCaller, api_key_id: str = ME) -> ApiKey:
    return caller.reach_key(runtime, api_key_id)


# Named in the path. Its owner and the operator pass.
OwnSite = Annotated[Site, Depends(_site)]
OwnKey = Annotated[ApiKey, Depends(_key)]

# The caller's own, or the one that the operator names in the query.
ReportedSite = Annotated[Site, Depends(_reported_site)]
ReportedKey = Annotated[ApiKey, Depends(_reported_key)]


def pace_sign_up(request: Request, caller: Caller | None, pace: Pace) -> None:
    """By the address that API Gateway saw, which no header can change."""
    if not (caller and caller.is_operator):
        keep_pace(request.app.state.runtime, pace, request.client.host if request.client else "")
