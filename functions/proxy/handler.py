"""Serves AI crawlers from publishers' origins, and meters them."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.crawl.proxy.entrance import Entrance


def connect(runtime: Runtime) -> Handler:
    return Entrance(runtime).handle


handler = entry_point(connect)
