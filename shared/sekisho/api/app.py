"""The FastAPI app, and its Lambda handler."""

import importlib
import pkgutil
from typing import Any, cast

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from mangum import Mangum
from starlette.exceptions import HTTPException

from sekisho.api import problems, routes
from sekisho.api.callers import Callers
from sekisho.api.dashboard import WithDashboard
from sekisho.api.routing import problem_schemas
from sekisho.core.entry import Handler
from sekisho.core.errors import SekishoError
from sekisho.core.runtime import Runtime

_DOCUMENT = "/v1/openapi.json"


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            self.openapi_schema = get_openapi(title="Sekisho", version="1", routes=self.routes)
            self.openapi_schema["components"]["schemas"] |= problem_schemas()
        return self.openapi_schema


def create_app(runtime: Runtime) -> FastAPI:
    """Serves the `router` of every module in `routes`."""
    # FastAPI's documentation pages would load their scripts from other hosts.
    app = _App(openapi_url=_DOCUMENT, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.runtime = runtime
    app.state.callers = Callers(runtime)
    for module in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        # `include_router` would build each route a second time, during the first request.
        app.router.routes += importlib.import_module(module.name).router.routes
    for kind in (SekishoError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, problems.answer)
    app.add_middleware(WithDashboard, runtime=runtime)
    return app


def lambda_handler(runtime: Runtime) -> Handler:
    """Routes find the invocation's deadline in `request.scope["aws.context"]`."""
    adapter = Mangum(create_app(runtime), lifespan="off")
    return lambda event, deadline: adapter(event, cast(Any, deadline))
