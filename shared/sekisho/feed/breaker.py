"""A circuit breaker: submits pause when a gateway keeps failing, or asks us to wait."""

import math
import threading

from sekisho.core.clock import Clock

FAILURES_TO_PAUSE = 5
FIRST_PAUSE_S = 5
LONGEST_PAUSE_S = 900


class Breaker:
    def __init__(self, clock: Clock, failures: int) -> None:
        self.failures = failures  # requests in a row
        self.paused_until = 0
        self._clock = clock
        self._lock = threading.Lock()

    def record(self, *, healthy: bool, retry_after_s: float = 0) -> None:
        """Count one request. After a pause, a single further failure doubles it."""
        with self._lock:
            if healthy:
                self.failures = 0
            elif not self.pause_s:  # requests that were in flight when it began say nothing new
                self.failures += 1
            pause_s = retry_after_s
            if not healthy and self.failing:
                doubled_s = FIRST_PAUSE_S * 2 ** min(self.failures - FAILURES_TO_PAUSE, 16)
                pause_s = max(pause_s, doubled_s)
            if pause_s:
                until = math.ceil(self._clock.time() + min(pause_s, LONGEST_PAUSE_S))
                self.paused_until = max(self.paused_until, until)

    @property
    def failing(self) -> bool:
        """While it is, one result at a time tries the gateway."""
        return self.failures >= FAILURES_TO_PAUSE

    @property
    def pause_s(self) -> float:
        return max(self.paused_until - self._clock.time(), 0)
