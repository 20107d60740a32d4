"""A partner's results that are ready to go, packed into requests."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple
from urllib.parse import urlsplit

from sekisho.core import jsontext
from sekisho.core.batches import batched
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.feed.gateway import Gateway
from sekisho.feed.states import SENDABLE, Phase
from sekisho.feed.task import Task, TaskRef
from sekisho.feed.tasks import Tasks
from sekisho.feed.texts import Texts, answer_key, offer_key

MAX_BATCH_BYTES = 2**20
_LIST_AHEAD = 400
_READ_AHEAD = 20
_LINK_LIFETIME_S = 7 * 86_400  # the most that S3 allows


class Result(NamedTuple):
    task: Task
    body: object
    size: int


class Outbox:
    """It holds one result's texts at a time, since a hundred large ones would not fit in memory."""

    def __init__(self, runtime: Runtime, partner: str, gateway: Gateway) -> None:
        self._runtime = runtime
        self._tasks = Tasks(runtime)
        self._texts = Texts(runtime)
        self._partner = partner
        self._gateway = gateway
        self._seen: set[tuple[TaskRef, int]] = set()
        self._listed: Iterator[Result] = iter(())
        self._next: Result | None = None

    def has_more(self) -> bool:
        return self._peek() is not None

    def take(self, most: int) -> list[Result]:
        """What one request can carry. Acknowledgements go by task id, so no id is in it twice."""
        taken: dict[str, Result] = {}
        size = 0
        while len(taken) < most and (result := self._peek()):
            size += result.size
            if taken and (result.task.task_id in taken or size > MAX_BATCH_BYTES):
                break
            taken[result.task.task_id], self._next = result, None
        return list(taken.values())

    def _peek(self) -> Result | None:
        self._next = self._next or next(self._listed, None)
        while not self._next and (refs := self._newly_due()):
            self._listed = chain.from_iterable(map(self._results, batched(refs, _READ_AHEAD)))
            self._next = next(self._listed, None)
        return self._next

    def _newly_due(self) -> list[TaskRef]:
        due = self._tasks.due(Phase.SENDING, self._partner, by=self._tasks.now())
        unseen = list(islice((each for each in due if each not in self._seen), _LIST_AHEAD))
        self._seen.update(unseen)
        return [ref for ref, _ in unseen]

    def _results(self, refs: list[TaskRef]) -> Iterator[Result]:
        now = self._tasks.now()
        tasks = [
            task
            for task in self._tasks.get_many(refs)
            if task.state in SENDABLE and task.due_at <= now
        ]
        answers = [answer_key(task, task.answered_by) for task in tasks if task.voucher]
        read = self._texts.reader([*map(offer_key, tasks), *answers])
        for task in tasks:
            offer = read(offer_key(task))
            answer = read(answer_key(task, task.answered_by)) if task.voucher else b""
            if offer is None or answer is None:
                self._tasks.give_up(task, "its text has expired")
            elif task.voucher and digest(answer) != task.voucher.answer_hash:
                self._tasks.give_up(task, "its stored answer is not the one on its voucher")
            elif (body := self._body(task, offer, answer)) is None:
                self._tasks.give_up(task, "protocol.submit.body made nothing of its result")
            else:
                yield Result(task, body, len(offer) + len(answer))

    def _body(self, task: Task, offer: bytes, answer: bytes) -> object:
        failure = {"status": "failed", "errorCode": task.error_code}
        result = jsontext.loads(answer)["result"] if task.voucher else failure
        if "cardUrl" in result:
            # A link ends with the session that signed it, which a late result outlives.
            picture = urlsplit(result["cardUrl"]).path.rpartition("/")[2]
            result["cardUrl"] = self._runtime.bucket("CARDS_BUCKET").link(picture, _LINK_LIFETIME_S)
        return self._gateway.body_for(task.ref, jsontext.loads(offer), result)
