"""What the operator sees of partners and their tasks."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from sekisho.core.clock import stamp
from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.states import PHASES, Phase, State
from sekisho.feed.task import KeyOwner, Task
from sekisho.feed.tasks import Tasks


class Standing(NamedTuple):
    partner: str
    polled: bool
    backlog: int
    in_doubt: int


def standings(runtime: Runtime) -> list[Standing]:
    """How much each partner has unfinished, counted from the index."""
    tasks = Tasks(runtime)
    return [
        Standing(name, polled, tasks.backlog(name).total(), tasks.count(Phase.DOUBT, name))
        for name, polled, *_ in Allowlist(runtime).listings()
    ]


def find_tasks(runtime: Runtime, partner: str = "", state: State | None = None) -> list[Task]:
    """Oldest first. Unfinished states are read from the index, and the rest by a scan."""
    tasks = Tasks(runtime)
    if state in PHASES:
        names = [partner] if partner else [each.name for each in Allowlist(runtime).listings()]
        found = tasks.get_many(ref for name in names for ref in tasks.listed(PHASES[state], name))
    else:
        found = tasks.all()
    wanted = (t for t in found if partner in ("", t.partner) and state in (None, t.state))
    return sorted(wanted, key=lambda task: (task.pulled_at, task.ref))


def describe(task: Task) -> dict[str, object]:
    """`fee_jpy` is what the task is billed, or will be if it is delivered. Unknown cost is None."""
    voucher = task.voucher
    cost = voucher.ai_cost_micro_usd if voucher else task.failure_cost_micro_usd
    billable = task.state in PHASES or task.state is State.ACKED
    return {
        "partner": task.partner,
        "task_id": task.task_id,
        "platform": task.platform,
        "state": task.state,
        "pulled_at": _stamp(task.pulled_at),
        "billed_at": _stamp(task.billed_at),
        "fee_jpy": to_yen(voucher.fee_micro_yen if voucher and billable else 0),
        "ai_cost_usd": None if cost is None else Decimal(cost).scaleb(-6),
        "key_owner": voucher and voucher.key_owner,
        "cached": bool(voucher and voucher.key_owner is KeyOwner.CACHE),
        "input_tokens": voucher and voucher.input_tokens,
        "output_tokens": voucher and voucher.output_tokens,
        "error_code": task.error_code or None,
        "reason": task.reason or task.error_reason or None,
        "attempts": task.attempts,
        "sends": task.sends,
        "entry_id": task.ref.code if task.billed_at else None,
        "resolutions": [
            {"action": each.action, "by": each.by, "at": _stamp(each.at)}
            for each in task.resolutions
        ],
    }


def _stamp(seconds: int | None) -> str | None:
    return stamp(datetime.fromtimestamp(seconds, UTC)) if seconds else None
