"""Rate limits shared by every instance."""

import ipaddress
import threading
from typing import NamedTuple

from sekisho.core.runtime import Runtime
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.crawl.sites import Site
from sekisho.crawl.windows import Windows, retry_after_s, window_end

LONGEST_DELAY_S = 5
_LATELY_S = 2
_HITS_A_WRITE = 10
_MOST_REMEMBERED = 20_000


class Limit(NamedTuple):
    """While it has `ample` room, requests are waved through and counted several at a time."""

    name: str
    most: int
    window_s: int
    subject: str
    ample: int = 1000

    def refusal(self, now: float) -> Refusal:
        unit = "second" if self.window_s == 1 else "minute"
        detail = f"The limit for {self.subject} is {self.most:,} requests a {unit}."
        return Refusal(429, detail, retry_after_s=retry_after_s(now, self.window_s))


class _Headroom(NamedTuple):
    """Until when a limit is known to have ample room, and the hits that are not yet written."""

    until: float = 0
    uncounted: int = 0


def site_limit(site: Site) -> Limit:
    """It only paces an origin, so it need not be as exact as the limits that refuse."""
    return Limit(site.id, site.site_rps, 1, "this site", ample=100)


class Limits:
    def __init__(self, runtime: Runtime) -> None:
        self._windows = Windows(runtime)
        self._full_until: dict[Limit, int] = {}
        self._headroom: dict[Limit, _Headroom] = {}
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
            if self._full_until.get(limit) == window_end(now, limit.window_s):
                raise limit.refusal(now)

    def lately_full(self, limit: Limit, now: float) -> bool:
        return now < self._full_until.get(limit, 0) + _LATELY_S

    def wave_through(self, limit: Limit, now: float) -> bool:
        """If so, call `catch_up` after the reply."""
        until, uncounted = self._headroom.get(limit, _Headroom())
        if now < until:
            self._headroom[limit] = _Headroom(until, uncounted + 1)
        return now < until

    def catch_up(self, limit: Limit, now: float) -> None:
        if self._headroom.get(limit, _Headroom()).uncounted >= _HITS_A_WRITE:
            self._room_after(0, limit, now, now)

    def count(self, limit: Limit, now: float) -> None:
        """Raises `Refusal` if this request is over the limit."""
        if self._room_after(1, limit, now, now) < 0:
            raise limit.refusal(now)

    def take_turn(self, limit: Limit, now: float) -> float:
        """The start of the first second with room for this request. Raises `Refusal`."""
        first = max(int(now), self._full_until.get(limit, 0))
        for second in range(first, int(now) + LONGEST_DELAY_S + 1):
            if self._room_after(1, limit, second, now) >= 0:
                return second
        raise limit.refusal(now)

    def _room_after(self, hits: int, limit: Limit, at: float, now: float) -> int:
        hits += self._headroom.pop(limit, _Headroom()).uncounted
        count = self._windows.count(limit.name, at=at, window_s=limit.window_s, hits=hits)
        room = limit.most - count
        if room >= limit.ample and at <= now:
            if len(self._headroom) >= _MOST_REMEMBERED:
                self._headroom.clear()
            self._headroom[limit] = _Headroom(now + _LATELY_S)
        elif room <= 0:
            with self._lock:
                kept = {
                    each: end for each, end in self._full_until.items() if end + _LATELY_S > now
                }
                self._full_until = kept | {limit: window_end(at, limit.window_s)}
        return room
