"""The partner, the AI platform, the publisher and the crawlers. Each keeps its own records."""

import json
from collections import Counter
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from sekisho.core.messages import Reply


class Partner:
    """Offers a task until it has a result, and takes a second result as readily as the first."""

    def __init__(self):
        self.tasks = []
        self.results = []

    def __call__(self, request):
        if request.method == "GET":
            answered = {result["taskId"] for result in self.results}
            limit = int(parse_qs(urlsplit(request.url).query)["limit"][0])
            waiting = [task for task in self.tasks if task["taskId"] not in answered]
            return Reply.of_json(200, {"tasks": waiting[:limit]})
        self.results.append(json.loads(request.body))
        return Reply.of_json(200, {"accepted": True})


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
