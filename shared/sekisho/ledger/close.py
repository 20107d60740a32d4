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
from sekisho.ledger.entries import Terms
from sekisho.ledger.lines import Line
from sekisho.ledger.parties import Parties
from sekisho.ledger.periods import SEAL_AFTER_S
from sekisho.ledger.statements import Issuer, Statement, Statements, statement_number
from sekisho.ledger.totals import InvoiceTotals, PayoutTotals, invoice_totals, payout_totals

_CLOSINGS = "closings"
_WRITERS = 16
_BATCH_SIZE = 200
_TO_FINISH_A_BATCH_S = 30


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
    for serial, (payer, own) in enumerate(_by_account(lines, lambda terms: terms.payer), start=1):
        number = statement_number("INV", closing.period, serial)
        yield Draft(number, payer, invoice_totals(own, closing.tax_percent), own)
    for serial, (payee, own) in enumerate(_by_account(lines, lambda terms: terms.payee), start=1):
        yield Draft(statement_number("PAY", closing.period, serial), payee, payout_totals(own), own)


def _by_account(
    lines: Sequence[Line], account_of: Callable[[Terms], str]
) -> list[tuple[str, list[Line]]]:
    """In the order of the accounts. One whose month was wholly free gets no statement."""
    grouped: dict[str, list[Line]] = {}
    for line in lines:
        grouped.setdefault(account_of(line.terms), []).append(line)
    return [
        (account, own)
        for account, own in sorted(grouped.items())
        if account and any(line.terms.price_micro_yen for line in own)
    ]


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
        closed = []
        for period in due:
            if not self._close(period, deadline.sooner_by(_TO_FINISH_A_BATCH_S)):
                break
            closed.append(period)
        return {"closed": closed, "unfinished": due[len(closed) :]}

    def _close(self, period: str, deadline: Deadline) -> bool:
        """False if time ran out. The next run goes on from there."""
        if deadline.passed:
            return False
        self._books.periods.seal(period)
        closing = self._begin(period)
        issued = {statement.number for statement in self._statements.of_period(period)}
        all_drafts = drafts(closing, self._books.in_period(period))
        unissued = (draft for draft in all_drafts if draft.number not in issued)
        with self._runtime.threads(_WRITERS) as writers:
            for batch in batched(unissued, _BATCH_SIZE):
                if deadline.passed:
                    return False
                list(writers.map(self._statements.issue, self._addressed(closing, batch)))
        self._table.write(Update(Key(_CLOSINGS, period), set={"finished": True}))
        return True

    def _begin(self, period: str) -> Closing:
        """The first run to get here fixes the terms for every later one."""
        runtime = self._runtime
        today = runtime.calendar.day(runtime.clock.now())
        closing = Closing(
            period, today, Issuer.of(runtime), runtime.settings.decimal("TAX_PERCENT")
        )
        earlier = self._table.write(Put(Key(_CLOSINGS, period), to_item(closing), when=ABSENT)).item
        return from_item(earlier, Closing) if earlier else closing

    def _addressed(self, closing: Closing, batch: list[Draft]) -> list[Statement]:
        names = self._parties.names(draft.account for draft in batch)
        return [
            Statement(
                number=draft.number,
                period=closing.period,
                account=draft.account,
                addressee=names.get(draft.account, draft.account),
                issuer=closing.issuer,
                issued_on=closing.issued_on,
                totals=draft.totals,
            )
            for draft in batch
        ]
