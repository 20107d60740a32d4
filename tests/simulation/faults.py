"""What can go wrong at a call to the outside, and the wrappers that make it go wrong."""

from contextlib import contextmanager
from enum import StrEnum

import httpcore
from botocore.exceptions import ReadTimeoutError

from sekisho.core.messages import Reply
from sekisho.sandbox.serving import HangUp
from tests.simulation.stores import refusal

_READS = ("get_", "batch_get_", "query", "scan", "filter_")


class Crash(BaseException):
    """The instance is gone. No handler can catch this, and none gets another call through."""


class Fault(StrEnum):
    CRASH_BEFORE = "crash before"
    CRASH_AFTER = "crash after"
    REFUSED = "refused"  # throttled, or the connection never opened
    BUSY = "busy"  # a transaction conflict, or a 503
    REPLY_LOST = "reply lost"  # done, but the caller sees an error
    RESENT = "resent"  # done, the reply lost, and sent again by botocore
    STALE = "stale index"
    OVERLAP = "overlap"  # every other function runs just before this call
    STALL = "stall"  # this call lands long after its instance died and others took over


class Faults:
    """`choose(step, call, changes)` gives the fault for each call, or None.

    `interleave(seconds)` lets time pass and other functions run.
    """

    def __init__(self, choose, interleave):
        self.choose = choose
        self.steps = []
        self.injected = []
        self._interleave = interleave
        self._alive = []

    def invocation(self, handle, *arguments):
        self._alive.append(True)
        try:
            return handle(*arguments)
        finally:
            self._alive.pop()

    @contextmanager
    def paused(self):
        """For a look at the store from inside an outsider's app."""
        alive, self._alive = self._alive, []
        try:
            yield
        finally:
            self._alive = alive

    def around(self, call, changes, perform, failures):
        """Make one call. `failures` maps the faults that depend on the service to their effects."""
        if not self._alive:  # the operator's commands and the checker's reads
            return perform()
        if not self._alive[-1]:
            raise Crash
        fault = self.choose(len(self.steps), call, changes)
        self.steps.append((call, changes))
        if fault is Fault.STALL and not call.startswith(("dynamodb", "sqs")):
            fault = Fault.OVERLAP  # an HTTP call has a deadline, and cannot start after it
        if fault:
            self.injected.append((len(self.steps) - 1, call, str(fault)))
        if fault in (Fault.OVERLAP, Fault.STALL) and len(self._alive) == 1:
            self._interleave(3600 if fault is Fault.STALL else 0)
        if fault in (Fault.CRASH_BEFORE, Fault.CRASH_AFTER, Fault.STALL):
            try:
                if fault is not Fault.CRASH_BEFORE:
                    perform()
            finally:
                self._alive[-1] = False
                raise Crash
        return failures.get(fault, perform)()


class FaultyClient:
    def __init__(self, service, client, faults):
        self._service, self._client, self._faults = service, client, faults
        self._last_seen = {}

    def __getattr__(self, operation):
        return lambda **request: self._call(operation, request)

    def _call(self, operation, request):
        index = request.get("IndexName")
        partition = index and (
            request["TableName"],
            index,
            str(request["ExpressionAttributeValues"][":pk"]),
        )

        def perform():
            reply = getattr(self._client, operation)(**request)
            if index:
                self._last_seen[partition] = {"Items": reply["Items"]}
            return reply

        def throttled():
            raise refusal("ThrottlingException")

        def reply_lost():
            perform()
            raise ReadTimeoutError(endpoint_url=self._service)

        def resent():
            perform()
            return perform()

        def conflict():
            if operation != "transact_write_items":
                raise refusal("TransactionConflictException")
            reasons = [{"Code": "TransactionConflict"} for _ in request["TransactItems"]]
            raise refusal("TransactionCanceledException", CancellationReasons=reasons)

        changes = not operation.startswith(_READS)
        failures = {Fault.REFUSED: throttled, Fault.REPLY_LOST: reply_lost}
        if operation != "transact_write_items":  # its token makes a resent transaction a no-op
            failures[Fault.RESENT] = resent
        if changes and self._service == "dynamodb":
            failures[Fault.BUSY] = conflict
        if index:
            failures[Fault.STALE] = lambda: self._last_seen.get(partition, {"Items": []})
        return self._faults.around(f"{self._service} {operation}", changes, perform, failures)


def faulty_app(host, app, faults):
    def refused():
        raise httpcore.ConnectError("connection refused")

    def answer(request):
        def reply_lost():
            app(request)
            raise HangUp

        failures = {
            Fault.REFUSED: refused,
            Fault.BUSY: lambda: Reply(503, {"Retry-After": "2"}),
            Fault.REPLY_LOST: reply_lost,
        }
        return faults.around(f"{request.method} {host}", True, lambda: app(request), failures)

    return answer
