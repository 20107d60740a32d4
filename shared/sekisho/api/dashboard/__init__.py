"""The dashboard: pages rendered on the server, in English and Japanese."""

from starlette.types import ASGIApp, Receive, Scope, Send

from sekisho.core.runtime import Runtime


class WithDashboard:
    """Middleware for the API's app."""

    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._api = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._api(scope, receive, send)
