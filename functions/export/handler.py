"""Writes the CSV exports that are too large for one reply."""

from sekisho.core.entry import Handler, entry_point
from sekisho.core.runtime import Runtime
from sekisho.ledger.exports import Exporter


def connect(runtime: Runtime) -> Handler:
    return Exporter(runtime).handle


handler = entry_point(connect)
