"""Invoices and payout statements, once issued.

A statement stores its totals. Its rows are those of the sealed period, which can no longer change.
"""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date

from msgspec import Struct, structs

from sekisho.core.calendar import first_day
from sekisho.core.errors import Conflict, Invalid, NotFound
from sekisho.core.items import Item, Key, from_item, just_after, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put, Update
from sekisho.ledger.books import Books
from sekisho.ledger.lines import Line
from sekisho.ledger.totals import InvoiceTotals, PayoutTotals, due_on

_NUMBER = re.compile(r"(INV|PAY)-([0-9]{4})([0-9]{2})-([0-9]{1,9})")
_AFTER_EVERY_NUMBER = "~"


class Issuer(Struct, frozen=True):
    name: str
    registration_number: str
    payment_details: str

    @classmethod
    def of(cls, runtime: Runtime) -> "Issuer":
        names = ("ISSUER_NAME", "ISSUER_REGISTRATION_NUMBER", "ISSUER_PAYMENT_DETAILS")
        return cls(*map(runtime.settings.optional, names))


class Statement(Struct, frozen=True, kw_only=True):
    number: str
    period: str
    account: str
    addressee: str
    issuer: Issuer
    issued_on: date
    totals: InvoiceTotals | PayoutTotals
    paid_on: date | None = None

    @property
    def is_invoice(self) -> bool:
        return isinstance(self.totals, InvoiceTotals)

    @property
    def amount_yen(self) -> int:
        """What changes hands."""
        totals = self.totals
        return totals.total_yen if isinstance(totals, InvoiceTotals) else totals.net_yen

    @property
    def due_on(self) -> date:
        return due_on(self.period)

    @property
    def status(self) -> str:
        if self.paid_on:
            return "paid"
        return "issued" if self.is_invoice else "scheduled"

    @property
    def qualified(self) -> bool:
        """Whether it has every item that Japan requires of a qualified invoice."""
        return self.is_invoice and bool(self.issuer.name and self.issuer.registration_number)


class Statements:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("BOOKS_TABLE")
        self._runtime = runtime

    def get(self, number: str, only_of: str | None = None) -> Statement:
        """With `only_of`, another account's statement is not found."""
        item = self._table.get(_key(number))
        if not item or only_of not in (None, item["account"]):
            raise _unknown(number)
        return self._read(item)

    def of_account(self, account: str) -> list[Statement]:
        """Newest first."""
        numbers = (item["sk"] for item in self._table.query(_account_partition(account)))
        found = map(self._read, self._table.get_many(map(_key, numbers)))
        return sorted(found, key=lambda statement: statement.period, reverse=True)

    def of_period(self, period: str, after: str = "") -> Iterator[Statement]:
        """In the order of their numbers, from the one that follows `after`."""
        start = min(just_after(after), _AFTER_EVERY_NUMBER)  # `after` can be any text
        items = self._table.query(_period_partition(period), between=(start, _AFTER_EVERY_NUMBER))
        return map(self._read, items)

    def payout_status(self, payee: str, period: str) -> str:
        """`scheduled` until the operator marks the period's statement `paid`."""
        statuses = (each.status for each in self.of_account(payee) if each.period == period)
        return next(statuses, "scheduled")

    def lines(self, statement: Statement) -> list[Line]:
        side = "payer" if statement.is_invoice else "payee"
        return Books(self._runtime).in_period(statement.period, **{side: statement.account})

    def issue(self, statement: Statement) -> None:
        """Does nothing to a statement that exists."""
        self._table.write(Put(Key(_account_partition(statement.account), statement.number), {}))
        self._table.write(Put(_key(statement.number), to_item(statement), when=ABSENT))

    def mark_paid(self, number: str, day: date | None) -> Statement:
        """None takes the mark off again. A day that is already recorded is never overwritten."""
        statement = self.get(number)
        key = _key(statement.number)
        if day is None:
            self._table.write(Update(key, set={"paid_on": None}))
            return structs.replace(statement, paid_on=None)
        if day > self._runtime.calendar.day(self._runtime.clock.now()):
            raise Invalid(f"{day} is in the future; mark a statement once it has been paid")
        if day < first_day(statement.period):
            raise Invalid(f"{day} is before the month that {statement.number} covers")
        mark = Update(
            key,
            set={"paid_on": day.isoformat()},
            when="attribute_type(#paid_on, :null)",
            values={"null": "NULL"},
        )
        marked = self._read(self._table.write(mark).item or {})
        if marked.paid_on != day:
            raise Conflict(
                f"{marked.number} was already marked paid on {marked.paid_on};"
                " take that mark off first"
            )
        return marked

    def _read(self, item: Item) -> Statement:
        statement = from_item(item, Statement)
        if statement.issuer.name:
            return statement
        # It was issued while IssuerName was empty, and nobody can send it without an issuer.
        return structs.replace(statement, issuer=Issuer.of(self._runtime))


def statement_number(prefix: str, period: str, serial: int) -> str:
    return f"{prefix}-{period.replace('-', '')}-{serial:05d}"


def _key(number: str) -> Key:
    """For a number as people type it, with or without its leading zeros."""
    if not (match := _NUMBER.fullmatch(unicodedata.normalize("NFKC", number).strip().upper())):
        raise _unknown(number)
    prefix, year, month, serial = match.groups()
    period = f"{year}-{month}"
    return Key(_period_partition(period), statement_number(prefix, period, int(serial)))


def _unknown(number: str) -> NotFound:
    return NotFound(f"there is no statement {number[:40]!r}")


def _period_partition(period: str) -> str:
    return f"statements#{period}"


def _account_partition(account: str) -> str:
    return f"statements-of#{account}"
