"""The operator's API keys. Each goes to one address, whatever a partner's file names."""

from sekisho.core.ids import digest
from sekisho.core.runtime import Runtime
from sekisho.feed.providers.routes import Platform, Route

_RECHECK_S = 10  # an account's reads of Parameter Store share 40 calls a second


class OperatorKeys:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._missing_until: dict[str, float] = {}

    def for_route(self, route: Route) -> str:
        """Empty if none is stored. A route may well have none, so that is remembered briefly."""
        name, now = _name(route.platform, route.base_url), self._runtime.clock.time()
        if now < self._missing_until.get(name, 0):
            return ""
        if not (key := self._runtime.vault.get(name)):
            self._missing_until[name] = now + _RECHECK_S
        return key or ""

    def store(self, platform: Platform, key: str, base_url: str = "") -> None:
        self._runtime.vault.put(_name(platform, base_url), key)

    def delete(self, platform: Platform, base_url: str = "") -> None:
        self._runtime.vault.delete(_name(platform, base_url))


def _name(platform: Platform, base_url: str) -> str:
    """Raises `Invalid` for a platform that has no address of its own, unless one is given."""
    address = Route(platform=platform, model="any", base_url=base_url).url("")
    return f"feed/keys/{platform}/{digest(address)[:32]}"
