"""Hourly: issue the statements of every month that has ended."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.jobs import scheduled
from sekisho.core.runtime import Runtime
from sekisho.ledger.close import Close


def connect(runtime: Runtime) -> Handler:
    return scheduled(runtime, "close", Close(runtime).run)


handler = entry_point(connect)
