"""One courier at a time serves a partner, and hands its breaker on to the next.

Exactly-once does not rest on this: each task is guarded by its own moves. The lock keeps a busy
partner to one Lambda instance, so that its results gather into batches and its failures are
counted in order.
"""

import math
import secrets

from sekisho.core.clock import Deadline
from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Delete, Update
from sekisho.feed.breaker import Breaker


class CourierLock:
    def __init__(self, runtime: Runtime, partner: str) -> None:
        self._table = runtime.table("FEED_TABLE")
        self._clock = runtime.clock
        self._key = Key(f"courier#{partner}")
        self._holder = secrets.token_hex(8)

    def acquire(self, deadline: Deadline) -> Breaker | None:
        """None if another courier holds it, or submits are paused."""
        now = int(self._clock.time())
        if (self._table.get(self._key) or {}).get("until", 0) > now:  # a refused write costs more
            return None
        done, item = self._table.write(
            Update(
                self._key,
                set={"holder": self._holder, "until": math.ceil(deadline.at)},
                when="attribute_not_exists(#until) OR #until <= :now OR #holder = :holder",
                values={"now": now, "holder": self._holder},
            )
        )
        return Breaker(self._clock, (item or {}).get("failures", 0)) if done else None

    def release(self, breaker: Breaker) -> None:
        """Nobody can have it during the breaker's pause."""
        self._table.write(
            Update(
                self._key,
                set={"until": breaker.paused_until, "failures": breaker.failures},
                when="#holder = :holder",
                values={"holder": self._holder},
            )
        )

    def end_pause(self) -> None:
        self._table.write(Delete(self._key, when="#failures > :none", values={"none": 0}))
