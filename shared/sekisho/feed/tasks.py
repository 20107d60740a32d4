"""Tasks in the feed table. Every change is one write, conditional on the write before it."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from sekisho.core.batches import batched
from sekisho.core.errors import Conflict
from sekisho.core.items import Item, Key, from_item, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put
from sekisho.feed.states import MOVES, PHASES, Phase, State
from sekisho.feed.task import Task, TaskRef

SETTLE_AFTER_S = 30  # lets a gateway finish with a request whose reply we did not get

_TASK = "task#"
_PAGE = 100
_MAX_REASON = 200


class Tasks:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("FEED_TABLE")
        self._clock = runtime.clock
        self._telemetry = runtime.telemetry

    def now(self) -> int:
        return int(self._clock.time())

    def claim(self, task: Task) -> Task | None:
        """Store a new task. None if it is known already."""
        return self._write(replace(task, listed_at=self.now()), ABSENT)

    def move(self, task: Task, to: State, **changes: Any) -> Task | None:
        """The task in its new state, or None if anyone has written it since it was read."""
        if to not in MOVES[task.state]:
            raise Conflict(f"a task that is {task.state} cannot become {to}")
        if PHASES.get(to) != PHASES.get(task.state):
            changes.setdefault("listed_at", self.now())
        moved = replace(task, state=to, **changes)
        return self._write(moved, "#state = :state AND #token = :token", task.state, task.token)

    def put_off(self, task: Task, to: State, wait_s: float, **changes: Any) -> Task | None:
        """Move it, and keep it out of `due` for that long."""
        due_at = round(self._clock.time() + wait_s)
        return self.move(task, to, due_at=due_at, listed_at=due_at, **changes)

    def give_up(self, task: Task, reason: str, to: State = State.EXPIRED) -> Task | None:
        """End it undelivered. If an earlier send may have arrived, it is in doubt again instead."""
        if task.doubted:
            return self.doubt(task, reason)
        if ended := self.move(task, to, reason=reason):
            self._telemetry.warning("task not delivered", task=task.ref, reason=reason)
            self._telemetry.count("TasksUndelivered")
        return ended

    def expire(self, task: Task) -> Task | None:
        return self.give_up(task, "its deadline passed")

    def doubt(self, task: Task, reason: str) -> Task | None:
        if doubted := self.put_off(task, State.IN_DOUBT, SETTLE_AFTER_S, reason=reason):
            self._telemetry.warning("task in doubt", task=task.ref, reason=reason)
        return doubted

    def get(self, ref: TaskRef) -> Task | None:
        item = self._table.get(_key(ref))
        return from_item(item, Task) if item else None

    def get_many(self, refs: Iterable[TaskRef]) -> Iterator[Task]:
        """Those that exist, in the order given."""
        for batch in batched(refs, _PAGE):
            tasks = (from_item(item, Task) for item in self._table.get_many(map(_key, batch)))
            found = {task.ref: task for task in tasks}
            yield from (found[ref] for ref in batch if ref in found)

    def with_id(self, partner: str, task_id: str) -> list[Task]:
        """One for each platform that the id was offered for."""
        items = self._table.query(_key(TaskRef(partner, task_id, "")).pk)
        return [from_item(item, Task) for item in items]

    def count(self, phase: Phase, partner: str) -> int:
        return sum(1 for _ in self.listed(phase, partner))

    def backlog(self, partner: str) -> Counter[str]:
        """Tasks on their way, by platform. Those in doubt are not."""
        phases = (Phase.ASKING, Phase.SENDING)
        return Counter(ref.platform for phase in phases for ref in self.listed(phase, partner))

    def listed(self, phase: Phase, partner: str) -> Iterator[TaskRef]:
        """Oldest first. The index lags, so read a task before acting on it."""
        return map(_ref, self._table.query(f"{phase}#{partner}", index="phase"))

    def due(self, phase: Phase, partner: str, *, by: int) -> Iterator[tuple[TaskRef, int]]:
        """The part of `listed` whose `listed_at` is at or before `by`, each with that time."""
        items = self._table.query(
            f"{phase}#{partner}",
            index="phase",
            between=(_sortable(0), _sortable(by)),
            page_size=5 * _PAGE,
        )
        return ((_ref(item), int(item["phase_sk"])) for item in items)

    def all(self) -> Iterator[Task]:
        """A scan: for the operator's listing and the audit."""
        items = self._table.scan()
        return (from_item(item, Task) for item in items if item["pk"].startswith(_TASK))

    def _write(self, task: Task, when: str, state: str = "", token: str = "") -> Task | None:
        task = replace(task, token=secrets.token_hex(8), reason=task.reason[:_MAX_REASON])
        fields = to_item(task)
        if phase := PHASES.get(task.state):
            fields |= {"phase_pk": f"{phase}#{task.partner}", "phase_sk": _sortable(task.listed_at)}
        expected = {"state": state, "token": token}
        done, stored = self._table.write(Put(_key(task.ref), fields, when=when, values=expected))
        # botocore resends a write whose reply was lost, and the first one refuses the second.
        return task if done or (stored and stored["token"] == task.token) else None


def _key(ref: TaskRef) -> Key:
    return Key(f"{_TASK}{ref.partner}#{ref.task_id}", ref.platform)


def _ref(item: Item) -> TaskRef:
    _, partner, task_id = item["pk"].split("#", 2)
    return TaskRef(partner, task_id, item["sk"])


def _sortable(seconds: int) -> str:
    return f"{seconds:012d}"
