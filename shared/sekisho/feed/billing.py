"""Billing delivered answers. The entry is made from the task alone, so a repeat is a duplicate."""

import threading
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from sekisho.core.runtime import Runtime
from sekisho.feed.partner import account_of
from sekisho.feed.states import State
from sekisho.feed.task import Task
from sekisho.feed.tasks import Tasks
from sekisho.ledger.entries import Entry, Source, Terms
from sekisho.ledger.posting import Ledger, Outcome

_GATHER_S = 2


def entry_for(task: Task) -> Entry | None:
    """None for a failure, and for an answer that has not been delivered."""
    voucher = task.voucher
    if voucher is None or task.delivered_at is None:
        return None
    cost = voucher.ai_cost_micro_usd
    return Entry(
        id=task.ref.code,
        at=datetime.fromtimestamp(task.delivered_at, UTC),
        terms=Terms(
            source=Source.FEED,
            payer=account_of(task.partner),
            item=voucher.platform,
            variant=str(voucher.key_owner),
            price_micro_yen=voucher.fee_micro_yen,
        ),
        measures={
            "input_tokens": voucher.input_tokens,
            "output_tokens": voucher.output_tokens,
            **({"ai_cost_unknown": 1} if cost is None else {"ai_cost_micro_usd": cost}),
        },
        detail={"task_id": task.task_id, "voucher_hash": task.voucher_hash},
    )


class Billing:
    def __init__(self, runtime: Runtime) -> None:
        self._ledger = Ledger(runtime)
        self._tasks = Tasks(runtime)

    def close(self, submitted: Sequence[Task]) -> int:
        """Bill what is billable, and count the tasks finished. A conflict stays `submitted`."""
        entries = [entry for task in submitted if (entry := entry_for(task))]
        outcomes = zip(entries, self._ledger.post(entries), strict=True)
        conflicts = {entry.id for entry, outcome in outcomes if outcome is Outcome.CONFLICT}
        for task in submitted:
            if task.ref.code not in conflicts:
                billed_at = self._tasks.now() if task.voucher else None
                self._tasks.move(task, State.ACKED, billed_at=billed_at)
        return len(submitted) - len(conflicts)


class BatchedBilling:
    """Gathers what several threads deliver. If the courier dies first, the sweeper bills it.

    A partner's entries all add to the same few rollups, and DynamoDB cancels a transaction that
    meets another on an item. Posted one by one, they would conflict and cost twice as much.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._billing = Billing(runtime)
        self._clock = runtime.clock
        self._lock = threading.Lock()
        self._gathered: list[Task] = []
        self._due = self._clock.deadline(_GATHER_S)

    def add(self, submitted: Iterable[Task]) -> None:
        with self._lock:
            self._gathered += submitted
        if self._due.passed:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            batch, self._gathered = self._gathered, []
            self._due = self._clock.deadline(_GATHER_S)
        self._billing.close(batch)
