"""The sweeper: every place where a task can come to rest has a way out, and it is here."""

from collections import Counter
from collections.abc import Callable, Iterator
from enum import Enum, StrEnum, auto
from functools import cache
from typing import TypeAlias

from sekisho.core.batches import batched
from sekisho.core.clock import Deadline
from sekisho.core.runtime import Runtime
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.billing import Billing
from sekisho.feed.doubts import Doubts
from sekisho.feed.queues import Queues
from sekisho.feed.rate_limits import RateLimiter
from sekisho.feed.states import SENDABLE, Phase, State
from sekisho.feed.task import Task, TaskRef
from sekisho.feed.tasks import Tasks
from sekisho.feed.workers import Workers

_FRONT_OF_LANE = 100
_PARTNERS_AT_ONCE = 8
_TO_FINISH_S = 10


class Lane(Enum):
    EMPTY = auto()
    IDLE = auto()  # executors hold all of its messages, and none is waiting for the rate limit
    BUSY = auto()


# How long a task stays `pulled` before its message counts as lost. In a busy lane a task is most
# likely just waiting. A wrong guess is safe, since only one executor can take the lease.
_REQUEUE_AFTER_S = {Lane.EMPTY: 0, Lane.IDLE: 60, Lane.BUSY: 900}

LaneOf: TypeAlias = Callable[[str], Lane]


class Remedy(StrEnum):
    REQUEUE = "requeued"
    EXPIRE = "expired"
    CALL_COURIER = "awaiting_delivery"
    DOUBT = "put_in_doubt"
    BILL = "closed"


def remedy_for(task: Task, now: int, lane_of: LaneOf) -> Remedy | None:
    if task.state is State.SUBMITTED:
        return Remedy.BILL
    if task.state is State.PULLED or task.state in SENDABLE:
        if now >= task.expires_at:
            return Remedy.EXPIRE
        if task.state in SENDABLE:
            return Remedy.CALL_COURIER if now >= task.due_at else None
        lost = now >= task.listed_at + _REQUEUE_AFTER_S[lane_of(task.platform)]
        return Remedy.REQUEUE if lost else None
    lease_ended = {State.EXECUTING: Remedy.REQUEUE, State.SUBMITTING: Remedy.DOUBT}
    return lease_ended.get(task.state) if now >= task.due_at else None


def _fronts_of_lanes(oldest_first: list[TaskRef], lane_of: LaneOf) -> Iterator[TaskRef]:
    """Reading a deep backlog every minute would be costly, and a stuck task soon is the oldest."""
    places = Counter[str]()
    for ref in oldest_first:
        places[ref.platform] += 1
        if places[ref.platform] <= _FRONT_OF_LANE or lane_of(ref.platform) is Lane.EMPTY:
            yield ref


class Sweeper:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._telemetry = runtime.telemetry
        self._allowlist = Allowlist(runtime)
        self._tasks = Tasks(runtime)
        self._queues = Queues(runtime)
        self._limiter = RateLimiter(runtime)
        self._billing = Billing(runtime)
        self._doubts = Doubts(runtime)

    def sweep(self, deadline: Deadline) -> dict[str, int]:
        names = [listing.name for listing in self._allowlist.listings()]
        counts = {name: Counter[str]() for name in names}
        lane_of = cache(self._lane)
        with Workers[str, bool](self._runtime, _PARTNERS_AT_ONCE) as workers:
            for name in names:
                workers.start(name, self._sweep_partner, name, counts[name], lane_of, deadline)
            errors = sum(not swept for _, swept in workers.remaining())
        total = sum(counts.values(), Counter[str]())
        self._telemetry.count("TasksInDoubt", total["in_doubt"])
        self._telemetry.count("DeliveredUnbilled", total["unbilled"])
        figures = [*Remedy, "settled", "in_doubt", "unbilled"]
        return {str(name): total[name] for name in figures} | {"errors": errors}

    def _lane(self, platform: str) -> Lane:
        queue = self._queues.lane(platform)
        if queue.waiting():
            return Lane.BUSY
        if not queue.depth():
            return Lane.EMPTY
        # Queuing a task again would void the turn that its executor is waiting for.
        return Lane.BUSY if self._limiter.is_platform_booked(platform) else Lane.IDLE

    def _sweep_partner(
        self, name: str, counts: Counter[str], lane_of: LaneOf, deadline: Deadline
    ) -> bool:
        counts["in_doubt"] = self._tasks.count(Phase.DOUBT, name)
        sending, asking = (
            [ref for ref, _ in self._tasks.due(phase, name, by=self._tasks.now())]
            for phase in (Phase.SENDING, Phase.ASKING)
        )
        refs = [*sending, *_fronts_of_lanes(asking, lane_of)]
        for tasks in batched(self._tasks.get_many(refs), 100):
            self._apply_remedies(tasks, counts, lane_of)
            if deadline.sooner_by(_TO_FINISH_S).passed:
                break
        if counts[Remedy.CALL_COURIER]:
            self._queues.call_courier(name)
        if counts["in_doubt"]:
            counts["settled"] = self._doubts.settle_due(self._allowlist.get(name), deadline)
        counts["in_doubt"] += counts[Remedy.DOUBT] - counts["settled"]
        return True

    def _apply_remedies(self, tasks: list[Task], counts: Counter[str], lane_of: LaneOf) -> None:
        now = self._tasks.now()
        remedies = [(task, remedy_for(task, now, lane_of)) for task in tasks]
        applied = [(task, each) for task, each in remedies if each and self._apply(each, task)]
        counts.update(remedy for _, remedy in applied)
        self._queues.to_executors(task.ref for task, each in applied if each is Remedy.REQUEUE)
        submitted = [task for task, remedy in applied if remedy is Remedy.BILL]
        counts["unbilled"] += len(submitted)  # stands if the ledger cannot be reached
        counts["unbilled"] -= self._billing.close(submitted)

    def _apply(self, remedy: Remedy, task: Task) -> bool:
        """False if someone else has moved the task meanwhile."""
        match remedy:
            case Remedy.REQUEUE:
                moved = self._tasks.put_off(task, State.PULLED, 0)
            case Remedy.EXPIRE:
                moved = self._tasks.expire(task)
            case Remedy.DOUBT:
                moved = self._tasks.doubt(task, "the courier stopped while sending it")
            case _:
                moved = task
        return moved is not None
