"""One site's notices, turned into requests to its endpoint.

A new event is sent straight from its notice, which the queue keeps until we are done. Only one
that fails, or has to wait for its turn, costs the writes of the outbox.
"""

from collections.abc import Callable
from functools import partial
from operator import call

from sekisho.core.clock import Deadline
from sekisho.core.runtime import Runtime
from sekisho.crawl.announcing import Notice, notify
from sekisho.crawl.webhooks.deliveries import BILLED, Attempt, Delivery, DeliveryStatus, delivery_of
from sekisho.crawl.webhooks.endpoints import Endpoint, Endpoints
from sekisho.crawl.webhooks.outbox import Outbox
from sekisho.crawl.webhooks.sender import TIMEOUT_S, Sender
from sekisho.crawl.webhooks.shifts import Shift

_AT_ONCE = 16
_REPLAYED_AT_ONCE = 500
_SHIFT_S = 20  # then the site goes to the back of the queue
_REST_S = 60  # for an endpoint that has stopped answering
_TO_FINISH_S = TIMEOUT_S + 10


class Dispatch:
    def __init__(self, runtime: Runtime, sender: Sender, site_id: str) -> None:
        self._endpoints = Endpoints(runtime)
        self._outbox = Outbox(runtime, site_id)
        self._sender = sender
        self._site_id = site_id
        self._runtime = runtime

    def serve(self, notices: list[Notice], deadline: Deadline) -> None:
        for place in sorted({notice.replay_from for notice in notices} - {""}):
            self._replay_failed(place)
        shift = Shift(self._runtime, self._site_id)
        on_shift = shift.begin(until=deadline.at)
        in_hand = self._new_deliveries(notices)
        if on_shift:
            answering = self._send_all(in_hand, deadline)
            shift.end(rest_s=0 if answering else _REST_S)
        self._outbox.add(in_hand)
        # Read after the shift has ended, so that nothing filed during it is left behind.
        for delivery in self._outbox.next_up(1):
            shift.wake_by(delivery.due_at.timestamp() if delivery.due_at else 0)

    def _replay_failed(self, place: str) -> None:
        """One page of the log. A notice brings the next, so a log of any length gets its turn."""
        page, now = self._outbox.oldest_from(place, _REPLAYED_AT_ONCE), self._runtime.clock.now()
        failed = [d for d in page.items if d.status is DeliveryStatus.FAILED and d.event == BILLED]
        with self._runtime.threads(_AT_ONCE) as threads:
            list(threads.map(lambda old: self._outbox.move(old, old.restarted(now)), failed))
        if page.cursor:
            notify(self._runtime, Notice(self._site_id, replay_from=page.cursor))

    def _new_deliveries(self, notices: list[Notice]) -> list[Delivery]:
        crawls = [crawl for notice in notices for crawl in notice.crawls]
        if not crawls or not (endpoint := self._endpoints.find(self._site_id)):
            return []
        now = self._runtime.clock.now()
        return self._outbox.unlogged(
            delivery_of(BILLED, crawl, self._site_id, endpoint.domain, now) for crawl in crawls
        )

    def _send_all(self, in_hand: list[Delivery], deadline: Deadline) -> bool:
        """What is due in the outbox, then what is in hand. False if a whole round timed out.

        Whatever it had no time for is left in `in_hand`.
        """
        seconds = min(_SHIFT_S, deadline.remaining_s - _TO_FINISH_S)
        shift_over = self._runtime.clock.deadline(seconds)
        with self._runtime.threads(_AT_ONCE) as threads:
            while not shift_over.passed and (sends := self._next_round(in_hand)):
                if all(attempt.timed_out for attempt in list(threads.map(call, sends))):
                    return False
        return True

    def _next_round(self, in_hand: list[Delivery]) -> list[Callable[[], Attempt]]:
        now = self._runtime.clock.now()
        filed = [each for each in self._outbox.next_up(_AT_ONCE) if each.is_due(now)]
        new = [in_hand.pop(0) for _ in range(min(_AT_ONCE - len(filed), len(in_hand)))]
        endpoint = self._endpoints.find(self._site_id) if filed or new else None
        return [
            *(partial(self._send, endpoint, d, partial(self._outbox.move, d)) for d in filed),
            *(partial(self._send, endpoint, d, self._outbox.add_tried) for d in new),
        ]

    def _send(
        self, endpoint: Endpoint | None, delivery: Delivery, record: Callable[[Delivery], object]
    ) -> Attempt:
        clock = self._runtime.clock
        if endpoint and endpoint.enabled:
            attempt = self._sender.attempt(endpoint, delivery)
            if attempt.gone:
                self._endpoints.disable(self._site_id, endpoint.url)
            after = delivery.after(attempt, clock)
            if after.status is DeliveryStatus.FAILED:
                self._runtime.telemetry.count("WebhooksGivenUp")
        else:
            attempt = Attempt(clock.now(), error="the webhook was disabled or removed")
            after = delivery.after(attempt, clock, final=True)
        record(after)
        return attempt
