"""A publisher and an AI company sign up, and crawls are served, refused and billed."""

import shlex
from typing import Any
from urllib.parse import urlsplit

from sekisho.core.errors import Unavailable
from sekisho.core.messages import Request
from sekisho.sandbox.demo.stage import Stage
from sekisho.sandbox.samples.site import sample_site

DOMAIN = "news.example"

_BROWSER, _GPTBOT, _CHATGPT = "Firefox/140.0", "GPTBot/1.2", "ChatGPT-User/1.0"
_TIMEOUT_S = 40
_SITE = {
    "domain": DOMAIN,
    "owner_email": f"owner@{DOMAIN}",
    "plan": "standard",
    "pricing_overrides": {"openai_gpt": "1.5"},
}
_APPLICATION = {
    "company_name": "Sample AI",
    "contact_email": "crawl@ai.example",
    "crawler_models": ["openai_gpt"],
    "expected_monthly_crawls": 10_000,
    "billing_plan": "standard",
}


def play(stage: Stage) -> None:
    origin, page = _origin_and_page(stage)
    source = origin if stage.choices.origin else "a sample site"
    stage.heading(f"Crawl: AI crawlers pay for pages of {DOMAIN} ({source})")
    client = _Client(stage, page)
    site = client.api("POST", "/sites", client.operator, _SITE | {"origin": origin})
    issued = client.api("POST", "/api-keys", {}, _APPLICATION)
    key = {"X-HackII-API-Key": issued["api_key"]}

    _crawl(client, issued["api_key_id"], key)
    stage.table(["who", "status", "bytes", "charge", "price"], client.visits)
    _report(stage, client, key, owner={"Authorization": f"Bearer {site['owner_token']}"})
    stage.invite(f"The publisher's token, for the dashboard: {site['owner_token']}")
    stage.invite(
        f"Crawl it yourself: curl -i -H 'X-HackII-API-Key: {issued['api_key']}' "
        + shlex.quote(f"{stage.sandbox.edge_url}/{DOMAIN}{page}")
    )


class _Client:
    """Calls the API, and visits one page through the gateway. `visits` has a row for each visit."""

    def __init__(self, stage: Stage, page: str) -> None:
        self._api_url = f"{stage.sandbox.api_url}/v1"
        self._page_url = stage.sandbox.edge_url + page
        self._http = stage.sandbox.stack.runtime("proxy").http
        self.operator = {"Authorization": f"Bearer {stage.sandbox.stack.operator_token}"}
        self.visits: list[list[object]] = []

    def api(self, method: str, path: str, headers: dict[str, str], body: object = None) -> Any:
        request = Request(method, self._api_url + path, headers)
        if body is not None:
            request = Request.of_json(method, request.url, body, headers)
        reply = self._http.send(request, timeout_s=_TIMEOUT_S)
        if not reply.ok:
            raise Unavailable(f"{method} {path} answered {reply.status}: {reply.body.decode()}")
        return reply.json()

    def visit(self, who: str, agent: str, headers: dict[str, str], expect: tuple[int, str]) -> None:
        """`expect` is the status and the charge that the gateway must give."""
        request = Request("GET", self._page_url, {"Host": DOMAIN, "User-Agent": agent, **headers})
        reply = self._http.send(request, timeout_s=_TIMEOUT_S)
        charge = reply.header("X-HackII-Charge-Status")
        if (reply.status, charge) != expect:
            raise Unavailable(f"{who}: expected {expect}, but got {(reply.status, charge)}")
        price = reply.header("crawler-charged") or reply.header("crawler-price")
        self.visits.append([who, reply.status, f"{len(reply.body):,}", charge or "-", price or "-"])


def _crawl(client: _Client, key_id: str, key: dict[str, str]) -> None:
    client.visit("a person", _BROWSER, {}, (200, ""))
    client.visit("GPTBot, no key", _GPTBOT, {}, (200, ""))
    client.visit("GPTBot, key not yet approved", _GPTBOT, key, (401, "none"))
    client.api("POST", f"/api-keys/{key_id}/approve", client.operator, {"free_tier_limit": 1})
    client.visit("GPTBot, its one free crawl", _GPTBOT, key, (200, "free"))
    client.visit("GPTBot", _GPTBOT, key, (200, "billable"))
    for who in ("ChatGPT-User", "  the same request id again"):
        client.visit(who, _CHATGPT, key | {"X-Request-Id": "1"}, (200, "billable"))
    low_offer = key | {"crawler-max-price": "JPY 1"}
    client.visit("GPTBot, offering 1 yen", _GPTBOT, low_offer, (402, "none"))


def _report(stage: Stage, client: _Client, key: dict[str, str], owner: dict[str, str]) -> None:
    def usage_when_posted() -> Any:
        usage = client.api("GET", "/billing/usage", key)
        return usage if usage["total_crawls"] >= 3 else None

    usage = stage.wait_for("the crawls to reach the ledger", usage_when_posted)
    if (usage["total_crawls"], usage["billable_crawls"]) != (3, 2):
        raise Unavailable(f"the usage report is wrong: {usage}")
    revenue = client.api("GET", "/revenue/report", owner)
    stage.say(
        f"Sample AI's usage: {usage['total_crawls']} crawls, {usage['free_tier_used']} free, "
        f"{usage['estimated_charge_jpy']} yen."
    )
    stage.say(
        f"The publisher's month, in whole yen: gross {revenue['gross_revenue_jpy']}, "
        f"fee {revenue['platform_fee_jpy']}, payout {revenue['net_payout_jpy']}."
    )


def _origin_and_page(stage: Stage) -> tuple[str, str]:
    if not stage.choices.origin:
        return stage.serve(sample_site), "/articles/hakone"
    url = urlsplit(stage.choices.origin.strip())
    return f"{url.scheme}://{url.netloc}", (url.path or "/") + (url.query and f"?{url.query}")
