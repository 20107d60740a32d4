"""Posts the crawls that the proxy logged and the ledger lacks."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.jobs import scheduled
from sekisho.core.runtime import Runtime
from sekisho.crawl.reconciling import Reconciler


def connect(runtime: Runtime) -> Handler:
    return scheduled(runtime, "reconcile", Reconciler(runtime).run)


handler = entry_point(connect)
