"""The HTTP API and the dashboard."""

from sekisho.api.app import lambda_handler
from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime


def connect(runtime: Runtime) -> Handler:
    return lambda_handler(runtime)


handler = entry_point(connect)
