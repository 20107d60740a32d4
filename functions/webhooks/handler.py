"""From the notices queue: send publishers their webhooks."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.crawl.webhooks.worker import Worker


def connect(runtime: Runtime) -> Handler:
    return Worker(runtime).handle


handler = entry_point(connect)
