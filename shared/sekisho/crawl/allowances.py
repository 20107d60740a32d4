"""A key's month: the free crawls it has used and what it has spent against its cap.

The proxy takes from an allowance before it knows whether the origin will serve the page. Each such
taking is a hold, named after its crawl, until it is kept or given back. So it can be retried
safely, and one that a crash leaves behind can be settled from the ledger.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

from sekisho.core.errors import Unavailable
from sekisho.core.items import Item, Key, from_item, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Delete, Update
from sekisho.crawl.keys import ApiKey

_HOLD = "hold_"
_ATTEMPTS = 10


class Hold(Struct, frozen=True, kw_only=True):
    """A free crawl has no price. `ticket` names the item that remembers its request id."""

    key_id: str
    month: str
    crawl_id: str
    taken_at: int
    price_micro_yen: int
    ticket: str = ""

    @property
    def free(self) -> bool:
        return not self.price_micro_yen


@dataclass(frozen=True)
class Allowance:
    """Both totals include the holds. Spending is counted only while the key has a cap."""

    free_used: int
    spent_micro_yen: int
    holds: list[Hold]

    @classmethod
    def of(cls, item: Item | None) -> "Allowance":
        fields = item or {}
        holds = [from_item(held, Hold) for name, held in fields.items() if name.startswith(_HOLD)]
        return cls(fields.get("free_used", 0), fields.get("spent_micro_yen", 0), holds)

    @property
    def settled(self) -> "Allowance":
        """As it would be if every hold were given back."""
        free = sum(hold.free for hold in self.holds)
        held_micro_yen = sum(hold.price_micro_yen for hold in self.holds)
        return Allowance(self.free_used - free, self.spent_micro_yen - held_micro_yen, [])


class Allowances:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("COUNTERS_TABLE")

    def of_key(self, key_id: str, month: str) -> Allowance:
        return Allowance.of(self._table.get(_key(key_id, month)))

    def holds(self, month: str) -> Iterator[Hold]:
        for item in self._table.query(_key("", month).pk):
            yield from Allowance.of(item).holds

    def spent_at_least(self, key_id: str, month: str, micro_yen: int) -> None:
        """Count what the key spent while it had no cap."""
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

    def keep(self, hold: Hold) -> None:
        self._table.write(Update(_key(hold.key_id, hold.month), remove=[_name(hold)]))

    def give_back(self, hold: Hold) -> None:
        total, amount = _share(hold)
        self._table.write(
            Update(
                _key(hold.key_id, hold.month),
                add={total: -amount},
                remove=[_name(hold)],
                when=f"attribute_exists(#{_name(hold)})",
            )
        )

    def withdraw_ticket(self, ticket: str, crawl_id: str, *, unless_used_after: float) -> bool:
        """Free a request id whose crawl was not served. False if a repeat has served it since."""
        written = self._table.write(
            Delete(
                Key(ticket),
                when="#crawl_id = :id AND (attribute_not_exists(#used_at) OR #used_at < :after)",
                values={"id": crawl_id, "after": int(unless_used_after)},
            )
        )
        return written.done or (written.item or {}).get("crawl_id") != crawl_id


def taking(hold: Hold, key: ApiKey) -> Update:
    """The write that takes a hold. It is refused if the key has too little left."""
    total, amount = _share(hold)
    limit = key.free_tier_limit if hold.free else key.monthly_cap_micro_yen or 0
    room = f"#{total} <= :most"
    if amount <= limit:
        room += f" OR attribute_not_exists(#{total})"
    return Update(
        _key(hold.key_id, hold.month),
        add={total: amount},
        set={_name(hold): to_item(hold)},
        when=f"attribute_not_exists(#{_name(hold)}) AND ({room})",
        values={"most": limit - amount},
    )


def _share(hold: Hold) -> tuple[str, int]:
    return ("free_used", 1) if hold.free else ("spent_micro_yen", hold.price_micro_yen)


def _name(hold: Hold) -> str:
    return f"{_HOLD}{hold.crawl_id}"


def _key(key_id: str, month: str) -> Key:
    return Key(f"allowances#{month}", key_id)
