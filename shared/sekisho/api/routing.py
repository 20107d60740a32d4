"""Routers whose JSON keeps every amount exact, coming in and going out."""

import inspect
from collections.abc import Callable, Coroutine
from functools import cached_property, wraps
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response, params
from fastapi.dependencies.utils import get_flat_params
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel

from sekisho.api.problems import MEDIA_TYPE, Problem
from sekisho.core import jsontext, spreadsheet
from sekisho.core.errors import Invalid
from sekisho.core.runtime import Runtime

MAX_BODY_BYTES = 256 * 1024

CSV_REPLY: dict[str, Any] = {"content": {spreadsheet.MEDIA_TYPE: {}}}

_PROBLEM = {
    "description": "An RFC 9457 problem document",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


AppRuntime = Annotated[Runtime, Depends(_runtime)]


def api_router(tag: str) -> APIRouter:
    """For routes under /v1. An endpoint returns a pydantic model, a `Response`, or None."""
    return APIRouter(
        prefix="/v1",
        tags=[tag],
        route_class=_ExactRoute,
        responses={"4XX": _PROBLEM, "5XX": _PROBLEM},
        generate_unique_id_function=lambda route: route.name,
    )


def problem_schemas() -> dict[str, Any]:
    schema = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    return {**schema.pop("$defs"), "Problem": schema}


class _ExactRequest(Request):
    async def json(self) -> Any:
        if len(body := await self.body()) > MAX_BODY_BYTES:
            raise HTTPException(413, f"a request's body is limited to {MAX_BODY_BYTES:,} bytes")
        try:
            return jsontext.loads(body)
        except Invalid as error:
            raise HTTPException(400, str(error)) from None


class _ExactRoute(APIRoute):
    """FastAPI would read a fraction as a float, and write a `Decimal` as a string."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        status = options.get("status_code") or 200

        @wraps(endpoint)
        def exactly(**arguments: Any) -> Response:
            return _rendered(endpoint(**arguments), status)

        exactly.__signature__ = inspect.signature(endpoint)  # type: ignore[attr-defined]
        super().__init__(path, exactly, **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_exactly(request: Request) -> Response:
            self._check_query(request)
            # `curl -d` calls its JSON a form. No cookie opens these routes, so the label is moot.
            others = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            request.scope["headers"] = [*others, (b"content-type", b"application/json")]
            return await handle(_ExactRequest(request.scope, request.receive))

        return handle_exactly

    def _check_query(self, request: Request) -> None:
        """Ignoring a misspelt parameter would give the amounts of another month or account."""
        for name in request.query_params:
            if name not in self._query_names:
                taken = ", ".join(self._query_names) or "none"
                fault = f"there is no such parameter; this route takes {taken}"
                raise RequestValidationError([{"loc": ("query", name), "type": "", "msg": fault}])

    @cached_property
    def _query_names(self) -> list[str]:
        declared = get_flat_params(self.dependant)
        return sorted(
            {each.alias for each in declared if isinstance(each.field_info, params.Query)}
        )


def _rendered(result: BaseModel | Response | None, status: int) -> Response:
    if isinstance(result, BaseModel):
        body = jsontext.dumps(result.model_dump(by_alias=True))
        result = Response(body, status, media_type="application/json")
    response = result or Response(status_code=status)
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers.setdefault("X-Content-Type-Options", "nosniff")
    return response
