"""Settling tasks that are in doubt: by the operator's word, a receipt, or a harmless repeat."""

from enum import StrEnum

from sekisho.core.clock import Deadline
from sekisho.core.errors import Conflict, Invalid, NotFound
from sekisho.core.outbound import HttpError
from sekisho.core.runtime import Runtime
from sekisho.feed import verdicts
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.billing import Billing
from sekisho.feed.delivery import MAX_SENDS, last_start
from sekisho.feed.gateway import Gateway
from sekisho.feed.partner import Partner
from sekisho.feed.queues import Queues
from sekisho.feed.rate_limits import RateLimiter
from sekisho.feed.states import Phase, State
from sekisho.feed.task import Resolution, Task
from sekisho.feed.tasks import SETTLE_AFTER_S, Tasks

RESEND_WITHIN_S = 3600
_LONGEST_BETWEEN_LOOKS_S = 6 * 3600
_RESOLUTIONS_KEPT = 20


class Action(StrEnum):
    DELIVERED = "delivered"
    RESEND = "resend"
    DROP = "drop"


def _allows(task: Task, action: Action) -> bool:
    """A result that was never delivered can also be resent: its answer has been paid for."""
    if action is Action.RESEND and task.state in (State.REJECTED, State.EXPIRED):
        return bool(task.voucher or task.error_code)
    return task.state is State.IN_DOUBT


def _why_not_allowed(task: Task) -> str:
    if _allows(task, Action.RESEND):
        return f"{task.state}, which only --resend can change"
    if task.state is State.EXPIRED:
        return "expired, and has no result to send"
    return f"{task.state}, not in doubt"


class Doubts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._tasks = Tasks(runtime)
        self._queues = Queues(runtime)
        self._billing = Billing(runtime)
        self._limiter = RateLimiter(runtime)

    def resolve(
        self, partner: str, task_id: str, action: Action, *, by: str, platform: str = ""
    ) -> Task:
        """The operator's decision. A resend is made even if the task's deadline has passed."""
        task = self._task_to_resolve(partner, task_id, platform, action)
        now = self._tasks.now()
        if action is Action.RESEND:
            Allowlist(self._runtime).get(partner)  # a removed partner has no gateway to send to
            if now >= task.texts_until:
                raise Conflict(f"the text of {task_id} has expired, so it cannot be sent again")
            expires_at = max(task.expires_at, now + RESEND_WITHIN_S)
            settled = self._settle(task, action, by, sends=0, expires_at=expires_at)
        else:
            settled = self._settle(task, action, by)
        if not settled:
            raise Conflict(f"{task_id} changed just now; look at it again")
        return self._tasks.get(task.ref) or settled

    def settle_due(self, partner: Partner, deadline: Deadline) -> int:
        """Settle what the partner's file lets us settle without the operator, and say how many."""
        if not (partner.protocol.receipt or partner.protocol.submit.idempotent):
            return 0
        gateway = Gateway(self._runtime.http, partner)
        until = last_start(deadline, gateway)
        due = self._tasks.due(Phase.DOUBT, partner.name, by=self._tasks.now())
        settled = 0
        for task in self._tasks.get_many(ref for ref, _ in due):
            if until.passed:
                break
            if task.state is State.IN_DOUBT and task.due_at <= self._tasks.now():
                settled += self._settle_automatically(task, gateway, until) is not None
        return settled

    def _settle_automatically(self, task: Task, gateway: Gateway, until: Deadline) -> Task | None:
        arrived = self._has_arrived(task, gateway, until)
        now = self._tasks.now()
        may_send = task.sends < MAX_SENDS and now < task.expires_at
        if arrived is not None:
            missing = Action.RESEND if may_send else Action.DROP
            return self._settle(task, Action.DELIVERED if arrived else missing, "receipt")
        if gateway.protocol.submit.idempotent and may_send:
            return self._settle(task, Action.RESEND, "idempotent submit", doubted=True)
        wait_s = min(max((now - task.pulled_at) // 2, SETTLE_AFTER_S), _LONGEST_BETWEEN_LOOKS_S)
        self._tasks.put_off(task, State.IN_DOUBT, wait_s)
        return None

    def _has_arrived(self, task: Task, gateway: Gateway, until: Deadline) -> bool | None:
        receipt = gateway.protocol.receipt
        if not receipt or not self._limiter.wait(gateway.rate, until):
            return None
        try:
            arrived = verdicts.of_receipt(receipt, gateway.send(gateway.look_up(receipt, task.ref)))
        except HttpError:
            return None
        if arrived and "{key}" not in receipt.path:
            # The receipt may be for the same id's result from another platform.
            return True if len(self._tasks.with_id(task.partner, task.task_id)) == 1 else None
        return arrived

    def _settle(self, task: Task, action: Action, by: str, **changes: object) -> Task | None:
        now = self._tasks.now()
        resolutions = (*task.resolutions, Resolution(action, by, now))[-_RESOLUTIONS_KEPT:]
        changes = {"resolutions": resolutions, "doubted": False, "due_at": 0} | changes
        if action is Action.DROP:
            return self._tasks.move(task, State.DROPPED, **changes)
        if action is Action.RESEND:
            if settled := self._tasks.move(task, State.SUBMIT_FAILED, **changes):
                self._queues.call_courier(task.partner)
        elif settled := self._tasks.move(
            task, State.SUBMITTED, delivered_at=now, reason="", **changes
        ):
            self._billing.close([settled])
        return settled

    def _task_to_resolve(self, partner: str, task_id: str, platform: str, action: Action) -> Task:
        tasks = self._tasks.with_id(partner, task_id)
        if not (tasks := [task for task in tasks if platform in ("", task.platform)]):
            raise NotFound(f"{partner} has no task {task_id!r}{platform and f' on {platform}'}")
        awaiting = [task for task in tasks if _allows(task, action)]
        if not awaiting:
            raise Conflict(f"{task_id} is {' and '.join(map(_why_not_allowed, tasks))}")
        if len(awaiting) > 1:
            platforms = " and ".join(task.platform for task in awaiting)
            raise Invalid(f"{task_id} is unsettled on {platforms}; choose one with --platform")
        return awaiting[0]
