"""Takes notices off the queue: files their crawls, then sends whatever is due."""

from functools import partial
from typing import Any

import msgspec

from sekisho.core.clock import Deadline
from sekisho.core.entry import Event
from sekisho.core.queue import Received, received, redeliver
from sekisho.core.runtime import Runtime
from sekisho.crawl.announcing import BilledCrawl, Notice
from sekisho.crawl.top_paths import TopPaths
from sekisho.crawl.webhooks.deliveries import (
    BILLED,
    Attempt,
    Delivery,
    DeliveryStatus,
    delivery_of,
)
from sekisho.crawl.webhooks.endpoints import Endpoint, Endpoints
from sekisho.crawl.webhooks.outbox import Outbox
from sekisho.crawl.webhooks.sender import TIMEOUT_S, Sender
from sekisho.crawl.webhooks.shifts import Shift

_AT_ONCE = 16
_SHIFT_S = 20  # then the site goes to the back of the queue
_REST_S = 60  # for an endpoint that has stopped answering
_TO_FINISH_S = TIMEOUT_S + 5


class Worker:
    def __init__(self, runtime: Runtime) -> None:
        self._endpoints = Endpoints(runtime)
        self._sender = Sender(runtime)
        self._runtime = runtime

    def handle(self, event: Event, deadline: Deadline) -> dict[str, Any]:
        by_site: dict[str, list[tuple[Received, Notice]]] = {}
        failed = []
        for message in received(event):
            try:
                notice = msgspec.json.decode(message.body, type=Notice)
                by_site.setdefault(notice.site_id, []).append((message, notice))
            except msgspec.DecodeError:
                self._runtime.telemetry.warning("unreadable notice", message_id=message.id)
                failed.append(message)

        def serve(site_id: str) -> list[Received]:
            try:
                self._serve(site_id, [notice for _, notice in by_site[site_id]], deadline)
            except Exception:
                self._runtime.telemetry.exception("could not serve notices", site_id=site_id)
                return [message for message, _ in by_site[site_id]]
            return []

        with self._runtime.threads(len(by_site) or 1) as threads:
            failed += [message for left in threads.map(serve, by_site) for message in left]
        return redeliver(failed)

    def _serve(self, site_id: str, notices: list[Notice], deadline: Deadline) -> None:
        crawls = [crawl for notice in notices for crawl in notice.crawls]
        outbox = Outbox(self._runtime, site_id)
        filed = self._file(site_id, crawls, outbox)
        TopPaths(self._runtime).count(site_id, crawls)
        if filed or any(not notice.crawls for notice in notices):
            self._work_shift(site_id, outbox, deadline)

    def _file(self, site_id: str, crawls: list[BilledCrawl], outbox: Outbox) -> bool:
        if not crawls or not (endpoint := self._endpoints.find(site_id)) or not endpoint.enabled:
            return False
        now = self._runtime.clock.now()
        outbox.add(delivery_of(BILLED, crawl, site_id, endpoint.domain, now) for crawl in crawls)
        return True

    def _work_shift(self, site_id: str, outbox: Outbox, deadline: Deadline) -> None:
        shift = Shift(self._runtime, site_id)
        if shift.begin(until=deadline.at):
            answering = self._send_due(site_id, outbox, deadline)
            shift.end(rest_s=0 if answering else _REST_S)
        # Read after the shift has ended, so that nothing filed during it is left behind.
        for delivery in outbox.next_up(1):
            shift.wake_by(delivery.due_at.timestamp() if delivery.due_at else 0)

    def _send_due(self, site_id: str, outbox: Outbox, deadline: Deadline) -> bool:
        """False if a whole round timed out."""
        clock = self._runtime.clock
        shift_over = clock.deadline(min(_SHIFT_S, deadline.remaining_s - _TO_FINISH_S))
        with self._runtime.threads(_AT_ONCE) as threads:
            while not shift_over.passed:
                waiting = outbox.next_up(_AT_ONCE)
                if not (due := [d for d in waiting if d.due_at and d.due_at <= clock.now()]):
                    break
                send = partial(self._send, self._endpoints.find(site_id), outbox)
                attempts = list(threads.map(send, due))
                if all(attempt.timed_out for attempt in attempts):
                    return False
        return True

    def _send(self, endpoint: Endpoint | None, outbox: Outbox, delivery: Delivery) -> Attempt:
        clock = self._runtime.clock
        if endpoint and endpoint.enabled:
            attempt = self._sender.attempt(endpoint, delivery)
            if attempt.gone:
                self._endpoints.disable(delivery.site_id, endpoint.url)
            after = delivery.after(attempt, clock)
        else:
            attempt = Attempt(clock.now(), error="the webhook was disabled or removed")
            after = delivery.after(attempt, clock, final=True)
        if outbox.move(delivery, after) and after.status is DeliveryStatus.FAILED:
            self._runtime.telemetry.count("WebhooksGivenUp")
        return attempt
