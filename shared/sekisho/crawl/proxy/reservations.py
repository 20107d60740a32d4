"""Whether a crawl is free, billable or past the cap, decided while the origin is still fetching.

A request id becomes a ticket that holds the whole sale. Any attempt that serves the page reports
that same sale, so the ledger charges it once whichever attempts fail.
"""

from dataclasses import dataclass
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from sekisho.core.items import Item, Key, from_item, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put, Update
from sekisho.crawl.allowances import Allowance, Allowances, Hold, taking
from sekisho.crawl.crawlers import CrawlerType
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Source

TICKET_S = 86_400
_HOLD_LIVE_S = 35  # no request lasts longer, so an older hold is a dead proxy's
_RECOUNT_S = 15


class Sale(Struct, frozen=True, kw_only=True):
    """A free crawl has no price."""

    crawl_id: str
    key_id: str
    at: datetime
    model: str
    kind: CrawlerType
    price_micro_yen: int
    share_micro_yen: int


@dataclass(frozen=True, slots=True)
class Reservation:
    """A `repeat` is an earlier request's sale, found under the same ticket."""

    sale: Sale
    ticket: str
    hold: Hold | None = None
    repeat: bool = False


class Reservations:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("COUNTERS_TABLE")
        self._allowances = Allowances(runtime)
        self._books = Books(runtime)
        self._calendar = runtime.calendar
        self._clock = runtime.clock
        self._settled: dict[tuple[str, str], Allowance] = {}
        self._recounted: dict[tuple[str, str, int | None], float] = {}

    def refuse_if_known_capped(self, key: ApiKey, sale: Sale) -> None:
        if key.monthly_cap_micro_yen is None:
            return
        known = self._known(key, self._calendar.month(sale.at))
        too_dear = known.spent_micro_yen + sale.price_micro_yen > key.monthly_cap_micro_yen
        if too_dear and known.free_used >= key.free_tier_limit:
            raise _capped()

    def reserve(self, key: ApiKey, sale: Sale, ticket: str, last_try: bool) -> Reservation | None:
        """None while the answer depends on crawls in flight, which may give their holds back.

        Raises `Refusal` past the cap.
        """
        month = self._calendar.month(sale.at)
        if self._known(key, month).free_used < key.free_tier_limit:
            free = replace(sale, price_micro_yen=0, share_micro_yen=0)
            outcome = self._take(key, free, ticket, held=True)
            if isinstance(outcome, Reservation):
                return outcome
            if self._may_change(outcome, free=True) and not last_try:
                return None
        if capped := key.monthly_cap_micro_yen is not None:
            self._recount(key, month)
        outcome = self._take(key, sale, ticket, held=capped)
        if isinstance(outcome, Reservation):
            return outcome
        if self._may_change(outcome, free=False) and not last_try:
            return None
        raise _capped()

    def confirm(self, reservation: Reservation) -> bool:
        """Before a repeat is served, stop the first request from withdrawing the ticket."""
        mark = Update(
            Key(reservation.ticket),
            set={"used_at": int(self._clock.time())},
            when="#crawl_id = :id",
            values={"id": reservation.sale.crawl_id},
        )
        return self._table.write(mark).done

    def keep(self, reservation: Reservation) -> None:
        if reservation.hold:
            self._allowances.keep(reservation.hold)

    def cancel(self, reservation: Reservation) -> None:
        if reservation.repeat:
            return
        ticket, crawl_id = reservation.ticket, reservation.sale.crawl_id
        if ticket and not self._allowances.withdraw_ticket(ticket, crawl_id, unless_used_after=0):
            self.keep(reservation)
        elif reservation.hold:
            self._allowances.give_back(reservation.hold)

    def _take(self, key: ApiKey, sale: Sale, ticket: str, *, held: bool) -> Reservation | Allowance:
        """The reservation, or the allowance that had no room for it."""
        now, month = int(self._clock.time()), self._calendar.month(sale.at)
        writes: list[Put | Update] = []
        hold = None
        if held:
            hold = Hold(
                key_id=key.id,
                month=month,
                crawl_id=sale.crawl_id,
                taken_at=now,
                price_micro_yen=sale.price_micro_yen,
                ticket=ticket,
            )
            writes.append(taking(hold, key))
        if ticket:
            fields = to_item(sale) | {"expires": now + TICKET_S}
            unused = f"{ABSENT} OR #expires <= :now"  # DynamoDB deletes expired items days late
            writes.append(Put(Key(ticket), fields, when=unused, values={"now": now}))

        refusals = self._write(writes)
        if ticket and (earlier := refusals.get(len(writes) - 1)):
            return Reservation(from_item(earlier, Sale), ticket, repeat=True)
        if not refusals:
            return Reservation(sale, ticket, hold)
        allowance = Allowance.of(refusals[0])
        if any(other.crawl_id == sale.crawl_id for other in allowance.holds):
            return Reservation(sale, ticket, hold)  # our own write, whose reply was lost
        self._settled[key.id, month] = allowance.settled
        return allowance

    def _write(self, writes: list[Put | Update]) -> dict[int, Item | None]:
        if len(writes) > 1:
            return self._table.transact(writes)
        if writes and not (written := self._table.write(writes[0])).done:
            return {0: written.item}
        return {}

    def _may_change(self, allowance: Allowance, *, free: bool) -> bool:
        recent = self._clock.time() - _HOLD_LIVE_S
        return any(hold.free == free and hold.taken_at > recent for hold in allowance.holds)

    def _known(self, key: ApiKey, month: str) -> Allowance:
        """Settled totals only grow, so what this instance once saw is a floor for good."""
        return self._settled.get((key.id, month)) or Allowance.of(None)

    def _recount(self, key: ApiKey, month: str) -> None:
        cap = (key.id, month, key.monthly_cap_micro_yen)
        if (now := self._clock.time()) >= self._recounted.get(cap, 0) + _RECOUNT_S:
            lines = self._books.in_month(month, payer=key.id)
            spent = sum(
                each.amount_micro_yen for each in lines if each.terms.source is Source.CRAWL
            )
            self._allowances.spent_at_least(key.id, month, spent)
            self._recounted[cap] = now


def _capped() -> Refusal:
    return Refusal(402, "This crawl would pass the key's monthly cap.", error="PaymentFailed")
