"""Limits on what anyone may ask for, and on what makes us call someone else's server."""

from enum import Enum

from sekisho.core.errors import SekishoError
from sekisho.core.runtime import Runtime
from sekisho.crawl.windows import Windows, retry_after_s

_MINUTE, _DAY = 60, 86_400


class TooOften(SekishoError):
    def __init__(self, message: str, wait_s: int) -> None:
        super().__init__(message)
        self.wait_s = wait_s


class Pace(Enum):
    """What is counted, and how many are allowed in a minute and in a day."""

    SITES = ("sites registered from one address", 30, 300)
    KEYS = ("keys requested from one address", 30, 300)
    CALLS = ("checks and tests for one account", 10, 500)


def keep_pace(runtime: Runtime, pace: Pace, who: str) -> None:
    what, *limits = pace.value
    now = runtime.clock.time()
    for window_s, unit, limit in zip((_MINUTE, _DAY), ("minute", "day"), limits, strict=True):
        if Windows(runtime).count(f"{pace.name}#{unit}#{who}", at=now, window_s=window_s) > limit:
            raise TooOften(f"the limit is {limit} {what} a {unit}", retry_after_s(now, window_s))
