"""Posting: entries and their rollups are written in one transaction, which refuses duplicates."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum

from sekisho.core.errors import Unavailable
from sekisho.core.runtime import Runtime
from sekisho.core.table import MAX_TRANSACTION_WRITES, Table
from sekisho.core.writes import Write
from sekisho.ledger import storage
from sekisho.ledger.entries import Entry, Posted, Terms
from sekisho.ledger.lines import roll_up
from sekisho.ledger.periods import Periods, period_for, still_open


class Outcome(StrEnum):
    CREATED = "created"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"


def same_content(first: Entry, later: Entry) -> bool:
    return first.fingerprint == later.fingerprint


def same_terms(first: Entry, later: Entry) -> bool:
    """For a sale that can be attempted twice, at different times and with different sizes."""
    return first.terms == later.terms


class Ledger:
    def __init__(self, runtime: Runtime) -> None:
        self._entries = runtime.table("ENTRIES_TABLE")
        self._books = runtime.table("BOOKS_TABLE")
        self._periods = Periods(self._books)
        self._runtime = runtime

    def post(
        self, entries: Sequence[Entry], *, same: Callable[[Entry, Entry], bool] = same_content
    ) -> list[Outcome]:
        """Post any number of entries, and say what became of each.

        The first entry with an id stands. `same` tells a later duplicate from a conflict.
        If this raises, some may have been posted. Posting them all again is always safe.
        """
        return [outcome for outcome, _ in self.book(entries, same=same)]

    def book(
        self, entries: Sequence[Entry], *, same: Callable[[Entry, Entry], bool]
    ) -> list[tuple[Outcome, Entry]]:
        """As `post`, and beside each outcome the entry that stands under that id."""
        firsts = {entry.id: entry for entry in reversed(entries)}
        stored: dict[str, Entry] = {}
        for batch in self._batches(list(firsts.values())):
            stored |= self._commit(batch)

        outcomes = []
        for entry in entries:
            if entry.id not in stored:
                stored[entry.id] = entry
                outcomes.append(Outcome.CREATED)
            elif same(stored[entry.id], entry):
                outcomes.append(Outcome.DUPLICATE)
            else:
                self._runtime.telemetry.warning("ledger conflict", entry_id=entry.id)
                self._runtime.telemetry.count("LedgerConflicts")
                outcomes.append(Outcome.CONFLICT)
        return [(outcome, stored[each.id]) for outcome, each in zip(outcomes, entries, strict=True)]

    def _batches(self, entries: list[Entry]) -> Iterator[list[Entry]]:
        """Full transactions, each touching as few lines as it can."""
        by_line: dict[tuple[Terms, str], list[Entry]] = {}
        for entry in entries:
            month = self._runtime.calendar.month(entry.at)
            by_line.setdefault((entry.terms, month), []).append(entry)

        capacity = MAX_TRANSACTION_WRITES - 1  # one place is kept for the seal
        batch: list[Entry] = []
        room = capacity
        for waiting in by_line.values():
            for place, entry in enumerate(waiting):
                cost = 1 if place else 2  # a line's first entry in a batch also writes the line
                if cost > room:
                    yield batch
                    batch, room, cost = [], capacity, 2
                batch.append(entry)
                room -= cost
        if batch:
            yield batch

    def _commit(self, batch: list[Entry]) -> dict[str, Entry]:
        """Write the new entries. Returns those that were there already, as they are stored."""
        stored: dict[str, Entry] = {}
        for _ in range(len(batch) + 2):  # each refusal removes an entry, or the seal has moved
            refusals = self._entries.transact(self._writes(batch))
            stored |= {
                batch[place].id: storage.read_entry(item).entry
                for place, item in refusals.items()
                if item and place < len(batch)
            }
            batch = [entry for entry in batch if entry.id not in stored]
            if not refusals or not batch:
                return stored
        raise Unavailable("the ledger's seal kept moving while entries were posted")

    def _writes(self, batch: list[Entry]) -> list[Write | tuple[Table, Write]]:
        calendar = self._runtime.calendar
        this_month = calendar.month(self._runtime.clock.now())
        any_past = any(calendar.month(entry.at) < this_month for entry in batch)
        sealed = self._periods.sealed_through() if any_past else ""
        posted = [
            Posted(entry, calendar.day(entry.at), period_for(calendar.month(entry.at), sealed))
            for entry in batch
        ]
        lines = roll_up(posted)
        for line in lines:
            self._periods.note(line.period, line.month)

        writes: list[Write | tuple[Table, Write]] = [storage.put_entry(each) for each in posted]
        writes += [(self._books, storage.add_to_line(line)) for line in lines]
        if (earliest := min(line.period for line in lines)) < this_month:
            writes.append((self._books, still_open(earliest)))
        return writes
