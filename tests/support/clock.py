"""A clock that moves only when told, and a thread pool that has no threads."""

import random
import threading
from concurrent.futures import Executor, Future
from datetime import datetime

from sekisho.core.clock import Clock

START = "2026-05-15T12:00:00+09:00"


class FakeClock(Clock):
    def __init__(self, start=START, seed=0):
        self._random = random.Random(seed)
        self._lock = threading.Lock()
        self.set(start)

    def set(self, instant):
        self._time = datetime.fromisoformat(instant).timestamp()

    def rewind_to(self, seconds):
        """For a caller that gave up while the other side went on sleeping."""
        self._time = seconds

    def time(self):
        return self._time

    def sleep(self, seconds):
        with self._lock:
            self._time += max(seconds, 0)

    def jitter(self, seconds):
        return self._random.uniform(seconds / 2, seconds)


class InlineExecutor(Executor):
    """Runs each piece of work as it is submitted, so that a test has one order of events."""

    def __init__(self, max_workers=None):
        pass

    def submit(self, fn, /, *args, **kwargs):
        future = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future
