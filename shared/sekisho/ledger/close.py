"""The month close: seal a period, then issue its statements.

Every statement, its number included, is a function of the sealed lines and of the `Closing`. So a
close can die anywhere, or run twice at once, and still issue the same statements.
"""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from sekisho.core.batches import batched
from sekisho.core.clock import Deadline
from sekisho.core.items import Key, from_item, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put, Update
from sekisho.ledger.books import Books
from sekisho.ledger.lines import Line
from sekisho.ledger.parties import Parties
from sekisho.ledger.periods import SEAL_AFTER_S
from sekisho.ledger.statements import Issuer, Statement, Statements, statement_number
from sekisho.ledger.totals import InvoiceTotals, PayoutTotals, invoice_totals, payout_totals

_CLOSINGS = "closings"
_WRITERS = 16


class Closing(Struct, frozen=True):
    """What held when the close of a period began."""

    period: str
    issued_on: date
    issuer: Issuer
    tax_percent: Decimal
    finished: bool = False


class Draft(NamedTuple):
    number: str
    account: str
    totals: InvoiceTotals | PayoutTotals
    lines: list[Line]


def drafts(closing: Closing, lines: Sequence[Line]) -> Iterator[Draft]:
    for serial, (payer, own) in _accounts(lines, lambda line: line.terms.payer):
        number = statement_number("INV", closing.period, serial)
        yield Draft(number, payer, invoice_totals(own, closing.tax_percent), own)
    for serial, (payee, own) in _accounts(lines, lambda line: line.terms.payee):
        yield Draft(statement_number("PAY", closing.period, serial), payee, payout_totals(own), own)


def _accounts(
    lines: Sequence[Line], account_of: Callable[[Line], str]
) -> Iterator[tuple[int, tuple[str, list[Line]]]]:
    """Numbered from 1. An account whose month was wholly free gets no statement."""
    grouped: dict[str, list[Line]] = {}
    for line in lines:
        grouped.setdefault(account_of(line), []).append(line)
    priced = (
        (account, own)
        for account, own in sorted(grouped.items())
        if account and any(line.terms.price_micro_yen for line in own)
    )
    return enumerate(priced, start=1)


def closings(runtime: Runtime) -> list[Closing]:
    """Oldest first."""
    return [from_item(item, Closing) for item in runtime.table("BOOKS_TABLE").query(_CLOSINGS)]


def last_closed(runtime: Runtime) -> str:
    """The period, or "" before the first close."""
    return max((closing.period for closing in closings(runtime) if closing.finished), default="")


class Close:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._table = runtime.table("BOOKS_TABLE")
        self._books = Books(runtime)
        self._parties = Parties(runtime)
        self._statements = Statements(runtime)

    def run(self, deadline: Deadline) -> dict[str, list[str]]:
        settled = self._runtime.clock.now() - timedelta(seconds=SEAL_AFTER_S)
        open_from = self._runtime.calendar.month(settled)
        done = {closing.period for closing in closings(self._runtime) if closing.finished}
        due = [each for each in self._books.periods.all() if each < open_from and each not in done]
        closed = [period for period in due if self._close(period, deadline.sooner_by(30))]
        return {"closed": closed, "unfinished": [period for period in due if period not in closed]}

    def _close(self, period: str, deadline: Deadline) -> bool:
        if deadline.passed:
            return False
        self._books.periods.seal(period)
        closing = self._begin(period)
        issued = {statement.number for statement in self._statements.of_period(period)}
        all_drafts = drafts(closing, self._books.in_period(period))
        with self._runtime.threads(_WRITERS) as pool:
            for batch in batched((each for each in all_drafts if each.number not in issued), 200):
                if deadline.passed:
                    return False
                list(pool.map(lambda draft: self._issue(closing, draft), batch))
        self._table.write(Update(Key(_CLOSINGS, period), set={"finished": True}))
        return True

    def _begin(self, period: str) -> Closing:
        runtime = self._runtime
        today = runtime.calendar.day(runtime.clock.now())
        closing = Closing(
            period, today, Issuer.of(runtime), runtime.settings.decimal("TAX_PERCENT")
        )
        earlier = self._table.write(Put(Key(_CLOSINGS, period), to_item(closing), when=ABSENT)).item
        return from_item(earlier, Closing) if earlier else closing

    def _issue(self, closing: Closing, draft: Draft) -> None:
        self._statements.issue(
            Statement(
                number=draft.number,
                period=closing.period,
                account=draft.account,
                addressee=self._parties.name_of(draft.account),
                issuer=closing.issuer,
                issued_on=closing.issued_on,
                totals=draft.totals,
            )
        )
