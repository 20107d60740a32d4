"""One request to a gateway: marked before it is sent, and its outcome written after."""

import math

from sekisho.core.clock import Deadline
from sekisho.core.outbound import HttpError
from sekisho.core.runtime import Runtime
from sekisho.feed import verdicts
from sekisho.feed.billing import BatchedBilling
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
    """One courier's sends to one gateway. `deliver` runs on several threads at once."""

    def __init__(
        self, runtime: Runtime, gateway: Gateway, breaker: Breaker, deadline: Deadline
    ) -> None:
        self.billing = BatchedBilling(runtime)
        self._gateway = gateway
        self._breaker = breaker
        self._deadline = deadline
        self._clock = runtime.clock
        self._limiter = RateLimiter(runtime)
        self._tasks = Tasks(runtime)
        self._queues = Queues(runtime)

    def deliver(self, results: list[Result], turn: float) -> None:
        marked = [each._replace(task=task) for each in results if (task := self._mark(each.task))]
        if not marked:
            return
        recorded = list(filter(None, self._send(marked, turn)))
        for due_at in {task.due_at for task in recorded if task.state is State.SUBMIT_FAILED}:
            self._queues.call_courier(marked[0].task.partner, after_s=due_at - self._clock.time())
        self.billing.add(task for task in recorded if task.state is State.SUBMITTED)

    def _mark(self, task: Task) -> Task | None:
        """Make it `submitting`. If it still is when this invocation has ended, it is in doubt."""
        if self._clock.time() >= task.expires_at:
            self._tasks.expire(task)
            return None
        due_at = math.ceil(self._deadline.at) + 1
        return self._tasks.move(task, State.SUBMITTING, sends=task.sends + 1, due_at=due_at)

    def _send(self, results: list[Result], turn: float) -> list[Task | None]:
        """Each task, as the reply leaves it."""
        gateway, tasks = self._gateway, [each.task for each in results]
        request = gateway.submit([task.ref for task in tasks], [each.body for each in results])
        in_time = self._limiter.wait(gateway.rate, last_start(self._deadline, gateway), turn)
        if not in_time or self._breaker.pause_s:  # never sent, so it does not count as a send
            return [
                self._tasks.put_off(t, State.SUBMIT_FAILED, 1, sends=t.sends - 1) for t in tasks
            ]
        retry_after_s = 0.0
        try:
            reply = gateway.send(request)
        except HttpError as error:
            outcomes = [verdicts.of_error(error)] * len(tasks)
        else:
            outcomes = verdicts.of_reply(gateway.protocol, reply, [task.task_id for task in tasks])
            if outcomes[0].state is State.SUBMIT_FAILED:
                retry_after_s = reply.retry_after_s(self._clock.time()) or 0
        healthy = any(each.healthy for each in outcomes)
        self._breaker.record(healthy=healthy, retry_after_s=retry_after_s)
        return [
            self._record(task, verdict, retry_after_s)
            for task, verdict in zip(tasks, outcomes, strict=True)
        ]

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
