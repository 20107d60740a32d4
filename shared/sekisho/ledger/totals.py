"""The one place where micro-yen become whole yen."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from decimal import Decimal

from msgspec import Struct, structs

from sekisho.core.calendar import add_months, last_day
from sekisho.core.money import MICRO_PER_YEN, apportion, scale, whole_yen
from sekisho.ledger.entries import Source
from sekisho.ledger.lines import Line


class InvoiceTotals(Struct, frozen=True, tag="invoice", tag_field="kind"):
    subtotal_yen: int
    tax_percent: Decimal
    tax_yen: int
    total_yen: int


class PayoutTotals(Struct, frozen=True, tag="payout", tag_field="kind"):
    gross_yen: int
    fee_yen: int
    net_yen: int


class Row(Struct, frozen=True, order=True):
    """A row of a statement: the lines for one thing at one price, whoever the other side was."""

    month: str
    late: bool
    source: Source
    item: str
    variant: str
    free: bool
    price_micro_yen: int
    quantity: int = 0
    amount_yen: int = 0


def invoice_totals(lines: Sequence[Line], tax_percent: Decimal) -> InvoiceTotals:
    subtotal = whole_yen(_amount(lines))
    # Towards zero, so that a credit gives back no more tax than the same charge took.
    tax = scale(abs(subtotal), tax_percent / 100) * (-1 if subtotal < 0 else 1)
    return InvoiceTotals(subtotal, tax_percent, tax, subtotal + tax)


def payout_totals(lines: Sequence[Line]) -> PayoutTotals:
    gross = whole_yen(_amount(lines))
    fee = whole_yen(_amount(lines) - sum(line.share_micro_yen for line in lines))
    return PayoutTotals(gross, fee, gross - fee)


def rows(lines: Sequence[Line]) -> list[Row]:
    """Their amounts add up to the invoice's subtotal, or the payout's gross."""
    quantities: Counter[Row] = Counter()
    for line in lines:
        terms = line.terms
        what = (terms.source, terms.item, terms.variant, terms.free, terms.price_micro_yen)
        quantities[Row(line.month, line.late, *what)] += line.quantity
    kinds = sorted(quantities)
    amounts_yen = apportion([kind.price_micro_yen * quantities[kind] for kind in kinds])
    return [
        structs.replace(kind, quantity=quantities[kind], amount_yen=amount_yen)
        for kind, amount_yen in zip(kinds, amounts_yen, strict=True)
    ]


def dropped_micro_yen(lines: Sequence[Line]) -> int:
    """What rounding takes off the total of these lines."""
    return _amount(lines) % MICRO_PER_YEN


def due_on(period: str) -> date:
    """Invoices fall due, and payouts are made, on the last day of the next month."""
    return last_day(add_months(period, 1))


def _amount(lines: Sequence[Line]) -> int:
    return sum(line.amount_micro_yen for line in lines)
