"""The dashboard's app: its pages, its files, and what becomes of an error."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from sekisho.api.callers import Callers
from sekisho.api.dashboard import rendering
from sekisho.api.dashboard.guards import admit
from sekisho.api.dashboard.pages import (
    company,
    crawls,
    operator,
    prices,
    publisher,
    sign_in,
    sign_up,
    statements,
    webhook,
)
from sekisho.api.dashboard.visits import Visit
from sekisho.api.problems import problem_for, report_failure
from sekisho.core.errors import SekishoError
from sekisho.core.runtime import Runtime

PAGES = (sign_in, sign_up, publisher, prices, webhook, company, crawls, statements, operator)

_FAILURES = (SekishoError, HTTPException, RequestValidationError, ValidationError, Exception)


def create_dashboard(runtime: Runtime) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False, dependencies=[Depends(admit)])
    app.state.runtime = runtime
    app.state.callers = Callers(runtime)
    app.add_route("/static/{name}", rendering.static_file)
    for module in PAGES:
        app.include_router(module.router)
    for kind in _FAILURES:
        app.add_exception_handler(kind, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    """A refused form comes back as it was typed. Anything else gets a page of its own."""
    visit: Visit = getattr(request.state, "visit", None) or Visit(request)
    visit.problem = problem_for(error, no_route="there is no page at this address")
    if visit.problem.status >= 500:
        try:
            raise error  # this thread is not the one that caught it, and the log needs its trace
        except Exception:
            report_failure(request)
    elif visit.form_page:
        return visit.form_page()
    must_sign_in = visit.problem.status == 401 and not visit.caller
    return visit.page("sign_in" if must_sign_in else "problem")
