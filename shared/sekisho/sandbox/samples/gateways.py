"""Two sample partner gateways: one speaks the default protocol, and one a shape of its own.

Both record every result that reaches them, repeats included, so that a repeat can be seen.
"""

import re
import threading
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from enum import Enum, auto
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from sekisho.core.clock import Clock
from sekisho.core.messages import Reply, Request
from sekisho.sandbox.serving import HangUp

SAMPLE_TOKEN = "sample-gateway-token"


class Mishap(Enum):
    """Besides these, a status or a whole `Reply` can be scripted. Neither keeps the result."""

    KEEP_THEN_HANG_UP = auto()
    HANG_UP = auto()


Script = Mishap | Reply | int


class Arrival(NamedTuple):
    task_id: str
    body: dict[str, Any]
    key: str
    at: float


class _RecordingGateway(ABC):
    """What the two have in common. A task is handed out once for each time that it is offered."""

    def __init__(self, clock: Clock | None = None, token: str = SAMPLE_TOKEN) -> None:
        self.token = token
        self.waiting: deque[Any] = deque()
        self.results: list[Arrival] = []
        self.request_times: list[float] = []
        self.submits = 0
        self.outage: Script | None = None  # what happens to every submit while it is set
        self._scripts: dict[str, deque[Script]] = defaultdict(deque)
        self._clock = clock or Clock()
        self._lock = threading.Lock()

    def __call__(self, request: Request) -> Reply:
        at = self._clock.time()
        with self._lock:
            self.request_times.append(at)
            return self._answer(request)

    def offer(self, *tasks: object) -> None:
        self.waiting.extend(tasks)

    def script(self, task_id: str, *mishaps: Script) -> None:
        """What happens to that task's next submits, one each."""
        self._scripts[task_id].extend(mishaps)

    def results_for(self, task_id: str) -> list[dict[str, Any]]:
        return [arrival.body for arrival in self.results if arrival.task_id == task_id]

    def most_in_a_second(self) -> int:
        times = sorted(self.request_times)
        first = most = 0
        for last, at in enumerate(times):
            while at - times[first] >= 1:
                first += 1
            most = max(most, last - first + 1)
        return most

    @abstractmethod
    def _answer(self, request: Request) -> Reply: ...

    def _hand_out(self, limit: int) -> list[Any]:
        return [self.waiting.popleft() for _ in range(min(limit, len(self.waiting)))]

    def _receive(self, task_id: str, body: dict[str, Any], key: str) -> Reply | None:
        """Keep a result. Returns the reply instead, if a mishap is due."""
        scripted = self._scripts[task_id]
        mishap = self.outage or (scripted.popleft() if scripted else None)
        if mishap in (None, Mishap.KEEP_THEN_HANG_UP):
            self.results.append(Arrival(task_id, body, key, self._clock.time()))
        if isinstance(mishap, Mishap):
            raise HangUp
        return Reply(mishap) if isinstance(mishap, int) else mishap


class SampleGateway(_RecordingGateway):
    """`docs/partner-protocol.md`, with its batch and receipt routes, under any base path."""

    def _answer(self, request: Request) -> Reply:
        if request.header("Authorization") != f"Bearer {self.token}":
            return Reply(401)
        url, key = urlsplit(request.url), request.header("Idempotency-Key")
        one = re.search(r"/tasks/([^/]+)/result$", url.path)
        if request.method == "GET" and url.path.endswith("/tasks"):
            return Reply.of_json(
                200, {"tasks": self._hand_out(int(parse_qs(url.query)["limit"][0]))}
            )
        if request.method == "GET" and one:
            kept = self.results_for(unquote(one[1]))
            return Reply.of_json(200, {"accepted": True}) if kept else Reply(404)
        self.submits += 1
        if request.method == "PUT" and one:
            task_id, body = unquote(one[1]), request.json()
            if not key or str(body.get("taskId")) != task_id or not _is_complete(body):
                return Reply(400)
            return self._receive(task_id, body, key) or Reply.of_json(200, {"accepted": True})
        if request.method == "POST" and url.path.endswith("/results") and key:
            acks = [
                {
                    "taskId": body["taskId"],
                    "accepted": _is_complete(body)
                    and not self._receive(str(body["taskId"]), body, key),
                }
                for body in request.json()["results"]
            ]
            return Reply.of_json(200, {"results": acks})
        return Reply(404)


class EnvelopeGateway(_RecordingGateway):
    """An RPC style: always 200, with a code in the envelope. `examples/partners/` has its file."""

    def _answer(self, request: Request) -> Reply:
        if request.header("X-Api-Key") != self.token:
            return _envelope(4010)
        url = urlsplit(request.url)
        match request.method, url.path.rpartition("/")[2]:
            case "POST", "lease":
                jobs = self._hand_out(request.json()["max"])
                return _envelope(0, {"jobs": jobs}) if jobs else _envelope(2004)
            case "POST", "report":
                self.submits += 1
                key = request.header("Idempotency-Key")
                items = [self._item(report, key) for report in request.json()["reports"]]
                return _envelope(0, {"items": items})
            case "GET", "receipt":
                return _envelope(0 if self.results_for(parse_qs(url.query)["job"][0]) else 4004)
        return Reply(404)

    def _item(self, report: dict[str, Any], key: str) -> dict[str, Any]:
        job = report["job_no"]
        if (report["answer"] is None) == (report["error"] is None):
            return {"job_no": job, "state": "INVALID"}
        mishap = self._receive(str(job), report, key)
        state = "STORED" if not mishap else "TRY_LATER" if mishap.status == 503 else "INVALID"
        return {"job_no": job, "state": state}


def _envelope(code: int, data: object = None) -> Reply:
    return Reply.of_json(200, {"code": code, "data": data})


def _is_complete(result: dict[str, Any]) -> bool:
    needed = {
        "succeeded": {"answerContent", "references", "marketView", "cached", "modelUsed"},
        "failed": {"errorCode"},
    }
    return result.get("status") in needed and needed[result["status"]] <= result.keys()
