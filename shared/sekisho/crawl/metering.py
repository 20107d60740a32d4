"""From billing events to the ledger."""

from collections.abc import Sequence

from sekisho.core.errors import Invalid
from sekisho.core.queue import Received
from sekisho.core.runtime import Runtime
from sekisho.crawl.announcing import announce
from sekisho.crawl.events import entry_from
from sekisho.crawl.pricing import Tariff
from sekisho.ledger.posting import Ledger, Outcome, same_terms


class Meter:
    def __init__(self, runtime: Runtime) -> None:
        self._ledger = Ledger(runtime)
        self._tariff = Tariff.of(runtime.settings)
        self._runtime = runtime

    def post(self, messages: Sequence[Received]) -> list[Received]:
        """Post a batch, and return the messages that cannot be read. Safe to run again."""
        entries, unreadable = [], []
        for message in messages:
            try:
                entries.append(entry_from(message.body, self._tariff))
            except Invalid as error:
                self._runtime.telemetry.warning(str(error), message_id=message.id)
                unreadable.append(message)
        # As they stand in the ledger, so that an event sent twice is announced as the same crawl.
        outcomes = self._ledger.book(entries, same=same_terms)
        booked = {entry.id: entry for outcome, entry in outcomes if outcome is not Outcome.CONFLICT}
        announce(self._runtime, booked.values())
        return unreadable
