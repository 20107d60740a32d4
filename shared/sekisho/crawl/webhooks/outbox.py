"""A site's deliveries: all of them in its log, and the pending ones also in order of their turn.

Both are partitions of the table rather than an index, so a worker never reads a stale queue.
"""

import re
from collections.abc import Iterable
from itertools import islice

from sekisho.core.batches import batched
from sekisho.core.clock import stamp
from sekisho.core.errors import Invalid, NotFound
from sekisho.core.items import Item, Key, from_item, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.table import MAX_TRANSACTION_WRITES
from sekisho.core.writes import ABSENT, Delete, Put, Write
from sekisho.crawl.records import Page
from sekisho.crawl.webhooks.deliveries import Delivery

# Longer than a notice can wait in the queue and then in its dead-letter queue.
_LOGGED_S = 30 * 86_400
_ID = re.compile(r"msg_[0-9a-f]{32}")


class Outbox:
    def __init__(self, runtime: Runtime, site_id: str) -> None:
        self._table = runtime.table("NOTICES_TABLE")
        self._clock = runtime.clock
        self._log = f"deliveries#{site_id}"
        self._waiting = f"outbox#{site_id}"

    def unlogged(self, deliveries: Iterable[Delivery]) -> list[Delivery]:
        """Those that the log lacks, each once."""
        by_id = {delivery.id: delivery for delivery in deliveries}
        logged = {item["sk"] for item in self._table.get_many(Key(self._log, sk) for sk in by_id)}
        return [delivery for delivery in by_id.values() if delivery.id not in logged]

    def add(self, deliveries: Iterable[Delivery]) -> None:
        """Pending ones, each given once. One that the log has already is left as it is."""
        for batch in batched(deliveries, MAX_TRANSACTION_WRITES // 2):
            while batch and (known := self._table.transact(self._additions(batch))):
                batch = [delivery for place, delivery in enumerate(batch) if place not in known]

    def add_tried(self, delivery: Delivery) -> None:
        """After a first attempt. If that settled it, this is the only write that it ever costs."""
        if delivery.due_at:
            self.add([delivery])
        else:
            self._table.write(self._logged(delivery, ABSENT))

    def next_up(self, limit: int) -> list[Delivery]:
        """Pending deliveries, the earliest first. They may not be due yet."""
        items = self._table.query(self._waiting, page_size=limit)
        return [from_item(item, Delivery) for item in islice(items, limit)]

    def move(self, old: Delivery, new: Delivery) -> bool:
        """False if the delivery has moved on since `old` was read."""
        writes: list[Write] = [self._logged(new, f"{ABSENT} OR #turn = :turn", _turn(old))]
        if new.due_at:
            writes.append(self._queued(new))
        if old.due_at and _turn(old) != _turn(new):
            writes.append(Delete(Key(self._waiting, _turn(old))))
        return not self._table.transact(writes)

    def get(self, delivery_id: str) -> Delivery:
        if not (
            item := _ID.fullmatch(delivery_id) and self._table.get(Key(self._log, delivery_id))
        ):
            raise NotFound(f"there is no delivery {delivery_id[:40]!r}")
        return from_item(item, Delivery)

    def log(self, *, cursor: str = "", limit: int = 50) -> Page[Delivery]:
        """The newest first."""
        if cursor and not _ID.fullmatch(cursor):
            raise Invalid("the cursor is not one that an earlier page gave")
        items = self._table.query(
            self._log, between=("!", cursor or "~"), descending=True, page_size=limit + 1
        )
        return _page(items, limit)

    def oldest_from(self, place: str, limit: int) -> Page[Delivery]:
        items = self._table.query(self._log, between=(place, "~"), page_size=limit + 1)
        return _page(items, limit)

    def _additions(self, batch: list[Delivery]) -> list[Put]:
        return [*(self._logged(delivery, ABSENT) for delivery in batch), *map(self._queued, batch)]

    def _logged(self, delivery: Delivery, when: str, turn_before: str = "") -> Put:
        expires = int(self._clock.time()) + _LOGGED_S
        fields = to_item(delivery) | {"turn": _turn(delivery), "expires": expires}
        return Put(Key(self._log, delivery.id), fields, when=when, values={"turn": turn_before})

    def _queued(self, delivery: Delivery) -> Put:
        return Put(Key(self._waiting, _turn(delivery)), to_item(delivery))


def _page(items: Iterable[Item], limit: int) -> Page[Delivery]:
    found = [from_item(item, Delivery) for item in islice(items, limit + 1)]
    return Page(found[:limit], found[limit].id if len(found) > limit else None)


def _turn(delivery: Delivery) -> str:
    return f"{stamp(delivery.due_at)} {delivery.id}" if delivery.due_at else "none"
