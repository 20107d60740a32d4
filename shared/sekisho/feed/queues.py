"""The feed's queues. A message only says where to look: the table says what is to be done."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from sekisho.core.queue import Queue, Received
from sekisho.core.runtime import Runtime
from sekisho.feed.task import TaskRef


class Queues:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def lane(self, platform: str) -> Queue:
        return self._runtime.queue(f"LANE_{platform.upper()}")

    def to_executors(self, refs: Iterable[TaskRef]) -> None:
        """Each partner is a tenant of its lane: SQS serves the others ahead of one that floods."""
        groups: dict[tuple[str, str], list[TaskRef]] = defaultdict(list)
        for ref in refs:
            groups[ref.platform, ref.partner].append(ref)
        for (platform, partner), group in groups.items():
            self.lane(platform).send([ref._asdict() for ref in group], group=partner)

    def call_courier(self, partner: str, *, after_s: float = 0) -> None:
        self._runtime.queue("COURIER_QUEUE").send([{"partner": partner}], delay_s=after_s)


def task_in(message: Received) -> TaskRef:
    return TaskRef(**msgspec.json.decode(message.body, type=dict[str, str]))


def partner_in(message: Received) -> str:
    return msgspec.json.decode(message.body, type=dict[str, str])["partner"]
