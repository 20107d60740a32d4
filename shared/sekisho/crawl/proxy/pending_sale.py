"""The sale of one crawl, from its reservation beside the fetch to its closing or cancelling."""

from concurrent.futures import Future
from contextlib import suppress

from sekisho.core.clock import Deadline
from sekisho.core.errors import Unavailable
from sekisho.core.ids import digest
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.proxy.admission import Plan
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.crawl.proxy.reservations import Reservation, Reservations
from sekisho.crawl.proxy.store_calls import StoreCalls
from sekisho.crawl.proxy.visit import Visit
from sekisho.crawl.tickets import Sale, ticket_name

LONGEST_UNDECIDED_S = 10
_REPEAT_ATTEMPTS = 5


class PendingSale:
    """If the store fails, the crawl is served and not charged."""

    def __init__(
        self,
        reservations: Reservations,
        store: StoreCalls,
        visit: Visit,
        plan: Plan,
        key: ApiKey,
        deadline: Deadline,
    ) -> None:
        self._reservations, self._store, self._deadline = reservations, store, deadline
        self._key, self._offer, self._clock = key, plan.offer, deadline.clock
        self._sale = Sale(
            crawl_id=f"crw_{digest(visit.id)[:24]}",  # the same if CloudFront sends it again
            key_id=key.id,
            at=self._clock.now(),
            model=plan.model,
            kind=plan.kind,
            price_micro_yen=plan.price_micro_yen,
            share_micro_yen=plan.share_micro_yen,
        )
        self._ticket = ""
        if visit.request_id:
            target = visit.path + visit.query
            self._ticket = ticket_name(key.id, visit.request_id, plan.site.id, target)
        self._attempt: tuple[Future[Reservation | None], Deadline] | None = None
        self._waived = False

    def refuse_if_known_capped(self) -> None:
        if not self._ticket:  # a repeat has been paid for
            self._reservations.refuse_if_known_capped(self._key, self._sale)

    def start(self, *, last_try: bool = False) -> None:
        arguments = (self._key, self._sale, self._ticket, last_try)
        call = self._store.start(self._reservations.reserve, *arguments)
        self._attempt = (call, self._store.deadline())

    def waive(self) -> None:
        self._waived = True

    def decide(self) -> Reservation | None:
        """At the end of a free tier or cap, wait for the crawls in flight. Raises `Refusal`."""
        give_up = self._deadline.within(LONGEST_UNDECIDED_S)
        tries = 0
        while self._attempt and not self._waived:
            try:
                if reservation := self._store.wait(*self._attempt):
                    return reservation
            except Unavailable:
                self.waive()
                break
            self._clock.sleep(min(self._clock.backoff(tries, 0.02, 0.25), give_up.remaining_s))
            self.start(last_try=give_up.passed)
            tries += 1
        return None

    def close(self) -> Reservation | None:
        """The last step before the page is served. Raises `Refusal`."""
        for _ in range(_REPEAT_ATTEMPTS):
            reservation = self.decide()
            if not reservation or not reservation.is_repeat:
                return reservation
            price = reservation.sale.price_micro_yen
            if self._offer and price > self._sale.price_micro_yen and not self._offer.covers(price):
                raise self._offer.declined(price)
            try:
                confirming = self._store.start(self._reservations.confirm, reservation)
                if self._store.wait(confirming, self._store.deadline()):
                    return reservation
            except Unavailable:
                break
            self.start()  # the first request has failed and withdrawn its ticket
        return None

    def cancel(self) -> None:
        """What this cannot give back, the reconcile job will."""
        with suppress(Unavailable, Refusal):
            if self._attempt and (reservation := self._store.wait(*self._attempt)):
                cancelling = self._store.start(self._reservations.cancel, reservation)
                self._store.wait(cancelling, self._store.deadline())
