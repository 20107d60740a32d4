"""Serves AI crawlers from publishers' origins, and meters them."""

# ruff: noqa: E402
import gc

# Nothing that a cold start loads is garbage, and searching it would slow the start by a seventh.
gc.disable()

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.crawl.proxy.handling import Proxy


def connect(runtime: Runtime) -> Handler:
    return Proxy(runtime).handle


handler = entry_point(connect)
gc.freeze()
gc.enable()
