"""One pass of a scheduled job over the records that are due."""

from collections import Counter
from collections.abc import Callable, Iterable

from sekisho.core.batches import batched
from sekisho.core.clock import Deadline
from sekisho.core.errors import Unavailable
from sekisho.core.runtime import Runtime
from sekisho.crawl.records import Stored

_LONGEST_VISIT_S = 30


def visit_due(
    runtime: Runtime,
    due: Iterable[Stored],
    visit: Callable[[Stored], str],
    deadline: Deadline,
    *,
    at_once: int,
) -> dict[str, int]:
    """Counts the outcomes that `visit` names. What the deadline cuts off is first next time.

    One record's failure does not stop the others, but it does fail the pass.
    """

    def guarded(record: Stored) -> str | None:
        try:
            return visit(record)
        except Exception:
            runtime.telemetry.exception("could not check a record", record_id=record.id)
            return None

    outcomes: list[str | None] = []
    with runtime.threads(at_once) as threads:
        for batch in batched(due, at_once):
            if deadline.remaining_s < _LONGEST_VISIT_S:
                break
            outcomes += threads.map(guarded, batch)
    if failures := outcomes.count(None):
        raise Unavailable(f"{failures} of {len(outcomes)} checks failed; the log has the causes")
    return dict(Counter(map(str, outcomes)))
