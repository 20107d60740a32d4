"""Routers whose JSON keeps every amount exact, coming in and going out."""

import inspect
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from sekisho.api.problems import MEDIA_TYPE, Problem
from sekisho.core import jsontext
from sekisho.core.errors import Invalid
from sekisho.core.runtime import Runtime

MAX_BODY_BYTES = 256 * 1024

Shown = TypeVar("Shown")

_PROBLEM = {
    "description": "An RFC 9457 problem document",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


class Listing(BaseModel, Generic[Shown]):
    """Pass `next_cursor` as `cursor` for the next page, until it is null."""

    items: list[Shown]
    next_cursor: str | None


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


AppRuntime = Annotated[Runtime, Depends(_runtime)]
Cursor = Annotated[str, Query(max_length=400, pattern="^[ -~]*$")]
Limit = Annotated[int, Query(ge=1, le=200)]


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
            # `curl -d` calls its JSON a form. No cookie opens these routes, so the label is moot.
            others = [pair for pair in request.scope["headers"] if pair[0] != b"content-type"]
            request.scope["headers"] = [*others, (b"content-type", b"application/json")]
            return await handle(_ExactRequest(request.scope, request.receive))

        return handle_exactly


def _rendered(result: BaseModel | Response | None, status: int) -> Response:
    if isinstance(result, BaseModel):
        body = jsontext.dumps(result.model_dump(by_alias=True))
        result = Response(body, status, media_type="application/json")
    response = result or Response(status_code=status)
    response.headers.setdefault("Cache-Control", "no-store")
    response.headers.setdefault("X-Content-Type-Options", "nosniff")
    return response
