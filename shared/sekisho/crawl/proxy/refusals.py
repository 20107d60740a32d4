"""The proxy's own answers, as RFC 9457 problem documents."""

from http import HTTPStatus

from sekisho.core import jsontext
from sekisho.core.messages import Reply


class Refusal(Exception):
    """Ends a request. `error` is one of Cloudflare's `crawler-error` codes."""

    def __init__(
        self, status: int, detail: str, *, error: str = "", retry_after_s: int = 0
    ) -> None:
        super().__init__(detail)
        self.status = status
        self.members: dict[str, object] = {"detail": detail}
        self.headers = {"content-type": "application/problem+json"}
        if error:
            self.headers["crawler-error"] = error
        if retry_after_s:
            self.headers["retry-after"] = str(retry_after_s)

    @property
    def reply(self) -> Reply:
        title = HTTPStatus(self.status).phrase
        problem = {"type": "about:blank", "title": title, "status": self.status, **self.members}
        return Reply(self.status, self.headers, jsontext.dumps(problem))


def cannot_check() -> Refusal:
    return Refusal(503, "Credentials cannot be checked just now.", retry_after_s=5)
