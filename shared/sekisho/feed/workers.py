"""Threads that work side by side, for a loop that hands out more as each one comes free."""

from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Generic, Self, TypeVar

from sekisho.core.runtime import Runtime

Name = TypeVar("Name", bound=Hashable)
Outcome = TypeVar("Outcome")


class Workers(Generic[Name, Outcome]):
    """One job's error is logged and spares the others: its task is left for a retry or a sweep."""

    def __init__(self, runtime: Runtime, size: int) -> None:
        self._pool = runtime.threads(size)
        self._telemetry = runtime.telemetry
        self._size = size
        self._jobs: dict[Future[Outcome | None], Name] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    @property
    def busy(self) -> int:
        """Jobs that `finished` has yet to report."""
        return len(self._jobs)

    @property
    def free(self) -> int:
        return self._size - self.busy

    def start(self, name: Name, job: Callable[..., Outcome], *arguments: object) -> None:
        self._jobs[self._pool.submit(self._guarded, partial(job, *arguments))] = name

    def finished(self, wait_s: float | None = 0) -> list[tuple[Name, Outcome | None]]:
        """Waits that long for the first. The outcome of a job that raised is None."""
        wait(self._jobs, wait_s, FIRST_COMPLETED)
        return [(self._jobs.pop(job), job.result()) for job in list(self._jobs) if job.done()]

    def remaining(self) -> Iterator[tuple[Name, Outcome | None]]:
        while self._jobs:
            yield from self.finished(None)

    def _guarded(self, job: Callable[[], Outcome]) -> Outcome | None:
        try:
            return job()
        except Exception:
            self._telemetry.exception("a feed job failed")
            self._telemetry.count("FeedErrors")
            return None
