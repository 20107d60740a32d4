"""Which lines a total was made of, so that the entries behind it can be listed."""

from datetime import date

from msgspec import Struct

from sekisho.ledger.books import Books
from sekisho.ledger.entries import Source, check_name
from sekisho.ledger.lines import Line


class Selection(Struct, frozen=True, kw_only=True):
    """`when` is a statement's period, or a first and last day. An empty field matches anything."""

    when: str | tuple[date, date]
    source: Source
    payer: str = ""
    payee: str = ""
    item: str = ""
    free: bool | None = None

    def __post_init__(self) -> None:
        for role, account in (("payer", self.payer), ("payee", self.payee)):
            if account:
                check_name(role, account)

    def lines(self, books: Books) -> list[Line]:
        party = {"payer": self.payer} if self.payer else {"payee": self.payee}
        if isinstance(self.when, str):
            found = books.in_period(self.when, **party)
        else:
            first, last = self.when
            found = books.between(first, last, **party)
        return [
            line
            for line in found
            if line.terms.source == self.source
            and self.payee in ("", line.terms.payee)
            and self.item in ("", line.terms.item)
            and self.free in (None, line.terms.free)
        ]
