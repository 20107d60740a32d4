"""Whether a crawl is free, billable, a repeat or past the cap, decided during the fetch."""

from dataclasses import dataclass

from msgspec.structs import replace

from sekisho.core.errors import Unavailable
from sekisho.core.runtime import Runtime
from sekisho.crawl.allowances import Allowance, Allowances, Hold
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.crawl.proxy.store_calls import StoreCalls
from sekisho.crawl.tickets import Sale, Ticket, Tickets
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Source

_IN_FLIGHT_S = 35  # no request lasts longer, so an older hold is a dead proxy's
_RECOUNT_S = 300
# A request gives up a hold that came this long after its ticket, so that a repeat, a little later
# by any clock, may clear away a ticket that still has no hold.
_LATE_HOLD_S, _VOID_TICKET_S = 5, 8


@dataclass(frozen=True, slots=True)
class Reservation:
    sale: Sale
    ticket: str
    hold: Hold | None = None

    @property
    def is_repeat(self) -> bool:
        """Whether the sale is an earlier request's, found under the same request id."""
        return isinstance(self.sale, Ticket)


class Reservations:
    def __init__(self, runtime: Runtime, store: StoreCalls) -> None:
        self._allowances = Allowances(runtime)
        self._tickets = Tickets(runtime)
        self._books = Books(runtime)
        self._store, self._calendar, self._clock = store, runtime.calendar, runtime.clock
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
            if not isinstance(outcome, Allowance):
                return self._unless_void(outcome, last_try)
            if self._may_change(outcome, free=True) and not last_try:
                return None
        if capped := key.monthly_cap_micro_yen is not None:
            self._recount(key, month)
        outcome = self._take(key, sale, ticket, held=capped)
        if not isinstance(outcome, Allowance):
            return self._unless_void(outcome, last_try)
        if self._may_change(outcome, free=False) and not last_try:
            return None
        raise _capped()

    def confirm(self, reservation: Reservation) -> bool:
        """Before a repeat is served, stop the first request from withdrawing the ticket."""
        if not isinstance(earlier := reservation.sale, Ticket):
            return True
        return self._tickets.mark_used(reservation.ticket, serial=earlier.serial)

    def keep(self, reservation: Reservation) -> None:
        sale = reservation.sale
        if reservation.hold:
            self._allowances.keep(reservation.hold)
        elif not reservation.is_repeat:
            month = self._calendar.month(sale.at)
            self._allowances.add_spending(sale.key_id, month, sale.price_micro_yen)

    def cancel(self, reservation: Reservation) -> None:
        if reservation.is_repeat:
            return
        ticket = reservation.ticket
        if ticket and not self._tickets.withdraw(ticket, reservation.sale.crawl_id):
            self.keep(reservation)
        elif reservation.hold:
            self._allowances.give_back(reservation.hold)

    def _take(self, key: ApiKey, sale: Sale, ticket: str, *, held: bool) -> Reservation | Allowance:
        """The reservation, or the allowance that had no room for it."""
        if not held:
            earlier = self._tickets.issue(ticket, sale, needs_hold=False) if ticket else None
            return Reservation(earlier or sale, ticket)

        now, month = int(self._clock.time()), self._calendar.month(sale.at)
        hold = Hold(key.id, month, sale.crawl_id, now, sale.price_micro_yen, ticket)
        issuing = self._store.start(self._tickets.issue, ticket, sale, True) if ticket else None
        full = self._allowances.take(hold, key)
        if issuing and (earlier := issuing.result()):
            shares_the_hold = earlier.crawl_id == hold.crawl_id and not earlier.used_at
            if not full and not shares_the_hold:
                self._allowances.give_back(hold)
            return Reservation(earlier, ticket)
        if not full:
            reservation = Reservation(sale, ticket, hold)
            if ticket and self._clock.time() > now + _LATE_HOLD_S:
                self.cancel(reservation)
                raise Unavailable("the hold came too late for its ticket")
            return reservation
        if ticket:
            self._tickets.withdraw(ticket, sale.crawl_id)
        self._settled[key.id, month] = full.settled
        return full

    def _unless_void(self, reservation: Reservation, last_try: bool) -> Reservation | None:
        """A repeat must not be served on a ticket that the free tier or the cap had no room for."""
        earlier = reservation.sale
        if not isinstance(earlier, Ticket) or earlier.used_at or not earlier.needs_hold:
            return reservation
        overdue = self._clock.time() > earlier.issued_at + _VOID_TICKET_S
        allowance = self._allowances.of_key(earlier.key_id, self._calendar.month(earlier.at))
        if allowance.has_hold(earlier.crawl_id, earlier.price_micro_yen):
            return reservation
        if overdue:
            self._tickets.withdraw(reservation.ticket, earlier.crawl_id)
        elif last_try:
            raise Unavailable("an earlier request with this id is still undecided")
        return None

    def _may_change(self, allowance: Allowance, *, free: bool) -> bool:
        recent = self._clock.time() - _IN_FLIGHT_S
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
