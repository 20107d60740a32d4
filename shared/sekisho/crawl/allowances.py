"""A key's month: the free crawls it has used and what it has spent.

The proxy takes from an allowance before it knows whether the origin will serve the page. Each such
taking is a hold, named after its crawl, until it is kept or given back. So it can be retried
safely, and one that a crash leaves behind can be settled from the ledger.

All of a key's crawls write to this one item. It is never part of a transaction, which would
conflict with them, and its holds are short, since a write costs a unit for each KB of the item.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from sekisho.core.errors import Unavailable
from sekisho.core.items import Item, Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Update
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.tickets import Tickets

_CRAWL_ID = "crw_"
_ATTEMPTS = 10


class Hold(NamedTuple):
    """A free crawl has no price. `ticket` is empty for a request with no id."""

    key_id: str
    month: str
    crawl_id: str
    taken_at: int
    price_micro_yen: int
    ticket: str

    @property
    def free(self) -> bool:
        return not self.price_micro_yen


@dataclass(frozen=True)
class Allowance:
    """Both totals include the holds."""

    free_used: int
    spent_micro_yen: int
    holds: list[Hold]

    @classmethod
    def of(cls, item: Item | None) -> "Allowance":
        fields = item or {}
        holds = [
            Hold(fields["sk"], fields["pk"].partition("#")[2], name, *held)
            for name, held in fields.items()
            if name.startswith(_CRAWL_ID)
        ]
        return cls(fields.get("free_used", 0), fields.get("spent_micro_yen", 0), holds)

    @property
    def settled(self) -> "Allowance":
        """As it would be if every hold were given back."""
        free = sum(hold.free for hold in self.holds)
        held_micro_yen = sum(hold.price_micro_yen for hold in self.holds)
        return Allowance(self.free_used - free, self.spent_micro_yen - held_micro_yen, [])

    def has_hold(self, crawl_id: str, price_micro_yen: int) -> bool:
        return (crawl_id, price_micro_yen) in ((h.crawl_id, h.price_micro_yen) for h in self.holds)


class Allowances:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("COUNTERS_TABLE")
        self._tickets = Tickets(runtime)

    def of_key(self, key_id: str, month: str) -> Allowance:
        return Allowance.of(self._table.get(_key(key_id, month)))

    def holds(self, month: str) -> Iterator[Hold]:
        for item in self._table.query(_key("", month).pk):
            yield from Allowance.of(item).holds

    def take(self, hold: Hold, key: ApiKey) -> Allowance | None:
        """Returns the allowance instead, if it has no room for the hold."""
        total, amount = _total_and_amount(hold)
        limit = key.free_tier_limit if hold.free else key.monthly_cap_micro_yen or 0
        room = f"#{total} <= :most"
        if amount <= limit:
            room += f" OR attribute_not_exists(#{total})"
        written = self._table.write(
            Update(
                _key(hold.key_id, hold.month),
                add={total: amount},
                set={hold.crawl_id: (hold.taken_at, hold.price_micro_yen, hold.ticket)},
                when=f"attribute_not_exists(#{hold.crawl_id}) AND ({room})",
                values={"most": limit - amount},
            )
        )
        if written.done:
            return None
        allowance = Allowance.of(written.item)
        # Our own write can refuse us, if its reply was lost.
        return None if allowance.has_hold(hold.crawl_id, hold.price_micro_yen) else allowance

    def keep(self, hold: Hold) -> None:
        if hold.ticket:  # first, or a repeat would take it for a ticket whose hold was refused
            self._tickets.mark_used(hold.ticket, crawl_id=hold.crawl_id)
        self._table.write(Update(_key(hold.key_id, hold.month), remove=[hold.crawl_id]))

    def give_back(self, hold: Hold) -> None:
        total, amount = _total_and_amount(hold)
        self._table.write(
            Update(
                _key(hold.key_id, hold.month),
                add={total: -amount},
                remove=[hold.crawl_id],
                when=f"attribute_exists(#{hold.crawl_id})",
            )
        )

    def add_spending(self, key_id: str, month: str, micro_yen: int) -> None:
        """For a key with no cap, which may set one before the ledger has this crawl."""
        self._table.write(Update(_key(key_id, month), add={"spent_micro_yen": micro_yen}))

    def spent_at_least(self, key_id: str, month: str, micro_yen: int) -> None:
        """Count what a proxy died before adding."""
        for _ in range(_ATTEMPTS):
            allowance = self.of_key(key_id, month)
            if micro_yen <= allowance.spent_micro_yen:
                return
            catch_up = Update(
                _key(key_id, month),
                add={"spent_micro_yen": micro_yen - allowance.settled.spent_micro_yen},
                when="attribute_not_exists(#spent_micro_yen) OR #spent_micro_yen = :seen",
                values={"seen": allowance.spent_micro_yen},
            )
            if self._table.write(catch_up).done:
                return
        raise Unavailable(f"the allowance of {key_id} kept changing")


def _total_and_amount(hold: Hold) -> tuple[str, int]:
    return ("free_used", 1) if hold.free else ("spent_micro_yen", hold.price_micro_yen)


def _key(key_id: str, month: str) -> Key:
    return Key(f"allowances#{month}", key_id)
