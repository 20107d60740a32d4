"""Which months have entries, and which are sealed against new ones."""

from sekisho.core.calendar import add_months
from sekisho.core.items import Key
from sekisho.core.table import Table
from sekisho.core.writes import ConditionCheck, Put, Update

# A posting for the present month does not check the seal, or every transaction would contend for
# that one item. So a month is sealed only once no posting begun within it can still be running.
SEAL_AFTER_S = 3600

_SEAL = Key("seal")
_PERIODS = "periods"
_UNSEALED = "attribute_not_exists(#through) OR #through < :period"


class Periods:
    def __init__(self, books: Table) -> None:
        self._books = books
        self._noted: set[tuple[str, str]] = set()

    def sealed_through(self) -> str:
        """The last sealed month, or "" before the first close."""
        return str((self._books.get(_SEAL) or {}).get("through", ""))

    def seal(self, month: str) -> None:
        """Seal this month and every earlier one. The seal never moves back."""
        self._books.write(
            Update(_SEAL, set={"through": month}, when=_UNSEALED, values={"period": month})
        )

    def note(self, period: str, month: str) -> None:
        """Record, before any is written, that `period` carries entries of `month`."""
        if (period, month) not in self._noted:
            fields = {"period": period, "month": month}
            self._books.write(Put(Key(_PERIODS, f"{period}#{month}"), fields))
            self._noted.add((period, month))

    def months_in(self, period: str) -> list[str]:
        return [item["month"] for item in self._books.query(_PERIODS, prefix=f"{period}#")]

    def all(self) -> list[str]:
        return sorted({item["period"] for item in self._books.query(_PERIODS)})


def period_for(month: str, sealed_through: str) -> str:
    """An entry's own month if that is open, and otherwise the first that is."""
    return month if month > sealed_through else add_months(sealed_through, 1)


def still_open(period: str) -> ConditionCheck:
    return ConditionCheck(_SEAL, when=_UNSEALED, values={"period": period})
