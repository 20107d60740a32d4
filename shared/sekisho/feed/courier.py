"""The courier: delivers one partner's results, as fast as its limit allows, and bills them."""

import math
from typing import Any

from sekisho.core.clock import Deadline
from sekisho.core.entry import Event
from sekisho.core.errors import NotFound
from sekisho.core.queue import received, redeliver
from sekisho.core.runtime import Runtime
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.breaker import Breaker
from sekisho.feed.courier_lock import CourierLock
from sekisho.feed.delivery import Delivery, last_start
from sekisho.feed.gateway import Gateway
from sekisho.feed.outbox import Outbox
from sekisho.feed.partner import Partner
from sekisho.feed.queues import Queues, partner_in
from sekisho.feed.rate_limits import RateLimiter
from sekisho.feed.workers import Workers

_MOST_IN_FLIGHT = 32
_TO_MARK_S = 0.1  # time to mark a request's tasks `submitting` before its turn
_LAST_TURNS_S = 5  # left for a request that was late for its turn to take another
_INDEX_LAG_S = 0.5


class Courier:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._clock = runtime.clock
        self._allowlist = Allowlist(runtime)
        self._queues = Queues(runtime)
        self._limiter = RateLimiter(runtime)

    def handle(self, event: Event, deadline: Deadline) -> dict[str, Any]:
        """The partners that called are served side by side, so that a busy one delays no other."""
        calls = received(event)
        names = dict.fromkeys(map(partner_in, calls))
        with Workers[str, bool](self._runtime, max(len(names), 1)) as workers:
            for name in names:
                workers.start(name, self._take_call, name, deadline)
            failed = {name for name, served in workers.remaining() if not served}
        return redeliver(call for call in calls if partner_in(call) in failed)

    def _take_call(self, name: str, deadline: Deadline) -> bool:
        try:
            partner = self._allowlist.get(name)
        except NotFound:
            return True
        lock = CourierLock(self._runtime, name)
        if not (breaker := lock.acquire(deadline)):
            return True
        gateway = Gateway(self._runtime.http, partner)
        outbox = Outbox(self._runtime, name, gateway)
        try:
            self._serve(partner, gateway, outbox, breaker, deadline)
        except Exception:
            lock.release(breaker)
            raise
        lock.release(breaker)
        if breaker.pause_s:
            self._runtime.telemetry.warning("submits paused", partner=name, seconds=breaker.pause_s)
            self._runtime.telemetry.count("SubmitsPaused")
            self._queues.call_courier(name, after_s=breaker.pause_s)
            return True
        # Calls that came while we held the lock were dropped, so look once more for results.
        self._clock.sleep(_INDEX_LAG_S)
        if outbox.has_more():
            self._queues.call_courier(name)
        return True

    def _serve(
        self,
        partner: Partner,
        gateway: Gateway,
        outbox: Outbox,
        breaker: Breaker,
        deadline: Deadline,
    ) -> None:
        delivery = Delivery(self._runtime, gateway, breaker, deadline)
        until = last_start(deadline, gateway).sooner_by(_LAST_TURNS_S)
        size = partner.protocol.batch.size if partner.protocol.batch else 1
        # Two seconds' worth: what a gateway that stops answering can put in doubt at once.
        in_flight = min(math.ceil(2 * partner.gateway_qps), _MOST_IN_FLIGHT)
        recheck = self._clock.deadline(1)
        with Workers[None, None](self._runtime, in_flight) as senders:
            while not (until.passed or breaker.pause_s):
                senders.finished()
                if recheck.passed:
                    if self._allowlist.get(partner.name) is not partner:
                        break  # its file was added again, and the next courier will read that
                    recheck = self._clock.deadline(1)
                room = not senders.busy if breaker.failing else senders.free
                if not (room and outbox.has_more()):
                    if not senders.busy:
                        break
                    senders.finished(_INDEX_LAG_S)
                elif turn := self._limiter.book(gateway.rate, until, _TO_MARK_S):
                    self._clock.sleep(turn - _TO_MARK_S - self._clock.time())
                    if not breaker.pause_s:
                        # After a failure, one result is risked rather than a batch.
                        results = outbox.take(1 if breaker.failures else size)
                        senders.start(None, delivery.deliver, results, turn)
                else:
                    self._clock.sleep(until.remaining_s)
                    break
        delivery.billing.flush()
