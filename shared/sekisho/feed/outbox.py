"""A partner's results that are ready to go, packed into requests."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from sekisho.core import jsontext
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.feed.gateway import Gateway
from sekisho.feed.states import SENDABLE, Phase
from sekisho.feed.task import Task, TaskRef
from sekisho.feed.tasks import Tasks
from sekisho.feed.texts import Texts, answer_key, offer_key

MAX_BATCH_BYTES = 2**20
_READ_AHEAD = 20


class Result(NamedTuple):
    task: Task
    body: object
    size: int


class Outbox:
    def __init__(self, runtime: Runtime, partner: str, gateway: Gateway) -> None:
        self._tasks = Tasks(runtime)
        self._texts = Texts(runtime)
        self._partner = partner
        self._gateway = gateway
        self._ready: deque[Result] = deque()
        self._unread: deque[TaskRef] = deque()
        self._seen: set[tuple[TaskRef, int]] = set()

    def has_more(self, wanted: int = 1) -> bool:
        while len(self._ready) < wanted and (self._unread or self._look()):
            count = min(len(self._unread), max(wanted, _READ_AHEAD))
            self._ready += self._results([self._unread.popleft() for _ in range(count)])
        return bool(self._ready)

    def take(self, most: int) -> list[Result]:
        """What one request can carry. Acknowledgements go by task id, so no id is in it twice."""
        parcel: dict[str, Result] = {}
        size = 0
        self.has_more(most)
        while self._ready and len(parcel) < most:
            result = self._ready[0]
            size += result.size
            if parcel and (result.task.task_id in parcel or size > MAX_BATCH_BYTES):
                break
            parcel[result.task.task_id] = self._ready.popleft()
        return list(parcel.values())

    def _look(self) -> bool:
        due = self._tasks.due(Phase.SENDING, self._partner, by=self._tasks.now())
        unseen = list(islice((each for each in due if each not in self._seen), 400))
        self._seen.update(unseen)
        self._unread += [ref for ref, _ in unseen]
        return bool(unseen)

    def _results(self, refs: list[TaskRef]) -> Iterator[Result]:
        now = self._tasks.now()
        tasks = [
            task
            for task in self._tasks.get_many(refs)
            if task.state in SENDABLE and task.due_at <= now
        ]
        answers = {task.ref: answer_key(task, task.answered_by) for task in tasks if task.voucher}
        texts = self._texts.get_many([*map(offer_key, tasks), *answers.values()])
        for task in tasks:
            failure = jsontext.dumps({"result": {"status": "failed", "errorCode": task.error_code}})
            offer = texts.get(offer_key(task))
            result = texts.get(answers[task.ref]) if task.voucher else failure
            if offer is None or result is None:
                self._tasks.give_up(task, "its text has expired")
                continue
            if task.voucher and digest(result) != task.voucher.answer_hash:
                self._tasks.give_up(task, "its stored answer is not the one on its voucher")
                continue
            fields = jsontext.loads(result)["result"]
            if (body := self._gateway.body_for(task.ref, jsontext.loads(offer), fields)) is None:
                self._tasks.give_up(task, "protocol.submit.body made nothing of its result")
            else:
                yield Result(task, body, len(offer) + len(result))
