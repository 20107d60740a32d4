"""Finish what a proxy left undone when it died: events only logged, and holds never settled."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sekisho.core import jsontext
from sekisho.core.aws import call
from sekisho.core.batches import batched
from sekisho.core.clock import Deadline
from sekisho.core.errors import Invalid
from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Put
from sekisho.crawl.allowances import Allowances
from sekisho.crawl.events import EVENT_TYPE, entry_from
from sekisho.crawl.pricing import Tariff
from sekisho.crawl.tickets import Tickets
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Entry
from sekisho.ledger.posting import Ledger, same_terms

LOG_LAG_S = 600  # how long a line may take to become readable in CloudWatch Logs
_LONGEST_REQUEST_S = 60
_READERS = 8
_CURSOR = Key("reconcile")


class Reconciler:
    def __init__(self, runtime: Runtime) -> None:
        self._counters = runtime.table("COUNTERS_TABLE")
        self._queue = runtime.queue("BILLING_QUEUE")
        self._allowances = Allowances(runtime)
        self._tickets = Tickets(runtime)
        self._books = Books(runtime)
        self._ledger = Ledger(runtime)
        self._tariff = Tariff.of(runtime.settings)
        self._runtime = runtime

    def run(self, deadline: Deadline) -> dict[str, int]:
        """One pass. It reads the newest lines too, but leaves them for the next to read again."""
        settled_ms = int((self._runtime.clock.time() - LOG_LAG_S) * 1000)
        through_ms = (self._counters.get(_CURSOR) or {}).get("through_ms", 0)
        checked = posted = 0
        for lines in self._logged_since(through_ms):
            events = self._events_in(lines)
            checked += len(events)
            posted += self._post_missing(events)
            if lines:
                through_ms = max(through_ms, min(lines[-1]["timestamp"], settled_ms))
            if deadline.remaining_s < _LONGEST_REQUEST_S:
                self._runtime.telemetry.count("ReconcileBehind")
                break
        else:
            through_ms = max(through_ms, settled_ms)
        self._counters.write(Put(_CURSOR, {"through_ms": through_ms}))
        return {"checked": checked, "posted": posted, "holds": self._settle_holds(through_ms)}

    def _logged_since(self, start_ms: int) -> Iterator[list[dict[str, Any]]]:
        """Pages of lines, oldest first. A page can be empty without being the last."""
        request = {
            "logGroupName": self._runtime.settings.text("PROXY_LOG_GROUP"),
            "filterPattern": f'"{EVENT_TYPE}"',
            "startTime": start_ms,
            "endTime": int(self._runtime.clock.time() * 1000),
        }
        while True:
            page = call(self._runtime.aws("logs"), "filter_log_events", **request)
            yield page["events"]
            if "nextToken" not in page:
                return
            request["nextToken"] = page["nextToken"]

    def _events_in(self, lines: list[dict[str, Any]]) -> dict[str, tuple[str, Entry]]:
        events: dict[str, tuple[str, Entry]] = {}
        for line in lines:
            with suppress(Invalid):  # other lines can hold the same word
                entry = entry_from(line["message"], self._tariff)
                events.setdefault(entry.id, (line["message"], entry))
        return events

    def _post_missing(self, events: dict[str, tuple[str, Entry]]) -> int:
        with self._runtime.threads(_READERS) as readers:
            known = set[str]().union(*readers.map(self._books.find, batched(events, 100)))
        missing = [event for crawl_id, event in events.items() if crawl_id not in known]
        # The meter sends their webhooks. Queue them first: once posted, they are not missed again.
        self._queue.send(jsontext.loads(text) for text, _ in missing)
        self._ledger.post([entry for _, entry in missing], same=same_terms)
        # Newer ones were most likely on their way through the queue.
        overdue = self._runtime.clock.time() - _LONGEST_REQUEST_S
        if lost := sum(entry.at.timestamp() < overdue for _, entry in missing):
            self._runtime.telemetry.count("CrawlsRecovered", lost)
        return len(missing)

    def _settle_holds(self, through_ms: int) -> int:
        """Every crawl served before `through_ms` is in the ledger by now, so the ledger decides."""
        before = through_ms / 1000 - _LONGEST_REQUEST_S
        this_month = self._runtime.calendar.month(self._runtime.clock.now())
        holds = [hold for hold in self._allowances.holds(this_month) if hold.taken_at < before]
        served = self._books.find(hold.crawl_id for hold in holds)
        for hold in holds:
            if hold.crawl_id in served:
                self._allowances.keep(hold)
            elif not hold.ticket or self._tickets.withdraw(
                hold.ticket, hold.crawl_id, unless_used_after=before
            ):
                self._allowances.give_back(hold)
        return len(holds)
