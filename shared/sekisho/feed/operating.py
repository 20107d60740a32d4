"""What the operator does to partners, and sees of their tasks."""

from datetime import UTC, datetime
from decimal import Decimal

from sekisho.core.clock import stamp
from sekisho.core.errors import NotFound
from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.courier_lock import CourierLock
from sekisho.feed.operator_keys import OperatorKeys
from sekisho.feed.partner import Partner, account_of
from sekisho.feed.providers.routes import Platform, Route
from sekisho.feed.states import PHASES, Phase, State
from sekisho.feed.task import KeyOwner, Task
from sekisho.feed.tasks import Tasks
from sekisho.ledger.parties import Parties


def add_partner(runtime: Runtime, partner: Partner) -> None:
    """Adding it again also ends a pause, since the new file may be the cure."""
    Parties(runtime).name(account_of(partner.name), partner.billing_name or partner.name)
    Allowlist(runtime).add(partner)
    CourierLock(runtime, partner.name).end_pause()


def cautions(runtime: Runtime, partner: Partner) -> list[str]:
    """What the file relies on that this stack lacks."""
    routes = [route for model in partner.models.values() for route in model.routes]
    keys = OperatorKeys(runtime)
    keyless = (route for route in routes if not (route.api_key or keys.for_route(route)))
    found = sorted({_lacks_key(route) for route in keyless if route.needs_key or route.base_url})
    grounded = any(route.platform is Platform.GEMINI and route.searches for route in routes)
    if grounded and not runtime.settings.flag("GEMINI_GROUNDING"):
        found.append("Gemini will not search while the stack's GeminiGrounding is false")
    return found


def _lacks_key(route: Route) -> str:
    outcome = "its tasks will fail" if route.needs_key else "it is called without one"
    option = f" --base-url {route.base_url}" if route.base_url else ""
    command = f"sekisho feed key {route.platform}{option}"
    return f"{route.base_url or route.platform} has no key, so {outcome}; to store one: {command}"


def remove_partner(runtime: Runtime, name: str) -> int:
    """Stop pulling, and count the unfinished tasks. Its secrets go once there are none."""
    allowlist, tasks = Allowlist(runtime), Tasks(runtime)
    require_partner(runtime, name)
    allowlist.stop_polling(name)
    if not (unfinished := sum(tasks.count(phase, name) for phase in Phase)):
        allowlist.forget_secrets(name)
    return unfinished


def require_partner(runtime: Runtime, name: str) -> None:
    names = [listing.name for listing in Allowlist(runtime).listings()]
    if name not in names:
        raise NotFound(
            f"there is no partner {name!r}; the partners are {', '.join(names) or 'none'}"
        )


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
