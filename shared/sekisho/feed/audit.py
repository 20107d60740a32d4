"""Check every voucher against its answer and against the ledger, and name each difference."""

from collections.abc import Iterator

from sekisho.core.batches import batched
from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.feed.billing import entry_for
from sekisho.feed.states import State
from sekisho.feed.task import Task
from sekisho.feed.tasks import Tasks
from sekisho.feed.texts import Texts, answer_key
from sekisho.ledger.audit import Audit, audit
from sekisho.ledger.books import Books
from sekisho.ledger.entries import Entry


def audit_with_vouchers(runtime: Runtime) -> Audit:
    """The ledger's own audit, and then each of the feed's entries against its task."""
    result = audit(runtime)
    result.differences += _voucher_differences(runtime, dict(result.feed_fingerprints))
    return result


def _voucher_differences(runtime: Runtime, entries: dict[str, str]) -> list[str]:
    """`entries` has fingerprints by id. Safe while tasks are moving.

    An entry is posted after its task is `submitted` and before it is `acked`. So entries are read
    first, and one that an `acked` task lacks is looked for again.
    """
    books, tasks, texts = Books(runtime), Tasks(runtime), Texts(runtime)
    differences = []
    for batch in batched(tasks.all(), 100):
        read = texts.reader(answer_key(t, t.answered_by) for t in batch if t.voucher)
        for task in batch:
            answer = read(answer_key(task, task.answered_by))
            fingerprint = entries.pop(task.ref.code, None)
            if task.billed_at and not fingerprint:
                fingerprint = _current_fingerprint(books, task.ref.code)
            faults = [
                *_voucher_faults(task, answer, tasks.now()),
                *_ledger_faults(task, entry_for(task), fingerprint),
            ]
            differences += [f"task {task.task_id} of {task.partner} {each}" for each in faults]
    return differences + [f"entry {code} bills no known task" for code in entries]


def _current_fingerprint(books: Books, entry_id: str) -> str | None:
    try:
        posted = books.find([entry_id]).get(entry_id)
    except (KeyError, ValueError):  # the ledger's audit has named it as unreadable
        return None
    return posted.entry.fingerprint if posted else None


def _voucher_faults(task: Task, answer: bytes | None, now: int) -> Iterator[str]:
    if not task.voucher:
        return
    if task.voucher.hash_for(task.ref) != task.voucher_hash:
        yield "has a voucher that was changed after it was locked"
    if answer is None and now < task.texts_until:
        yield "has lost its answer before the end of the retention period"
    if answer is not None and digest(answer) != task.voucher.answer_hash:
        yield "has an answer that is not the one on its voucher"


def _ledger_faults(task: Task, expected: Entry | None, fingerprint: str | None) -> Iterator[str]:
    if fingerprint is None:
        if task.state is State.ACKED and (expected or task.billed_at):
            yield "was delivered but is not in the ledger"
    elif expected is None:
        yield "is in the ledger but was not a delivered answer"
    elif expected.fingerprint != fingerprint:
        yield "has a voucher that is not the one in the ledger"
