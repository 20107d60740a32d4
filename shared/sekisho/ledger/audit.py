"""Recompute the books from the entries, and name every difference."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from sekisho.core.items import Item
from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.ledger import storage
from sekisho.ledger.balance import Balance, balance, statement_differences
from sekisho.ledger.books import Books
from sekisho.ledger.close import Closing, closings
from sekisho.ledger.entries import Posted, Source
from sekisho.ledger.lines import Line, roll_up
from sekisho.ledger.statements import Statements

_UNREADABLE = (msgspec.ValidationError, KeyError, ValueError)
_SIDES = ("payer", "payee", "platform")


@dataclass
class Audit:
    """`feed_fingerprints` has the feed's entries by id, to be checked against their vouchers."""

    entries: int = 0
    feed_fingerprints: dict[str, str] = field(default_factory=dict)
    legs_micro_yen: Counter[str] = field(default_factory=lambda: Counter(dict.fromkeys(_SIDES, 0)))
    balances: list[Balance] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)

    def report(self) -> list[str]:
        payers, payees, platform = (to_yen(self.legs_micro_yen[side]) for side in _SIDES)
        return [
            f"{self.entries:,} entries: "
            f"payers {payers:,}, publishers {payees:,}, platform {platform:,} yen",
            *(
                f"{each.period}: invoices {each.invoices_yen:,} = payouts {each.payouts_yen:,}"
                f" + platform {each.platform_yen:,} + tax {each.tax_yen:,}"
                f" + rounding {each.rounding_yen:,}"
                for each in self.balances
            ),
            *self.differences,
            "The books do NOT balance." if self.differences else "The books balance.",
        ]


def audit(runtime: Runtime) -> Audit:
    """Safe while entries are being posted.

    Counts only grow, so the entries must lie between the lines read before them and the lines read
    after. On quiet books that is equality.
    """
    result = Audit()
    closed = [closing for closing in closings(runtime) if closing.finished]
    before = _stored_lines(runtime, differences=[])  # the second reading reports them
    recomputed = {line.id: line for line in roll_up(_checked_entries(runtime, result))}
    after = _stored_lines(runtime, result.differences)
    result.differences += _miscounted(before, recomputed, after)
    result.differences += _unknown_to_the_close(runtime, recomputed.values())
    for closing in closed:
        lines = [line for line in recomputed.values() if line.period == closing.period]
        _check_statements(runtime, closing, lines, result)
    return result


def _checked_entries(runtime: Runtime, result: Audit) -> Iterator[Posted]:
    for item in runtime.table("ENTRIES_TABLE").scan():
        result.entries += 1
        try:
            posted = storage.read_entry(item)
        except _UNREADABLE as error:
            result.differences.append(f"entry {item['pk']} cannot be read: {error}")
            continue
        entry = posted.entry
        if entry.terms.source is Source.FEED:
            result.feed_fingerprints[entry.id] = entry.fingerprint
        result.legs_micro_yen.update(entry.terms.legs)
        result.differences += [f"entry {item['pk']} {fault}" for fault in _faults(item, posted)]
        yield posted


def _faults(item: Item, posted: Posted) -> Iterator[str]:
    if item.get("fingerprint") != posted.entry.fingerprint:
        yield "was changed after it was posted"
    if item.get("legs") != posted.entry.terms.legs:
        yield "has legs that are not its price, split to sum to zero"
    if not storage.listed_in_its_line(item, posted):
        yield "is not listed among the entries of its line"


def _stored_lines(runtime: Runtime, differences: list[str]) -> dict[str, Line]:
    """A line in the wrong place would be billed to another account, twice, or not at all."""
    lines = {}
    for item in (item for item in runtime.table("BOOKS_TABLE").scan() if storage.is_line(item)):
        name = f"line {item['sk']} in {item['pk']}"
        try:
            line = storage.read_line(item)
        except _UNREADABLE as error:
            differences.append(f"{name} cannot be read: {error}")
            continue
        if not storage.line_in_its_place(item, line):
            differences.append(f"{name} is not where reports and the close look for it")
        lines[line.id] = line
    return lines


def _miscounted(
    before: dict[str, Line], recomputed: dict[str, Line], after: dict[str, Line]
) -> Iterator[str]:
    for line_id in sorted({*before, *recomputed, *after}):
        low, counted, high = (_counts(lines.get(line_id)) for lines in (before, recomputed, after))
        yield from (
            f"line {line_id}, {name}: the entries give {counted[name]}, the rollup {high[name]}"
            for name in sorted({*low, *counted, *high})
            if not low[name] <= counted[name] <= high[name]
        )


def _unknown_to_the_close(runtime: Runtime, lines: Iterable[Line]) -> Iterator[str]:
    periods = Books(runtime).periods
    for period, month in sorted({(line.period, line.month) for line in lines}):
        if month not in periods.months_in(period):
            yield f"the close of {period} does not know that it has entries of {month}"


def _check_statements(runtime: Runtime, closing: Closing, lines: list[Line], result: Audit) -> None:
    try:
        issued = list(Statements(runtime).of_period(closing.period))
    except _UNREADABLE as error:
        result.differences.append(f"a statement of {closing.period} cannot be read: {error}")
        return
    result.differences += statement_differences(closing, lines, issued)
    result.balances.append(proof := balance(closing, lines, issued))
    if not proof.holds:
        result.differences.append(f"the statements of {closing.period} do not balance")


def _counts(line: Line | None) -> Counter[str]:
    if line is None:
        return Counter()
    return Counter({str(day): count for day, count in line.days.items()} | line.measures)
