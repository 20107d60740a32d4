"""A closed period's proof: invoices = payouts + platform revenue + tax + rounding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sekisho.core.money import whole_yen
from sekisho.ledger.close import Closing, drafts
from sekisho.ledger.lines import Line
from sekisho.ledger.statements import Statement
from sekisho.ledger.totals import InvoiceTotals, PayoutTotals, dropped_micro_yen, payout_totals


@dataclass(frozen=True)
class Balance:
    period: str
    invoices_yen: int
    payouts_yen: int
    platform_yen: int
    tax_yen: int
    rounding_yen: int

    @property
    def holds(self) -> bool:
        uses = self.payouts_yen + self.platform_yen + self.tax_yen + self.rounding_yen
        return self.invoices_yen == uses


def balance(closing: Closing, lines: Sequence[Line], issued: Sequence[Statement]) -> Balance:
    """Rounding is not what is left over: it is counted from the fractions that totals dropped."""
    invoices = [each.totals for each in issued if isinstance(each.totals, InvoiceTotals)]
    payouts = [each.totals for each in issued if isinstance(each.totals, PayoutTotals)]
    unshared = [line for line in lines if not line.terms.payee]
    dropped = dropped_micro_yen(unshared) + sum(
        dropped_micro_yen(draft.lines) * (1 if isinstance(draft.totals, PayoutTotals) else -1)
        for draft in drafts(closing, lines)
    )
    return Balance(
        closing.period,
        invoices_yen=sum(each.total_yen for each in invoices),
        payouts_yen=sum(each.net_yen for each in payouts),
        platform_yen=sum(each.fee_yen for each in payouts) + payout_totals(unshared).gross_yen,
        tax_yen=sum(each.tax_yen for each in invoices),
        rounding_yen=whole_yen(dropped),
    )


def statement_differences(
    closing: Closing, lines: Sequence[Line], issued: Sequence[Statement]
) -> Iterator[str]:
    due = {draft.number: (draft.account, draft.totals) for draft in drafts(closing, lines)}
    found = {each.number: (each.account, each.totals) for each in issued}
    for number in sorted({*due, *found}):
        if number not in found:
            yield f"statement {number} for {due[number][0]} is missing"
        elif found[number] != due.get(number):
            yield f"statement {number} says {found[number]}, but the entries give {due.get(number)}"
