"""Rate limits shared by every instance, and the nonces that may be used once."""

import ipaddress
import threading
from collections import Counter
from typing import NamedTuple

from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import ABSENT, Put
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.crawl.sites import Site
from sekisho.crawl.windows import Windows, retry_after_s, window_end

LONGEST_DELAY_S = 5
_LATELY_S = 2
_AMPLE_ROOM = 100
_MOST_WAVED = 9


class Limit(NamedTuple):
    name: str
    most: int
    window_s: int
    subject: str

    def refusal(self, now: float) -> Refusal:
        unit = "second" if self.window_s == 1 else "minute"
        detail = f"The limit for {self.subject} is {self.most:,} requests a {unit}."
        return Refusal(429, detail, retry_after_s=retry_after_s(now, self.window_s))


class Limits:
    def __init__(self, runtime: Runtime) -> None:
        self._windows = Windows(runtime)
        self._table = runtime.table("COUNTERS_TABLE")
        self._full_until: dict[Limit, int] = {}
        self._roomy_until: dict[Limit, float] = {}
        self._waved: Counter[Limit] = Counter()
        self._lock = threading.Lock()
        self._unkeyed_rpm = runtime.settings.integer("UNKEYED_RPM")

    def on(self, key: ApiKey | None, address: str) -> list[Limit]:
        if ":" in address:  # one IPv6 customer has a whole /64
            address = str(ipaddress.IPv6Network((address, 64), strict=False))
        most = key.ip_rpm if key else self._unkeyed_rpm
        # Counted apart for each size of limit, so a key with a high one does not use up a low one.
        limits = [Limit(f"address#{address}#{most}", most, 60, "one address")]
        return [*limits, Limit(key.id, key.key_rps, 1, "this key")] if key else limits

    def refuse_if_known_full(self, limits: list[Limit], now: float) -> None:
        for limit in limits:
            if now < self._full_until.get(limit, 0):
                raise limit.refusal(now)

    def count(self, limit: Limit, now: float) -> None:
        """Raises `Refusal` if this request is over the limit."""
        if self._room_after(1, limit, now, now) < 0:
            raise limit.refusal(now)

    def busy(self, site: Site, now: float) -> bool:
        """Whether the site was lately at its limit. If so, take a turn before fetching."""
        return now < self._full_until.get(_site_limit(site), 0) + _LATELY_S

    def wave_through(self, site: Site, now: float) -> bool:
        """While a site is far from its limit, several requests share one write."""
        limit = _site_limit(site)
        if now >= self._roomy_until.get(limit, 0) or self._waved[limit] >= _MOST_WAVED:
            return False
        self._waved[limit] += 1
        return True

    def take_turn(self, site: Site, now: float) -> float:
        """The start of the first second with room for this request. Raises `Refusal`."""
        limit = _site_limit(site)
        first = max(int(now), self._full_until.get(limit, 0))
        for second in range(first, int(now) + LONGEST_DELAY_S + 1):
            room = self._room_after(1 + self._waved.pop(limit, 0), limit, second, now)
            roomy = room >= _AMPLE_ROOM and second <= now
            self._roomy_until[limit] = now + _LATELY_S if roomy else 0
            if room >= 0:
                return second
        raise limit.refusal(now)

    def use_nonce(self, nonce: str, expires: int, visit_id: str) -> None:
        """Raises `Refusal` if another request has used it."""
        once = Put(
            Key(f"nonce#{nonce}"),
            {"visit": visit_id, "expires": expires + 60},
            when=f"{ABSENT} OR #visit = :visit",
            values={"visit": visit_id},
        )
        if not self._table.write(once).done:
            detail = "This signature has been used. Sign each request with a new nonce."
            raise Refusal(429, detail, error="InvalidSignature", retry_after_s=1)

    def _room_after(self, hits: int, limit: Limit, at: float, now: float) -> int:
        count = self._windows.count(limit.name, at=at, window_s=limit.window_s, hits=hits)
        if count >= limit.most:
            with self._lock:
                kept = {
                    each: end for each, end in self._full_until.items() if end + _LATELY_S > now
                }
                self._full_until = kept | {limit: window_end(at, limit.window_s)}
        return limit.most - count


def _site_limit(site: Site) -> Limit:
    return Limit(site.id, site.site_rps, 1, "this site")
