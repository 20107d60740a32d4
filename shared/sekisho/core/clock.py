"""Time, behind one seam so that tests can move it."""

import random
import time
from dataclasses import dataclass
from datetime import UTC, datetime


class Clock:
    def time(self) -> float:
        """Seconds since the epoch."""
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))

    def jitter(self, seconds: float) -> float:
        """Between half of `seconds` and all of it, so that callers do not retry in step."""
        return random.uniform(seconds / 2, seconds)

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time(), UTC)

    def backoff(self, attempt: int, first_s: float, longest_s: float) -> float:
        """The wait after a failed `attempt`, counted from 0. It doubles each time."""
        return self.jitter(min(first_s * 2 ** min(attempt, 32), longest_s))

    def deadline(self, seconds: float) -> "Deadline":
        return Deadline(self, self.time() + seconds)


@dataclass(frozen=True, slots=True)
class Deadline:
    clock: Clock
    at: float

    @property
    def remaining_s(self) -> float:
        return max(self.at - self.clock.time(), 0)

    @property
    def passed(self) -> bool:
        return self.clock.time() >= self.at

    def within(self, seconds: float) -> "Deadline":
        """This deadline, or `seconds` from now if that comes first."""
        return Deadline(self.clock, min(self.at, self.clock.time() + seconds))

    def sooner_by(self, seconds: float) -> "Deadline":
        return Deadline(self.clock, self.at - seconds)


def stamp(instant: datetime) -> str:
    """RFC 3339 in UTC with milliseconds. Stamps sort as text in the order of time."""
    return instant.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
