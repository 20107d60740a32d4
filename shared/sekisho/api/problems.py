"""Every error becomes an RFC 9457 problem document here, and nowhere else."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from sekisho.core import jsontext
from sekisho.core.errors import Conflict, Invalid, NotFound, SekishoError, Unavailable
from sekisho.crawl.onboarding.pacing import TooOften

MEDIA_TYPE = "application/problem+json"

_FAULTS_SHOWN = 20
_NO_ROUTE = "no route has this method and path; GET /v1/openapi.json lists them"

# By pydantic's name for the fault, where its own message is written for programmers.
_PLAINER = {
    "extra_forbidden": "there is no such field",
    "int_parsing": "this needs to be a whole number",
    "too_short": "this needs at least one entry",
}


class Unauthorized(SekishoError):
    """We do not know who is calling."""


class Forbidden(SekishoError):
    """We know who is calling, and they may not do this."""


_STATUSES = {Unauthorized: 401, Forbidden: 403, NotFound: 404, Conflict: 409, Invalid: 422}


class Fault(BaseModel):
    field: str
    detail: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[Fault] = []


def problem_for(error: Exception, *, no_route: str) -> Problem:
    """Safe to show to the caller. `no_route` is what to say when no route fits the request."""
    match error:
        case RequestValidationError() | ValidationError():
            faults = [_fault(each) for each in error.errors()[:_FAULTS_SHOWN]]
            detail = "; ".join(f"{fault.field}: {fault.detail}" for fault in faults)
            return _problem(422, detail, faults)
        case HTTPException(status_code=404 | 405):
            return _problem(error.status_code, no_route)
        case HTTPException():
            return _problem(error.status_code, error.detail)
        case TooOften():
            return _problem(429, str(error))
        case Unavailable():  # its message can name tables and roles
            return _problem(503, "a service that we depend on is failing; try again shortly")
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return _problem(status, str(error))
    return _problem(500, "something went wrong on our side, and it has been logged")


async def answer(request: Request, error: Exception) -> Response:
    problem = problem_for(error, no_route=_NO_ROUTE)
    headers = {"Cache-Control": "no-store", **(getattr(error, "headers", None) or {})}
    if isinstance(error, TooOften):
        headers["Retry-After"] = str(error.wait_s)
    if problem.status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if problem.status >= 500:
        report_failure(request)
    document = problem.model_dump(exclude=None if problem.errors else {"errors"})
    return Response(jsontext.dumps(document), problem.status, headers, MEDIA_TYPE)


def report_failure(request: Request) -> None:
    """Call it while the exception is being handled."""
    telemetry = request.app.state.runtime.telemetry
    route = getattr(request.scope.get("route"), "path", "")  # a real path could hold a secret
    telemetry.exception("a request failed", method=request.method, route=route)
    telemetry.count("ApiFailures")


def _problem(status: int, detail: str, faults: list[Fault] | None = None) -> Problem:
    return Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, errors=faults or []
    )


def _fault(reported: Mapping[str, Any]) -> Fault:
    place = [str(step)[:40] for step in reported["loc"] if step != "[key]"]
    if len(place) > 1 and place[0] in ("body", "query", "path"):
        del place[0]
    detail = _PLAINER.get(reported["type"]) or reported["msg"].removeprefix("Value error, ")
    return Fault(field=".".join(place), detail=detail)
