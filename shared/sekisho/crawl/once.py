"""Acting on each announced crawl once, however often it is announced."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from sekisho.core.batches import batched
from sekisho.core.table import MAX_TRANSACTION_WRITES, Table
from sekisho.core.writes import Put, Write

# Longer than a message can wait in the queue and then in its dead-letter queue.
REMEMBERED_S = 30 * 86_400

Thing = TypeVar("Thing")


def write_once(
    table: Table,
    things: Iterable[Thing],
    marker: Callable[[Thing], Put],
    effects: Callable[[list[Thing]], Sequence[Write]],
) -> None:
    """Write each thing's marker together with its effects, of which it has one at most.

    A marker's condition refuses the thing, and its effects with it, if it was written before.
    """
    distinct = {marker(thing).key: thing for thing in things}.values()
    for batch in batched(distinct, MAX_TRANSACTION_WRITES // 2):
        while batch and (seen := table.transact([*map(marker, batch), *effects(batch)])):
            batch = [thing for place, thing in enumerate(batch) if place not in seen]
