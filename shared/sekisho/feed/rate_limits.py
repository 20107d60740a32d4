"""A rate limit that every Lambda instance shares: requests book their turns in one item."""

import math
from dataclasses import dataclass

from sekisho.core.clock import Deadline
from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Update

# A gateway's turns are 8% further apart than its limit needs. Of those 80 ms a second, half is for
# our own lateness, past which a turn is given up, and half for jitter on the network.
_SLACK = 1.08
_LATE_S = 0.04
_MICRO = 1_000_000
_BOOKINGS = 50


@dataclass(frozen=True)
class Rate:
    name: str
    spacing_s: float
    burst_s: float = 0  # how long before its turn a request may go
    late_s: float = math.inf  # and how long after


def gateway_rate(partner: str, per_second: float) -> Rate:
    return Rate(f"gateway#{partner}", _SLACK / per_second, late_s=_LATE_S)


def platform_rate(platform: str, per_minute: int) -> Rate:
    """A twentieth of the minute's requests may go at once; the rest are spread over it."""
    burst = per_minute // 20
    spacing_s = 60 / (per_minute - burst)
    return Rate(_platform_name(platform), spacing_s, burst_s=burst * spacing_s)


def _platform_name(platform: str) -> str:
    return f"platform#{platform}"


def _key(name: str) -> Key:
    return Key(f"rate#{name}")


class RateLimiter:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("FEED_TABLE")
        self._clock = runtime.clock
        self._next_seen: dict[str, int] = {}

    def wait(self, rate: Rate, deadline: Deadline, turn: float | None = None) -> bool:
        """Sleep until a request may go, in `turn` if one is booked. False if none can in time."""
        lead_s = 0.0
        while turn := turn or self.book(rate, deadline, lead_s):
            self._clock.sleep(turn - self._clock.time())
            if self._clock.time() - turn <= rate.late_s:
                return True
            turn, lead_s = None, min(2 * lead_s + rate.late_s, 1)
        return False

    def is_platform_booked(self, platform: str) -> bool:
        """Whether a request may still be waiting for its turn."""
        item = self._table.get(_key(_platform_name(platform))) or {}
        return bool(item.get("next", 0) > self._clock.time() * _MICRO)

    def book(self, rate: Rate, deadline: Deadline, lead_s: float = 0) -> float | None:
        """The time of a turn that is nobody else's, `lead_s` from now or later."""
        key, spacing = _key(rate.name), math.ceil(rate.spacing_s * _MICRO)
        latest = int((deadline.at + rate.burst_s) * _MICRO)
        for _ in range(_BOOKINGS):
            earliest = int((self._clock.time() + lead_s) * _MICRO)
            next_free = self._next_seen.get(rate.name, 0)  # others may have booked since
            if earliest > deadline.at * _MICRO or next_free > latest:
                return None
            bounds = {"earliest": earliest, "latest": latest}
            if next_free < earliest:
                idle = "attribute_not_exists(#next) OR #next < :earliest"
                write = Update(key, set={"next": earliest + spacing}, when=idle, values=bounds)
            else:
                busy = "#next BETWEEN :earliest AND :latest"
                write = Update(key, add={"next": spacing}, when=busy, values=bounds)
            done, item = self._table.write(write)
            self._next_seen[rate.name] = next_free = item["next"] if item else 0
            if done:
                return (next_free - spacing) / _MICRO - rate.burst_s
        return None
