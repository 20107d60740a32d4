"""The dashboard: pages rendered on the server, in English and Japanese."""

from functools import cached_property

from starlette.types import ASGIApp, Receive, Scope, Send

from sekisho.core.runtime import Runtime


class WithDashboard:
    """Middleware for the API's app, which hands every path outside /v1 to the dashboard."""

    def __init__(self, app: ASGIApp, runtime: Runtime) -> None:
        self._api = app
        self._runtime = runtime

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for_api = scope["type"] != "http" or f"{scope['path']}/".startswith("/v1/")
        await (self._api if for_api else self._dashboard)(scope, receive, send)

    @cached_property
    def _dashboard(self) -> ASGIApp:
        from sekisho.api.dashboard.app import create_dashboard  # no JSON call waits for this import

        return create_dashboard(self._runtime)
