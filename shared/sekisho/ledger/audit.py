"""Recompute the books from the entries, and name every difference."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from sekisho.core.items import Item
from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.ledger import storage
from sekisho.ledger.balance import Balance, balance, statement_differences
from sekisho.ledger.close import closings
from sekisho.ledger.entries import Posted
from sekisho.ledger.lines import Line, roll_up
from sekisho.ledger.statements import Statements

_SIDES = ("payer", "payee", "platform")


@dataclass
class Audit:
    entries: int = 0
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
    before = _stored_lines(runtime)
    recomputed = {line.id: line for line in roll_up(_checked_entries(runtime, result))}
    after = _stored_lines(runtime)
    for line_id in sorted({*before, *recomputed, *after}):
        low, counted, high = (_counts(lines.get(line_id)) for lines in (before, recomputed, after))
        result.differences += [
            f"line {line_id}, {name}: the entries give {counted[name]}, the rollup {high[name]}"
            for name in sorted({*low, *counted, *high})
            if not low[name] <= counted[name] <= high[name]
        ]
    for closing in closed:
        lines = [line for line in recomputed.values() if line.period == closing.period]
        issued = list(Statements(runtime).of_period(closing.period))
        result.differences += statement_differences(closing, lines, issued)
        result.balances.append(proof := balance(closing, lines, issued))
        if not proof.holds:
            result.differences.append(f"the statements of {closing.period} do not balance")
    return result


def _checked_entries(runtime: Runtime, result: Audit) -> Iterator[Posted]:
    for item in runtime.table("ENTRIES_TABLE").scan():
        result.entries += 1
        try:
            posted = storage.read_entry(item)
        except (msgspec.ValidationError, KeyError, ValueError) as error:
            result.differences.append(f"entry {item['pk']} cannot be read: {error}")
            continue
        result.legs_micro_yen.update(posted.entry.terms.legs)
        result.differences += [f"entry {item['pk']} {fault}" for fault in _faults(item, posted)]
        yield posted


def _faults(item: Item, posted: Posted) -> Iterator[str]:
    if item.get("fingerprint") != posted.entry.fingerprint:
        yield "was changed after it was posted"
    if item.get("legs") != posted.entry.terms.legs:
        yield "has legs that are not its price, split to sum to zero"


def _stored_lines(runtime: Runtime) -> dict[str, Line]:
    items = (item for item in runtime.table("BOOKS_TABLE").scan() if "terms" in item)
    return {line.id: line for line in map(storage.read_line, items)}


def _counts(line: Line | None) -> Counter[str]:
    if line is None:
        return Counter()
    return Counter({str(day): count for day, count in line.days.items()} | line.measures)
