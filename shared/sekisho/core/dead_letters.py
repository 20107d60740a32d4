"""Messages that failed too often, for the operator to read and send back."""

from msgspec import Raw

from sekisho.core.errors import Conflict, NotFound
from sekisho.core.queue import Queue, Received
from sekisho.core.stack import Stack

_SUFFIX = "DeadLetters"
_SOURCE = "DeadLetterQueueSourceArn"


class DeadLetters:
    """A queue is named by its logical id without the suffix, in lower case."""

    def __init__(self, stack: Stack) -> None:
        urls = sorted(stack.resources("AWS::SQS::Queue").items())
        queues = {name: Queue(stack.aws("sqs"), url) for name, url in urls}
        self._by_queue_name = {queue.url.rpartition("/")[2]: queue for queue in queues.values()}
        self._queues = {
            name.removesuffix(_SUFFIX).lower(): queue
            for name, queue in queues.items()
            if name.endswith(_SUFFIX)
        }

    def counts(self) -> dict[str, int]:
        return {name: queue.depth() for name, queue in self._queues.items()}

    def peek(self, name: str, most: int) -> list[Received]:
        """Up to `most` messages, which stay where they are."""
        queue = self._queue(name)
        seen: list[Received] = []
        try:
            while len(seen) < most and (batch := queue.receive(most - len(seen), wait_s=1)):
                seen += batch
        finally:
            for message in seen:
                queue.postpone(message, 0)
        return seen

    def redrive(self, name: str) -> int:
        """Move the messages that are there now back to their own queues. Returns how many."""
        queue = self._queue(name)
        waiting, moved = queue.depth(), 0
        while moved < waiting and (batch := queue.receive(waiting - moved, wait_s=1)):
            for (source, group), bodies in self._by_source(batch).items():
                source.send(bodies, group=group)
            queue.delete(batch)
            moved += len(batch)
        return moved

    def _by_source(self, batch: list[Received]) -> dict[tuple[Queue, str], list[Raw]]:
        """The bodies, under the queue and the message group that each came from."""
        bodies: dict[tuple[Queue, str], list[Raw]] = {}
        for message in batch:
            source_name = message.attributes.get(_SOURCE, "").rpartition(":")[2]
            if not (source := self._by_queue_name.get(source_name)):
                raise Conflict(f"message {message.id} came from no queue of this stack")
            group = message.attributes.get("MessageGroupId", "")
            bodies.setdefault((source, group), []).append(Raw(message.body))
        return bodies

    def _queue(self, name: str) -> Queue:
        """An alarm's name has the suffix, so that is accepted too."""
        if not (queue := self._queues.get(name.strip().lower().removesuffix(_SUFFIX.lower()))):
            raise NotFound(f"there is no queue {name!r}; the queues are {', '.join(self._queues)}")
        return queue
