"""A sample of Meta's Graph API. Every value in it is made up."""

import hashlib
import hmac
import itertools
import re
from urllib.parse import parse_qsl, urlsplit

from sekisho.core import jsontext
from sekisho.core.clock import Clock
from sekisho.core.messages import Reply, Request
from sekisho.sandbox.samples.graph_rules import Body, GraphError, Query, page
from sekisho.sandbox.samples.instagram import Account, Media
from sekisho.sandbox.samples.meta_ads import AdAccount, ReportRun

_PATH = re.compile(r"/v([0-9]+)\.0/(\w+)(?:/(\w+))?")
_OLDEST_VERSION = 25
_APP_ID = "100000001"


class SampleMeta:
    """It serves its media's files too, under `/cdn`. Set `url` before adding media.

    `faults` maps a path without its version, such as `/123/stories`, to the error it meets.
    """

    def __init__(self, clock: Clock, url: str = "") -> None:
        self.url = url
        self.token = "EAAsampleMetaToken0123456789"
        self.app_secret = "sample-app-secret-0123456789"
        self.expires_at = 0
        self.nodes: dict[str, Account | Media | AdAccount | ReportRun] = {}
        self.faults: dict[str, GraphError] = {}
        self._clock = clock
        self._ids = itertools.count(17_900_000_000_000_001)

    def credentials(self) -> bytes:
        return jsontext.dumps({"access_token": self.token, "app_secret": self.app_secret})

    def add_instagram(self, account_id: str, username: str) -> Account:
        self.nodes[account_id] = account = Account(account_id, username)
        return account

    def add_media(self, account: Account, kind: str = "FEED", hours_ago: float = 1) -> Media:
        media_id, posted_at = str(next(self._ids)), self._clock.time() - hours_ago * 3600
        self.nodes[media_id] = media = account.add(media_id, kind, posted_at, f"{self.url}/cdn")
        return media

    def add_ad_account(self, account_id: str, name: str, size: int = 3) -> AdAccount:
        self.nodes[account_id] = account = AdAccount(account_id, name, size)
        return account

    def __call__(self, request: Request) -> Reply:
        url = urlsplit(request.url)
        if url.path.startswith("/cdn/"):
            return Reply(200, {"Content-Type": "image/jpeg"}, b"\xff\xd8" + url.path.encode())
        query = dict(parse_qsl(url.query) + parse_qsl(request.body.decode()))
        query.setdefault("access_token", request.header("Authorization").removeprefix("Bearer "))
        try:
            self._authenticate(query)
            return Reply.of_json(200, self._route(request.method, url.path, query))
        except GraphError as refusal:
            return Reply.of_json(refusal.status, {"error": refusal.error})

    def _authenticate(self, query: Query) -> None:
        token = query["access_token"]
        if token not in (self.token, f"{_APP_ID}|{self.app_secret}"):
            raise GraphError(190, f"Malformed access token {token}")
        if 0 < self.expires_at <= self._clock.time():
            raise GraphError(190, "Error validating access token: Session has expired", 463)
        proof = hmac.new(self.app_secret.encode(), token.encode(), hashlib.sha256).hexdigest()
        if query.get("appsecret_proof") != proof:
            raise GraphError(100, "Invalid appsecret_proof provided in the API argument")
        if "ids" in query:
            raise GraphError(100, "Multi-ID requests are not available to this app")

    def _route(self, method: str, path: str, query: Query) -> Body:
        if not (match := _PATH.fullmatch(path)):
            raise GraphError(2500, "Unknown path components")
        version, name, edge = match.groups("")
        if int(version) < _OLDEST_VERSION:
            raise GraphError(2635, "You are calling a deprecated version of the API")
        if fault := self.faults.get(f"/{name}/{edge}".rstrip("/")):
            raise fault
        if name == "app":
            return {"id": _APP_ID}
        if name == "debug_token":
            if query["access_token"] == self.token:
                raise GraphError(100, "You must provide an app access token")
            valid = query.get("input_token") == self.token
            return {"data": {"is_valid": valid, "expires_at": self.expires_at}}
        if name == "me":
            return page(self._mine(edge, query), query)
        match self.nodes.get(name), method:
            case AdAccount() as account, "POST":
                run = ReportRun(
                    str(next(self._ids)), account, account.rows(query, self._clock.time())
                )
                self.nodes[run.id] = run
                return {"report_run_id": int(run.id)}
            case Account() | AdAccount() as owner, "GET":
                return owner.get(edge, query, self._clock.time())
            case Media() | ReportRun() as owned, "GET":
                return owned.get(edge, query)
        raise GraphError(100, f"Unsupported request. Object with ID '{name}' does not exist", 33)

    def _mine(self, edge: str, query: Query) -> list[Body]:
        nodes = list(self.nodes.values())
        if edge == "adaccounts":
            return [node.get("", query, 0) for node in nodes if isinstance(node, AdAccount)]
        linked = [{"id": n.id, "username": n.username} for n in nodes if isinstance(n, Account)]
        return [{"id": f"9{each['id']}", "instagram_business_account": each} for each in linked]
