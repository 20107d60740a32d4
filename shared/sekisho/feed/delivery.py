"""One request to a gateway: marked before it is sent, and its outcome written after."""

import math

from sekisho.core.clock import Deadline
from sekisho.core.outbound import HttpError
from sekisho.core.runtime import Runtime
from sekisho.feed import verdicts
from sekisho.feed.billing import Billing
from sekisho.feed.breaker import Breaker
from sekisho.feed.gateway import Gateway
from sekisho.feed.outbox import Result
from sekisho.feed.queues import Queues
from sekisho.feed.rate_limits import RateLimiter
from sekisho.feed.states import State
from sekisho.feed.task import Task
from sekisho.feed.tasks import Tasks
from sekisho.feed.verdicts import Verdict

MAX_SENDS = 12
_TO_RECORD_S = 15


def last_start(deadline: Deadline, gateway: Gateway) -> Deadline:
    """After this, a request could not be answered and recorded before `deadline`."""
    return deadline.sooner_by(gateway.protocol.timeout_s + _TO_RECORD_S)


class Delivery:
    def __init__(self, runtime: Runtime, limiter: RateLimiter) -> None:
        self._clock = runtime.clock
        self._limiter = limiter
        self._tasks = Tasks(runtime)
        self._queues = Queues(runtime)
        self._billing = Billing(runtime)

    def deliver(
        self,
        parcel: list[Result],
        gateway: Gateway,
        breaker: Breaker,
        turn: float,
        deadline: Deadline,
    ) -> None:
        marked = [
            result._replace(task=task)
            for result in parcel
            if (task := self._mark(result.task, deadline))
        ]
        if not marked:
            return
        said, retry_after_s = self._send(marked, gateway, breaker, turn, deadline)
        recorded = [
            task
            for result, verdict in zip(marked, said, strict=True)
            if (task := self._record(result.task, verdict, retry_after_s))
        ]
        self._billing.close([task for task in recorded if task.state is State.SUBMITTED])
        for due_at in {task.due_at for task in recorded if task.state is State.SUBMIT_FAILED}:
            self._queues.call_courier(marked[0].task.partner, after_s=due_at - self._clock.time())

    def _mark(self, task: Task, deadline: Deadline) -> Task | None:
        """From here until this invocation's end the task is ours, and after that it is in doubt."""
        if self._clock.time() >= task.expires_at:
            self._tasks.give_up(task, "its deadline passed")
            return None
        return self._tasks.move(
            task, State.SUBMITTING, sends=task.sends + 1, due_at=math.ceil(deadline.at) + 1
        )

    def _send(
        self,
        parcel: list[Result],
        gateway: Gateway,
        breaker: Breaker,
        turn: float,
        deadline: Deadline,
    ) -> tuple[list[Verdict], float]:
        refs = [result.task.ref for result in parcel]
        request = gateway.submit(refs, [result.body for result in parcel])
        if (
            not self._limiter.wait(gateway.rate, last_start(deadline, gateway), turn)
            or breaker.pause_s
        ):
            return [Verdict(State.SUBMIT_FAILED, "it was held back")] * len(parcel), 0
        retry_after_s = 0.0
        try:
            reply = gateway.send(request)
        except HttpError as error:
            said = [verdicts.of_error(error)] * len(parcel)
        else:
            said = verdicts.of_reply(gateway.protocol, reply, [ref.task_id for ref in refs])
            if said[0].state is State.SUBMIT_FAILED:
                retry_after_s = reply.retry_after_s(self._clock.time()) or 0
        breaker.record(healthy=any(each.healthy for each in said), retry_after_s=retry_after_s)
        return said, retry_after_s

    def _record(self, task: Task, verdict: Verdict, retry_after_s: float) -> Task | None:
        state, reason = verdict.state, verdict.reason
        if state is State.SUBMITTED:
            return self._tasks.move(task, state, delivered_at=self._tasks.now(), reason="")
        if state is State.SUBMIT_FAILED and task.sends < MAX_SENDS:
            wait_s = max(self._clock.backoff(task.sends - 1, 2, 3600), math.ceil(retry_after_s) + 1)
            wait_s = min(wait_s, task.expires_at - self._clock.time())
            return self._tasks.put_off(task, state, wait_s, reason=reason)
        if state is State.SUBMIT_FAILED:
            return self._tasks.give_up(task, f"{reason}, at the last of {MAX_SENDS} sends")
        if state is State.REJECTED:
            return self._tasks.give_up(task, reason, State.REJECTED)
        return self._tasks.doubt(task, reason)
