"""The proxy as Lambda sees it, and what holds for every reply."""

from typing import Any

from sekisho.core.clock import Deadline
from sekisho.core.entry import Event
from sekisho.core.messages import Reply
from sekisho.core.runtime import Runtime
from sekisho.crawl.proxy.after_reply import AfterReply
from sekisho.crawl.proxy.refusals import Refusal
from sekisho.crawl.proxy.serving import Server
from sekisho.crawl.proxy.visit import Visit, read_visit, result_of

ORIGIN_TIME_S = 29  # API Gateway gives up at 30 s, and the reply must still reach it
_LONGEST_COLD_START_S = 10

_FOR_SHARED_CACHES = frozenset(("cache-control", "cdn-cache-control", "surrogate-control"))
# At the path entrance every site shares our domain, and these would act on all of it.
_FOR_THE_WHOLE_DOMAIN = frozenset(
    (
        "alt-svc",
        "clear-site-data",
        "content-security-policy",
        "nel",
        "report-to",
        "reporting-endpoints",
        "service-worker-allowed",
        "set-cookie",
        "set-cookie2",
        "strict-transport-security",
        "x-content-type-options",
    )
)
_NO_SCRIPTS = [
    ("content-security-policy", "sandbox; default-src 'none'"),
    ("x-content-type-options", "nosniff"),
]


class Proxy:
    def __init__(self, runtime: Runtime) -> None:
        self._after_reply = AfterReply(runtime)
        self._server = Server(runtime, self._after_reply)
        self._edge_secret = runtime.settings.text("EDGE_SECRET")
        self._runtime = runtime

    def handle(self, event: Event, _lambda_deadline: Deadline) -> dict[str, Any]:
        visit = None
        try:
            visit = read_visit(event, self._edge_secret)
            reply = self._server.serve(visit, self._deadline(event))
        except Refusal as refusal:
            reply = refusal.reply
        except Exception:  # the extension waits for `begin`, so nothing may skip it
            self._runtime.telemetry.exception("the proxy failed")
            self._runtime.telemetry.count("ProxyErrors")
            reply = Refusal(500, "The gateway failed.", error="InternalError").reply
        result = result_of(_finished(reply, visit))
        self._after_reply.begin()
        return result

    def _deadline(self, event: Event) -> Deadline:
        clock = self._runtime.clock
        spent_s = clock.time() - event["requestContext"]["timeEpoch"] / 1000
        return clock.deadline(ORIGIN_TIME_S - min(max(spent_s, 0), _LONGEST_COLD_START_S))


def _finished(reply: Reply, visit: Visit | None) -> Reply:
    by_path = bool(visit and visit.by_path)
    dropped = _FOR_SHARED_CACHES | _FOR_THE_WHOLE_DOMAIN if by_path else _FOR_SHARED_CACHES
    headers = [pair for pair in reply.headers if pair[0] not in dropped]
    headers.append(("cache-control", "private, no-store"))
    if by_path:
        headers += _NO_SCRIPTS
    if reply.status == 401 and not reply.header("www-authenticate"):
        headers.append(("www-authenticate", 'ApiKey header="X-HackII-API-Key"'))
    if reply.body and not reply.header("content-type"):  # or API Gateway would guess one
        headers.append(("content-type", "application/octet-stream"))
    return Reply(reply.status, headers, b"" if visit and visit.method == "HEAD" else reply.body)
