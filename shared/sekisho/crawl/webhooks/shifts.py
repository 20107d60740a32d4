"""Who is delivering for a site, and when someone is next to be woken for it.

One worker at a time holds a site's shift, so a slow endpoint ties up one worker and no more.
"""

import math

from sekisho.core.ids import new_id
from sekisho.core.items import Key
from sekisho.core.queue import MAX_DELAY_S
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Update
from sekisho.crawl.announcing import Notice, notify

_CLOCK_SKEW_S = 2


class Shift:
    def __init__(self, runtime: Runtime, site_id: str) -> None:
        self._table = runtime.table("NOTICES_TABLE")
        self._key = Key(f"shift#{site_id}")
        self._holder = new_id("shift")
        self._site_id = site_id
        self._runtime = runtime

    def begin(self, until: float) -> bool:
        free = "attribute_not_exists(#held_until) OR #held_until <= :now OR #holder = :holder"
        return self._table.write(
            Update(
                self._key,
                set={"holder": self._holder, "held_until": math.ceil(until)},
                when=free,
                values={"now": int(self._runtime.clock.time()), "holder": self._holder},
            )
        ).done

    def end(self, rest_s: int) -> None:
        """Nobody can begin another until `rest_s` have passed."""
        held_until = int(self._runtime.clock.time()) + rest_s if rest_s else 0
        self._table.write(
            Update(
                self._key,
                set={"held_until": held_until},
                when="#holder = :holder",
                values={"holder": self._holder},
            )
        )

    def wake_by(self, due: float) -> None:
        """See that a notice arrives by `due`, or when the shift is free if that is later.

        A longer wait than the queue can make is covered in hops. One notice in the air is enough.
        """
        state, now = self._table.get(self._key) or {}, self._runtime.clock.time()
        wanted = min(max(due, state.get("held_until", 0), now), now + MAX_DELAY_S)
        if now + _CLOCK_SKEW_S < state.get("wake_at", 0) <= math.ceil(wanted):
            return
        # Sent before it is recorded: a crash in between costs a spare notice, not a lost one.
        notify(self._runtime, Notice(self._site_id), delay_s=wanted - now)
        self._table.write(Update(self._key, set={"wake_at": math.ceil(wanted)}))
