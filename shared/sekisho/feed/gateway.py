"""The requests that we make of a partner's gateway. Wait for its `rate` before sending one."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from sekisho.core.errors import Invalid
from sekisho.core.ids import digest
from sekisho.core.messages import JSON_TYPE, Reply, Request
from sekisho.core.outbound import Outbound
from sekisho.feed.partner import Partner
from sekisho.feed.partner_json import read_page, verbatim
from sekisho.feed.protocol import Receipt, pick
from sekisho.feed.rate_limits import gateway_rate
from sekisho.feed.task import TaskRef
from sekisho.feed.verdicts import document_of

MAX_PAGE_BYTES = 8 * 2**20


class Gateway:
    def __init__(self, http: Outbound, partner: Partner) -> None:
        self.protocol = partner.protocol
        self.rate = gateway_rate(partner.name, partner.gateway_qps)
        self._http = http
        self._partner = partner

    def send(self, request: Request) -> Reply:
        """Raises `HttpError`."""
        return self._http.send(request, timeout_s=self.protocol.timeout_s, max_bytes=MAX_PAGE_BYTES)

    def pull(self, limit: int) -> Request:
        pull = self.protocol.pull
        path = pull.path.replace("{limit}", str(limit))
        return self._request(pull.method, path, pick(pull.body, {"limit": limit}))

    def offers_in(self, reply: Reply) -> list[object]:
        """The tasks on a page, as they came. Raises `Invalid` or `TooLarge`."""
        pull = self.protocol.pull
        if reply.status in pull.empty_statuses:
            return []
        if pull.empty_when and pick(pull.empty_when, document_of(reply)) is True:
            return []
        if not reply.ok:
            raise Invalid(f"the gateway answered {reply.status}")
        page = read_page(reply.body)
        if isinstance(page, dict) and page.get(pull.tasks, []) is None:  # Go's empty list
            return []
        if not isinstance(offers := pick(pull.tasks, page), list):
            raise Invalid(f"the gateway's page has no list at {pull.tasks!r}")
        return offers

    def body_for(self, ref: TaskRef, offer: object, result: Mapping[str, Any]) -> object:
        """A result as this partner wants it. None if its expression makes nothing of this one."""
        if code := result.get("errorCode"):
            result = {**result, "errorCode": self.protocol.error_codes.get(code, code)}
        return pick(self.protocol.submit.body, {"task": offer, "result": result, "key": ref.code})

    def submit(self, refs: Sequence[TaskRef], bodies: Sequence[object]) -> Request:
        if batch := self.protocol.batch:
            key = f"batch_{digest(' '.join(ref.code for ref in refs))[:32]}"
            body = pick(batch.body, {"results": list(bodies)})
            return self._request(batch.method, batch.path, body, key)
        submit = self.protocol.submit
        return self._request(submit.method, _filled(submit.path, refs[0]), bodies[0], refs[0].code)

    def look_up(self, receipt: Receipt, ref: TaskRef) -> Request:
        return self._request("get", _filled(receipt.path, ref), None)

    def _request(self, method: str, path: str, body: object, key: str = "") -> Request:
        headers = [
            self.protocol.authorization(self._partner.gateway_token),
            ("Accept", "application/json"),
            ("User-Agent", "Sekisho"),
            *([("Idempotency-Key", key)] if key else []),
        ]
        url = self._partner.gateway_url + path
        if body is None:
            return Request(method.upper(), url, headers)
        return Request(method.upper(), url, [JSON_TYPE, *headers], verbatim(body))


def _filled(path: str, ref: TaskRef) -> str:
    return path.replace("{task_id}", quote(ref.task_id, safe="")).replace("{key}", ref.code)
