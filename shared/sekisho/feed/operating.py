"""What the operator does to partners."""

from sekisho.core.errors import NotFound
from sekisho.core.runtime import Runtime
from sekisho.feed.allowlist import Allowlist
from sekisho.feed.courier_lock import CourierLock
from sekisho.feed.operator_keys import OperatorKeys
from sekisho.feed.partner import Partner, account_of
from sekisho.feed.providers.routes import Platform, Route
from sekisho.feed.states import Phase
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
    allowlist.stop_polling(name)
    if not (unfinished := sum(tasks.count(phase, name) for phase in Phase)):
        allowlist.forget_secrets(name)
    return unfinished


def known_partner(runtime: Runtime, typed: str) -> str:
    """The name as it is stored. Raises `NotFound`."""
    name = typed.strip().lower()
    names = [listing.name for listing in Allowlist(runtime).listings()]
    if name not in names:
        raise NotFound(
            f"there is no partner {name!r}; the partners are {', '.join(names) or 'none'}"
        )
    return name
