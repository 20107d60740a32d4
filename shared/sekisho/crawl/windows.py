"""Counters over fixed windows of time, shared by every instance."""

import math

from sekisho.core.items import Key
from sekisho.core.runtime import Runtime
from sekisho.core.writes import Update

_KEPT_S = 600


class Windows:
    def __init__(self, runtime: Runtime) -> None:
        self._table = runtime.table("COUNTERS_TABLE")

    def count(self, name: str, *, at: float, window_s: int, hits: int = 1) -> int:
        """Add to the window that holds the instant `at`, and return its new total."""
        end = window_end(at, window_s)
        add = Update(
            Key(f"window#{name}#{end}"), add={"hits": hits}, set={"expires": end + _KEPT_S}
        )
        return int((self._table.write(add).item or {})["hits"])


def window_end(at: float, window_s: int) -> int:
    return (int(at) // window_s + 1) * window_s


def retry_after_s(at: float, window_s: int) -> int:
    return math.ceil(window_end(at, window_s) - at)
