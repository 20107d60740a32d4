"""A site's deliveries: all of them in its log, and the pending ones also in order of their turn.

Both are partitions of the table rather than an index, so a worker never reads a stale queue.
"""

import re
from collections.abc import Iterable
from itertools import islice

from sekisho.core.clock import stamp
from sekisho.core.errors import Invalid, NotFound
from sekisho.core.items import Key, from_item, to_item
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Delete, Put, Write
from sekisho.crawl.once import REMEMBERED_S, write_once
from sekisho.crawl.records import Page
from sekisho.crawl.webhooks.deliveries import Delivery

_ID = re.compile(r"msg_[0-9a-f]{32}")


class Outbox:
    def __init__(self, runtime: Runtime, site_id: str) -> None:
        self._table = runtime.table("NOTICES_TABLE")
        self._clock = runtime.clock
        self._log = f"deliveries#{site_id}"
        self._waiting = f"outbox#{site_id}"

    def add(self, deliveries: Iterable[Delivery]) -> None:
        """One that the log has already is left as it is."""
        write_once(
            self._table,
            deliveries,
            lambda delivery: self._logged(delivery, ABSENT),
            lambda new: [self._queued(delivery) for delivery in new if delivery.due_at],
        )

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
        found = [from_item(item, Delivery) for item in islice(items, limit + 1)]
        return Page(found[:limit], found[limit].id if len(found) > limit else None)

    def _logged(self, delivery: Delivery, when: str, turn_before: str = "") -> Put:
        expires = int(self._clock.time()) + REMEMBERED_S
        fields = to_item(delivery) | {"turn": _turn(delivery), "expires": expires}
        return Put(Key(self._log, delivery.id), fields, when=when, values={"turn": turn_before})

    def _queued(self, delivery: Delivery) -> Put:
        return Put(Key(self._waiting, _turn(delivery)), to_item(delivery))


def _turn(delivery: Delivery) -> str:
    return f"{stamp(delivery.due_at)} {delivery.id}" if delivery.due_at else "none"
