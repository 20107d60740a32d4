"""A shared cache that follows a CloudFront cache policy.

It assumes the worst of what AWS leaves unsaid: all tenants share it, and only the policy's key
keeps their pages apart.
"""

import re
import threading
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from sekisho.core.clock import Clock
from sekisho.core.messages import Reply, Request

_CACHEABLE = (200, 203, 300, 301, 302, 307, 308, 404, 410)
_MOST_BYTES = 256 * 2**20


class Cache:
    def __init__(self, policy: Mapping[str, Any], clock: Clock) -> None:
        keyed = policy["ParametersInCacheKeyAndForwardedToOrigin"]
        self._headers = [name.lower() for name in keyed["HeadersConfig"]["Headers"]]
        if keyed["CookiesConfig"]["CookieBehavior"] == "all":
            self._headers.append("cookie")
        self._by_query = keyed["QueryStringsConfig"]["QueryStringBehavior"] == "all"
        self._policy = policy
        self._clock = clock
        self._stored: dict[object, tuple[float, Reply]] = {}
        self._lock = threading.Lock()

    def through(self, request: Request, target: str, fetch: Callable[[], Reply]) -> Reply:
        if request.method != "GET" or request.header("range"):
            return fetch()
        page = target if self._by_query else target.partition("?")[0]
        key = (page, *(pair for pair in sorted(request.headers) if pair[0] in self._headers))
        expires, reply = self._stored.get(key, (0, Reply(0)))
        if self._clock.time() < expires:
            etag = reply.header("etag")
            unchanged = etag and request.header("if-none-match") == etag
            status, body = (304, b"") if unchanged else (reply.status, reply.body)
            return Reply(status, [*reply.headers, ("x-cache", "Hit from cloudfront")], body)
        reply = fetch()
        if reply.status in _CACHEABLE and (ttl_s := self._ttl_s(reply)) > 0:
            with self._lock:
                self._stored[key] = (self._clock.time() + ttl_s, reply)
                if sum(len(each.body) for _, each in self._stored.values()) > _MOST_BYTES:
                    self._stored.clear()
        return reply

    def _ttl_s(self, reply: Reply) -> float:
        said = ",".join(v for name, v in reply.headers if name.lower() == "cache-control").lower()
        age = re.search(r"s-maxage=(\d+)", said) or re.search(r"max-age=(\d+)", said)
        ttl_s: float = self._policy["DefaultTTL"]
        if re.search(r"no-store|no-cache|private", said):
            ttl_s = 0
        elif age:
            ttl_s = int(age[1])
        elif expires := reply.header("expires"):
            try:
                ttl_s = parsedate_to_datetime(expires).timestamp() - self._clock.time()
            except ValueError:
                ttl_s = 0
        return float(min(max(ttl_s, self._policy["MinTTL"]), self._policy["MaxTTL"]))
