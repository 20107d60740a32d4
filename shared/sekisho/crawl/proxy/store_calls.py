"""Calls to our own tables, made beside a request and never waited for long."""

from collections.abc import Callable
from concurrent import futures
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

from sekisho.core.clock import Deadline
from sekisho.core.errors import Unavailable
from sekisho.core.runtime import Runtime

TIMEOUT_S = 5
_THREADS = 16
_TO_SEND_S = 0.0015

Result = TypeVar("Result")


class StoreCalls:
    def __init__(self, runtime: Runtime) -> None:
        self._threads = runtime.threads(_THREADS)
        self._latest: list[Future[Any]] = []
        self._clock = runtime.clock
        self._telemetry = runtime.telemetry

    def start(self, work: Callable[..., Result], *arguments: Any) -> Future[Result]:
        self._latest = [call := self._threads.submit(work, *arguments)]
        return call

    def let_requests_leave(self) -> None:
        """Stand aside for the calls just started: one thread runs Python at a time."""
        futures.wait(self._latest, _TO_SEND_S)

    def deadline(self) -> Deadline:
        return self._clock.deadline(TIMEOUT_S)

    def wait(self, call: Future[Result], deadline: Deadline) -> Result:
        """Raises `Unavailable`, having raised the alarm. The caller carries on without."""
        try:
            return call.result(deadline.remaining_s)
        except (Unavailable, TimeoutError, CancelledError) as error:
            call.cancel()
            self._telemetry.warning("the store is unavailable", cause=str(error) or "timed out")
            self._telemetry.count("ProxyStoreErrors")
            raise Unavailable("the store is unavailable") from error
