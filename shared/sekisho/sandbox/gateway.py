"""The way in to an HTTP API on the emulator, which routes by a host name that no DNS knows."""

import threading

from sekisho.core.messages import Reply, Request
from sekisho.core.network import guarded_pool
from sekisho.core.outbound import HttpError, Outbound

_NOT_PASSED_ON = ("host", "connection", "expect", "transfer-encoding")
_TIMEOUT_S = 35  # past API Gateway's own 30 s
_AT_ONCE = 8  # the emulator starts a process for each concurrent call
_LONGEST_STANDSTILL_S = 5


class Gateway:
    """An app that passes each request on to one API."""

    def __init__(self, endpoint_url: str, api_id: str) -> None:
        self._endpoint_url = endpoint_url
        self._host = f"{api_id}.execute-api.localhost"
        self._http = Outbound(guarded_pool(allow_loopback=True))

    def __call__(self, request: Request) -> Reply:
        headers = [pair for pair in request.headers if pair[0].lower() not in _NOT_PASSED_ON]
        passed = Request(
            request.method,
            self._endpoint_url + request.target,
            [("Host", self._host), *headers],
            request.body,
        )
        try:
            return self._http.send(passed, timeout_s=_TIMEOUT_S)
        except HttpError as error:
            return Reply.of_json(502, {"message": str(error)})


class ProxyGateway(Gateway):
    """The way in to the proxy's API. It makes up for where the emulator is unlike API Gateway."""

    def __init__(self, endpoint_url: str, api_id: str) -> None:
        super().__init__(endpoint_url, api_id)
        self._places = threading.Semaphore(_AT_ONCE)
        self._finished = 0

    def __call__(self, request: Request) -> Reply:
        if request.method == "OPTIONS":  # the emulator would refuse it as a CORS preflight
            request = Request("POST", request.url, request.headers, request.body)
        placed = self._wait_for_a_place()
        try:
            reply = super().__call__(request)
        finally:
            self._finished += 1
            if placed:
                self._places.release()
        if not reply.body:  # the proxy writes names in lower case, so this one is the emulator's
            reply.headers = [pair for pair in reply.headers if pair[0] != "Content-Type"]
        return reply

    def _wait_for_a_place(self) -> bool:
        """Gives up once no call has finished for a while, so slow origins cannot block the rest."""
        seen = None
        while seen != self._finished:
            seen = self._finished
            if self._places.acquire(timeout=_LONGEST_STANDSTILL_S):
                return True
        return False
