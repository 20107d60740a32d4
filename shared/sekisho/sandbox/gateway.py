"""The way in to an HTTP API on the emulator, which routes by a host name that no DNS knows."""

from sekisho.core.messages import Reply, Request
from sekisho.core.network import guarded_pool
from sekisho.core.outbound import HttpError, Outbound

_TIMEOUT_S = 35  # past API Gateway's own 30 s


class Gateway:
    """An app that passes each request on to one API."""

    def __init__(self, endpoint_url: str, api_id: str) -> None:
        self._endpoint_url = endpoint_url
        self._host = f"{api_id}.execute-api.localhost"
        self._http = Outbound(guarded_pool(allow_loopback=True))

    def __call__(self, request: Request) -> Reply:
        own = ("host", "connection", "expect", "transfer-encoding")
        headers = [(name, value) for name, value in request.headers if name.lower() not in own]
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
