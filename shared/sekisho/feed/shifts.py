"""One courier at a time serves a partner, and it pauses when the gateway keeps failing.

Exactly-once does not rest on this: each task is guarded by its own moves. The shift keeps a busy
partner to one Lambda instance, gathers its results into batches, and counts its failures in order.
"""

import math
import secrets
import threading

from sekisho.core.clock import Deadline
from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Delete, Update

FAILURES_TO_PAUSE = 5
FIRST_PAUSE_S = 5
LONGEST_PAUSE_S = 900


class Shift:
    def __init__(self, runtime: Runtime, partner: str) -> None:
        self._table = runtime.table("FEED_TABLE")
        self._clock = runtime.clock
        self._key = Key(f"shift#{partner}")
        self._holder = secrets.token_hex(8)
        self._lock = threading.Lock()
        self._failures = 0
        self._paused_until = 0

    def begin(self, deadline: Deadline) -> bool:
        """False if another courier is on duty, or submits are paused."""
        now = int(self._clock.time())
        if (self._table.get(self._key) or {}).get("until", 0) > now:
            return False
        done, item = self._table.write(
            Update(
                self._key,
                set={"holder": self._holder, "until": math.ceil(deadline.at)},
                when="attribute_not_exists(#until) OR #until <= :now OR #holder = :holder",
                values={"now": now, "holder": self._holder},
            )
        )
        self._failures = (item or {}).get("failures", 0)
        return done

    def end(self) -> None:
        self._table.write(
            Update(
                self._key,
                set={"until": self._paused_until, "failures": self._failures},
                when="#holder = :holder",
                values={"holder": self._holder},
            )
        )

    def forget_failures(self) -> None:
        self._table.write(Delete(self._key, when="#failures > :none", values={"none": 0}))

    def record(self, *, healthy: bool, retry_after_s: float = 0) -> None:
        """Count one request. After a pause, a single further failure doubles it."""
        with self._lock:
            if healthy:
                self._failures = 0
            elif not self.pause_s:  # requests that were in flight when it began say nothing new
                self._failures += 1
            pause_s = retry_after_s
            if not healthy and self.failing:
                doubled_s = FIRST_PAUSE_S * 2 ** min(self._failures - FAILURES_TO_PAUSE, 16)
                pause_s = max(pause_s, doubled_s)
            if pause_s:
                until = math.ceil(self._clock.time() + min(pause_s, LONGEST_PAUSE_S))
                self._paused_until = max(self._paused_until, until)

    @property
    def failing(self) -> bool:
        """While it is, one result at a time tries the gateway."""
        return self._failures >= FAILURES_TO_PAUSE

    @property
    def pause_s(self) -> float:
        return max(self._paused_until - self._clock.time(), 0)
