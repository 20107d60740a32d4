"""A request id becomes a ticket that holds its whole sale for a day.

Any attempt that serves the page reports that same sale, so the ledger charges it once whichever
attempts fail.
"""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from sekisho.core import jsontext
from sekisho.core.ids import digest, new_id
from sekisho.core.items import Key, from_item, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Delete, Put, Update
from sekisho.crawl.crawlers import CrawlerType

TICKET_S = 86_400


class Sale(Struct, frozen=True, kw_only=True):
    """A free crawl has no price."""

    crawl_id: str
    key_id: str
    at: datetime
    model: str
    kind: CrawlerType
    price_micro_yen: int
    share_micro_yen: int


class Ticket(Sale, frozen=True, kw_only=True):
    """One that `needs_hold` is written beside its hold, and is void if that hold is refused."""

    serial: str
    issued_at: int
    needs_hold: bool
    used_at: int = 0


def ticket_name(key_id: str, request_id: str, site_id: str, target: str) -> str:
    return digest(jsontext.dumps([key_id, request_id, site_id, target]))[:24]


class Tickets:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("COUNTERS_TABLE")
        self._clock = runtime.clock

    def issue(self, name: str, sale: Sale, needs_hold: bool) -> Ticket | None:
        """Returns the earlier request's ticket instead, if there is one."""
        now, serial = int(self._clock.time()), new_id("ticket")
        ticket = Ticket(**asdict(sale), serial=serial, issued_at=now, needs_hold=needs_hold)
        fields = to_item(ticket) | {"expires": now + TICKET_S}
        # DynamoDB deletes expired items days late.
        vacant = f"{ABSENT} OR #expires <= :now"
        put = Put(_key(name), fields, when=vacant, values={"now": now})
        earlier = self._table.write(put).item
        return from_item(earlier, Ticket) if earlier and earlier["serial"] != serial else None

    def mark_used(self, name: str, **expected: str) -> bool:
        """From now on the ticket's own request cannot withdraw it. False if it already has."""
        same = " AND ".join(f"#{field} = :{field}" for field in expected)
        used = {"used_at": int(self._clock.time())}
        return self._table.write(Update(_key(name), set=used, when=same, values=expected)).done

    def withdraw(self, name: str, crawl_id: str, *, unless_used_after: float = 0) -> bool:
        """Free a request id whose crawl was not served. False if a repeat has served it since."""
        written = self._table.write(
            Delete(
                _key(name),
                when="#crawl_id = :id AND #used_at <= :after",
                values={"id": crawl_id, "after": int(unless_used_after)},
            )
        )
        return written.done or (written.item or {}).get("crawl_id") != crawl_id


def _key(name: str) -> Key:
    return Key(f"ticket#{name}")
