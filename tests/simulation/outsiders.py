"""The partner, the AI platform, the publisher and the crawlers. Each keeps its own records."""

import json
from collections import Counter
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from sekisho.core.messages import Reply

_ACCEPTED = Reply.of_json(200, {"accepted": True})

PROTOCOLS = {
    "plain": {},
    "receipts": {"receipt": {"path": "/tasks/{task_id}/result", "missing_statuses": [404]}},
    "idempotent": {"submit": {"idempotent": True}},
    "batch": {"batch": {"path": "/results", "size": 4}},
}


class Partner:
    """Offers a task until it has a result. Unless it is idempotent, it takes a second one too."""

    def __init__(self, protocol="plain"):
        self.tasks = []
        self.results = []
        self._protocol = protocol
        self._keys = set()

    def __call__(self, request):
        url = urlsplit(request.url)
        answered = {result["taskId"] for result in self.results}
        if url.query:
            waiting = [task for task in self.tasks if task["taskId"] not in answered]
            return Reply.of_json(200, {"tasks": waiting[: int(parse_qs(url.query)["limit"][0])]})
        if request.method == "GET":
            return _ACCEPTED if url.path.split("/")[-2] in answered else Reply(404)
        if self._protocol == "batch":
            self.results += (batch := json.loads(request.body)["results"])
            acks = [{"taskId": each["taskId"], "accepted": True} for each in batch]
            return Reply.of_json(200, {"results": acks})
        key = request.header("Idempotency-Key")
        if self._protocol != "idempotent" or key not in self._keys:
            self.results.append(json.loads(request.body))
        self._keys.add(key)
        return _ACCEPTED


class Platform:
    """No two answers are alike, and a prompt that begins with "blank" gets a blank one."""

    def __init__(self, is_stored):
        self.asked = Counter()
        self.asked_again = []
        self._is_stored = is_stored

    def __call__(self, request):
        prompt = json.loads(request.body)["messages"][-1]["content"]
        self.asked[prompt] += 1
        if self._is_stored(prompt):
            self.asked_again.append(prompt)
        text = " " if prompt.startswith("blank") else f"Answer {self.asked[prompt]} to {prompt}"
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 9, "completion_tokens": 5}
        return Reply.of_json(200, {"model": "sample", "choices": [choice], "usage": usage})


class Publisher:
    def __init__(self, is_in_ledger):
        self.webhooks = []
        self.too_early = []
        self._is_in_ledger = is_in_ledger

    def origin(self, request):
        status = 404 if "missing" in request.url else 200
        return Reply(status, {"Content-Type": "text/html"}, b"<h1>An article</h1>")

    def receiver(self, request):
        data = json.loads(request.body, parse_float=str)["data"]
        self.webhooks.append(data | {"id": request.header("webhook-id")})
        if not self._is_in_ledger(data["crawl_id"]):
            self.too_early.append(data["crawl_id"])
        return Reply(204)


@dataclass(frozen=True)
class Receipt:
    """What a crawler saw of one request. `troubled` says that a fault was injected into it."""

    key_id: str
    path: str
    request_id: str
    status: int
    charge: str
    crawl_id: str
    troubled: bool
