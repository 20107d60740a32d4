"""Serves AI crawlers from publishers' origins, and meters them."""

# ruff: noqa: E402
import gc

# What a cold start makes lives for good. Searching it for garbage would slow the start by a
# seventh, and now and then pause a request.
gc.disable()

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.crawl.proxy.handling import Proxy


def connect(runtime: Runtime) -> Handler:
    return Proxy(runtime).handle


handler = entry_point(connect)
gc.freeze()
gc.enable()
