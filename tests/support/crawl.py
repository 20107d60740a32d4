"""The crawl gateway in a `World`: the template's edge function in front of the real proxy."""

import base64
import itertools

from msgspec.structs import replace

from sekisho.core import jsontext
from sekisho.core.ids import digest, new_id, new_token
from sekisho.core.messages import Reply, Request
from sekisho.crawl.events import BillingEvent
from sekisho.crawl.keys import ApiKey, ApiKeys, KeyStatus
from sekisho.crawl.sites import Site, Sites, SiteStatus
from sekisho.sandbox.edge.cloudfront import Edge
from tests.support.entries import all_posted

GPTBOT = "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2)"
BROWSER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0 Safari/537.36"
GATEWAY = "d111111abcdef8.cloudfront.net"
ARTICLE = b"<h1>An article</h1>"


def add_site(runtime, domain, origin, **fields):
    usual = {"owner_email": "owner@example.com", "plan": "standard", "token_hash": ""}
    site = Site(
        id=new_id("site"),
        created_at=runtime.clock.now(),
        domain=domain,
        origin=origin,
        **usual | {"status": SiteStatus.ACTIVE} | fields,
    )
    return Sites(runtime).add(site)


def add_key(runtime, **fields):
    """The record, and the secret that a crawler sends."""
    secret = new_token("hk_live")
    usual = {
        "company_name": "Example AI",
        "contact_email": "crawl@example.com",
        "crawler_models": ("openai_gpt",),
        "expected_monthly_crawls": 1000,
        "billing_plan": "standard",
        "status": KeyStatus.ACTIVE,
    }
    key = ApiKey(
        id=new_id("key"), created_at=runtime.clock.now(), key_hash=digest(secret), **usual | fields
    )
    return ApiKeys(runtime).add(key), secret


def proxy_event(request, now):
    """What an HTTP API makes of a request, in payload format 2.0."""
    headers = {}
    for name, value in request.headers:
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    cookies = headers.pop("cookie", "")
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": "/",
        "rawQueryString": "",
        **({"cookies": cookies.split("; ")} if cookies else {}),
        "headers": headers,
        "requestContext": {"http": {"method": request.method}, "timeEpoch": int(now * 1000)},
        "body": base64.b64encode(request.body).decode(),
        "isBase64Encoded": True,
    }


def reply_of(result):
    cookies = [("set-cookie", cookie) for cookie in result["cookies"]]
    body = base64.b64decode(result["body"])
    return Reply(result["statusCode"], [*result["headers"].items(), *cookies], body)


def charge(reply):
    return reply.header("x-hackii-charge-status")


class FakeLogs:
    """FilterLogEvents over what the functions wrote, in small pages with an empty one first."""

    def __init__(self, world):
        self.lines = []
        write_line = world.telemetry.write_line

        def stamped(record):
            message = jsontext.dumps(record).decode() + "\n"
            self.lines.append({"timestamp": int(world.clock.time() * 1000), "message": message})
            write_line(record)

        world.telemetry.write_line = stamped

    def filter_log_events(self, logGroupName, filterPattern, startTime, endTime, nextToken=None):
        if nextToken is None:
            return {"events": [], "nextToken": "0"}
        term, start = filterPattern.strip('"'), int(nextToken)
        within = (line for line in self.lines if startTime <= line["timestamp"] <= endTime)
        found = [line for line in within if term in line["message"]]
        more = {"nextToken": str(start + 50)} if len(found) > start + 50 else {}
        return {"events": found[start : start + 50], **more}


class Gateway:
    """`instances` are warm proxies, which take requests in turn."""

    def __init__(self, world):
        self.world = world
        self.logs = world.clients["logs"] = FakeLogs(world)
        self.operator = world.runtime("proxy", as_operator=True)
        self.edge = Edge(self.operator, self._invoke)
        self.instances = []
        self.events = []
        self._turns = itertools.count()

    def site(self, domain="news.example", app=None, **fields):
        host = f"origin.{domain}"
        page = Reply(200, {"Content-Type": "text/html"}, ARTICLE)
        self.world.web.hosts[host] = app or (lambda request: page)
        return add_site(self.operator, domain, f"https://{host}", **fields)

    def key(self, **fields):
        return add_key(self.operator, **fields)

    def change(self, record, **fields):
        store = Sites if isinstance(record, Site) else ApiKeys
        return store(self.operator).change(record.id, lambda old: replace(old, **fields))

    def start(self, count=1):
        self.instances = [self.world.cold_start("proxy") for _ in range(count)]

    def get(self, target="/a", key=None, headers=(), host="news.example", agent=GPTBOT, **more):
        given = {"Host": host, "User-Agent": agent, **({"X-HackII-API-Key": key} if key else {})}
        method, body = more.get("method", "GET"), more.get("body", b"")
        request = Request(method, f"https://{host}{target}", given | dict(headers), body)
        request.peer = more.get("address", "203.0.113.7")
        return self.edge(request)

    def billed(self):
        """The ledger's entries, once the meter has emptied the queue."""
        self.world.deliver("meter")
        posted = all_posted(self.operator)
        return sorted((each.entry for each in posted), key=lambda entry: (entry.at, entry.id))

    def logged(self):
        return [line for line in self.world.telemetry.lines if isinstance(line, BillingEvent)]

    def _invoke(self, request):
        if not self.instances:
            self.start()
        self.events.append(event := proxy_event(request, self.world.clock.time()))
        handle = self.instances[next(self._turns) % len(self.instances)]
        return reply_of(handle(event, self.world.clock.deadline(45)))
