"""The executor's loop: keeps several of one lane's tasks running for as long as it can."""

from typing import Any

from sekisho.core.clock import Deadline
from sekisho.core.entry import Event
from sekisho.core.queue import Received, received, redeliver
from sekisho.core.runtime import Runtime
from sekisho.feed.answering import LEASE_S, Answering
from sekisho.feed.bounds import tasks_per_executor
from sekisho.feed.queues import Queues, task_in
from sekisho.feed.workers import Workers

GATHER_S = 5  # each call costs a courier's start, so a busy executor makes them this far apart
_RETRY_S = 30
_LOOK_AGAIN_S = 1


class Executor:
    """Lambda's batch only starts it: a thread that comes free takes the lane's next task.

    Waiting for a batch's slowest answer would idle the other threads, and that time is paid for.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._queues = Queues(runtime)
        self._answering = Answering(runtime)

    def handle(self, event: Event, deadline: Deadline) -> dict[str, Any]:
        if not (delivered := received(event)):
            return redeliver([])
        platform = task_in(delivered[0]).platform
        lane = self._queues.lane(platform)
        at_once = tasks_per_executor(self._runtime.settings, platform)
        last_start = deadline.sooner_by(LEASE_S)
        done: list[Received] = []
        undone: list[Received] = []
        next_courier_call = self._runtime.clock.deadline(0)
        with Workers[Received, bool](self._runtime, at_once) as workers:

            def start(messages: list[Received]) -> None:
                for message in messages:
                    workers.start(message, self._answering.answer, task_in(message), last_start)

            def has_room() -> bool:
                return workers.free > 0 and not undone and not last_start.passed

            start(delivered)
            while workers.busy:
                finished = workers.finished(0 if has_room() else _LOOK_AGAIN_S)
                for message, outcome in finished:
                    (done if outcome else undone).append(message)
                if has_room():
                    start(lane.receive(workers.free, 0 if finished else _LOOK_AGAIN_S))
                if done and (next_courier_call.passed or not workers.busy):
                    for partner in dict.fromkeys(task_in(message).partner for message in done):
                        self._queues.call_courier(partner)
                    lane.delete(done)
                    done, next_courier_call = [], self._runtime.clock.deadline(GATHER_S)
        for message in undone:
            lane.postpone(message, _RETRY_S)
        return redeliver(message for message in undone if message in delivered)
