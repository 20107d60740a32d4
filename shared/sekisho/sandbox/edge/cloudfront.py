"""Both distributions behind one address: a loopback `Host` is the path entrance.

There is no TLS here, and a site's tenant is read from the site itself instead of provisioned.
"""

import ipaddress
import secrets
from contextlib import suppress
from typing import Any

from sekisho.core.errors import Unavailable
from sekisho.core.messages import HeaderList, Reply, Request
from sekisho.core.outbound import HttpError
from sekisho.core.runtime import Runtime
from sekisho.crawl.sites import Site, Sites
from sekisho.sandbox.deploy import read_template
from sekisho.sandbox.edge.cache import Cache
from sekisho.sandbox.edge.function import EdgeFunction, fields_of, pairs_of
from sekisho.sandbox.serving import App

MAX_URL_BYTES = 8192
_MAX_REPLY_BYTES = 2**30
_REMOVED = ("connection", "expect", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade")
_REMOVED_PREFIXES = ("proxy-", "x-edge-", "x-forwarded-proto", "x-real-ip", "cloudfront-")


class Edge:
    """`runtime` is the proxy function's, and `proxy` is the way in to its API."""

    def __init__(self, runtime: Runtime, proxy: App) -> None:
        resources = read_template()["Resources"]
        self._function = EdgeFunction(resources["EdgeFunction"]["Properties"]["FunctionCode"])
        policy = resources["EdgeCachePolicy"]["Properties"]["CachePolicyConfig"]
        self._cache = Cache(policy, runtime.clock)
        config = resources["SitesDistribution"]["Properties"]["DistributionConfig"]
        (self._origin,) = config["Origins"]
        self._custom_headers = {
            header["HeaderName"]: runtime.settings.text("EDGE_SECRET")
            for header in self._origin["OriginCustomHeaders"]
        }
        self._sites = Sites(runtime)
        self._tenants: dict[str, Site | None] = {}
        self._http, self._clock = runtime.http, runtime.clock
        self._proxy = proxy

    def __call__(self, request: Request) -> Reply:
        if len(request.target) > MAX_URL_BYTES:
            return _error(414, "The URL is too long.")
        host = request.header("host").lower().rsplit(":", 1)[0].removesuffix(".")
        context = {"eventType": "viewer-request", "requestId": secrets.token_urlsafe(40)}
        tenant = None
        if _is_ours(host):
            context["distributionDomainName"] = host
        elif site := self._tenant(host):
            context["endpoint"] = "sandbox.cloudfront.net"
            tenant = {"origin": site.origin, "policy": site.policy.value}
        else:
            return _error(404, "No site of that name is served here.")

        uri, mark, query = request.target.partition("?")
        viewed = {
            "method": request.method,
            "uri": uri,
            "querystring": {"unparsed": {"value": query}} if mark else {},
            "headers": fields_of(_from_viewer(request)),
        }
        event = {"context": context, "viewer": {"ip": request.peer}, "request": viewed}
        result, origin = self._function.run(
            event, query if mark else None, tenant, self._clock.time()
        )
        if "statusCode" in result:
            return Reply(result["statusCode"], pairs_of(result["headers"]), result["body"].encode())

        target = result["uri"] + (mark + query if result["querystring"] else "")
        onward = self._onward(request, pairs_of(result["headers"]), origin or {}, target)
        if not tenant:
            return self._proxy(onward)
        fetch = self._fetch if origin else self._proxy
        return self._cache.through(onward, target, lambda: fetch(onward))

    def _tenant(self, host: str) -> Site | None:
        with suppress(Unavailable):  # CloudFront's tenants do not depend on our table
            self._tenants[host] = self._sites.by_domain(host)
        return self._tenants.get(host)

    def _onward(
        self, request: Request, headers: HeaderList, origin: dict[str, Any], target: str
    ) -> Request:
        """What `updateRequestOrigin` leaves unsaid is inherited, custom headers included."""
        forwarded = [value for name, value in headers if name == "x-forwarded-for"]
        added = origin.get("customHeaders", self._custom_headers) | {
            "x-forwarded-for": ", ".join([*forwarded, request.peer])
        }
        kept = [pair for pair in headers if pair[0] not in {"host", "content-length", *added}]
        base = "https://proxy"
        if origin:
            config = origin["customOriginConfig"]
            port = "" if config["port"] in (80, 443) else f":{config['port']}"
            base = f"{config['protocol']}://{origin['domainName']}{port}"
        return Request(request.method, base + target, [*kept, *added.items()], request.body)

    def _fetch(self, request: Request) -> Reply:
        timeout_s = self._origin["CustomOriginConfig"]["OriginReadTimeout"]
        try:
            return self._http.send(request, timeout_s=timeout_s, max_bytes=_MAX_REPLY_BYTES)
        except HttpError as error:
            return _error(504 if error.timed_out else 502, str(error))


def _from_viewer(request: Request) -> HeaderList:
    named = (name.strip() for name in request.header("connection").lower().split(","))
    removed = {*_REMOVED, *named} - {"host"}
    lowered = ((name.lower(), value) for name, value in request.headers)
    return [
        *(p for p in lowered if p[0] not in removed and not p[0].startswith(_REMOVED_PREFIXES)),
        ("cloudfront-forwarded-proto", request.url.partition(":")[0]),
        ("cloudfront-viewer-tls", "TLSv1.3:TLS_AES_128_GCM_SHA256:fullHandshake"),
    ]


def _is_ours(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".cloudfront.net")


def _error(status: int, text: str) -> Reply:
    return Reply(status, {"content-type": "text/plain"}, f"{text}\n".encode())
