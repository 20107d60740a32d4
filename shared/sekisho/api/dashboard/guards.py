"""What every request must pass, and what a page asks for in order to be someone's own."""

import hmac
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import QueryParams

from sekisho.api.callers import Caller
from sekisho.api.dashboard.sessions import Sessions
from sekisho.api.dashboard.visits import Visit
from sekisho.api.problems import Forbidden, Unauthorized
from sekisho.api.routing import MAX_BODY_BYTES
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.sites import Site
from sekisho.ledger.statements import Statement


async def _body(request: Request) -> bytes:
    if len(body := await request.body()) > MAX_BODY_BYTES:
        raise HTTPException(413, f"a form is limited to {MAX_BODY_BYTES:,} bytes")
    return body


def admit(request: Request, body: Annotated[bytes, Depends(_body)]) -> Visit:
    """The app depends on this, so no form can forget it."""
    visit = request.state.visit = Visit(request)
    if token := Sessions(visit.runtime).token_in(visit.cookie):
        visit.caller = visit.callers.identify(token)
    if visit.posted:
        visit.form = QueryParams(body)
        if not _sent_from_here(visit):
            raise Forbidden("the form was sent from another site")
        sent = visit.form.get("csrf", "").encode()
        if not visit.cookie or not hmac.compare_digest(sent, visit.csrf_token.encode()):
            raise Forbidden("the form has expired, or cookies are off; open its page again")
    return visit


def _sent_from_here(visit: Visit) -> bool:
    """A browser's own verdict also holds for a second name of this host. Old ones give none."""
    headers, own = visit.request.headers, visit.runtime.settings.text("API_URL")
    if "Sec-Fetch-Site" in headers:
        return headers["Sec-Fetch-Site"] == "same-origin"
    return headers.get("Origin", own) == own


Visiting = Annotated[Visit, Depends(admit)]


async def _known(visit: Visiting) -> Caller:
    if not visit.caller:
        raise Unauthorized("sign in to go on")
    return visit.caller


KnownCaller = Annotated[Caller, Depends(_known)]


async def _approved(caller: KnownCaller) -> Caller:
    caller.check_approved()
    return caller


ApprovedCaller = Annotated[Caller, Depends(_approved)]


async def _operator(caller: ApprovedCaller) -> None:
    caller.check_operator()


OPERATOR_ONLY = [Depends(_operator)]


def _site(visit: Visiting, caller: ApprovedCaller, site_id: str) -> Site:
    return caller.reach_site(visit.runtime, site_id)


def _key(visit: Visiting, caller: ApprovedCaller, key_id: str) -> ApiKey:
    return caller.reach_key(visit.runtime, key_id)


def _statement(visit: Visiting, caller: ApprovedCaller, number: str) -> Statement:
    return caller.reach_statement(visit.runtime, number)


OwnSite = Annotated[Site, Depends(_site)]
OwnKey = Annotated[ApiKey, Depends(_key)]
OwnStatement = Annotated[Statement, Depends(_statement)]
