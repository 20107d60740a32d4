"""Serves MCP to every tenant's URL."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.insights.server import Endpoint


def connect(runtime: Runtime) -> Handler:
    return Endpoint(runtime)


handler = entry_point(connect)
