"""Posts batches of billing events to the ledger."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.queue import received, redeliver
from sekisho.core.runtime import Runtime
from sekisho.crawl.metering import Meter


def connect(runtime: Runtime) -> Handler:
    meter = Meter(runtime)
    return lambda event, _deadline: redeliver(meter.post(received(event)))


handler = entry_point(connect)
