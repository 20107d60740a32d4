"""A publisher and an AI company sign up, and crawls are served, refused and billed."""

from typing import Any
from urllib.parse import urlsplit

from sekisho.core.errors import Invalid, Unavailable
from sekisho.core.messages import Reply, Request
from sekisho.sandbox.demo.stage import Stage
from sekisho.sandbox.samples.site import sample_site

DOMAIN = "news.example"

_BROWSER, _GPTBOT, _CHATGPT = "Firefox/140.0", "GPTBot/1.2", "ChatGPT-User/1.0"
_TIMEOUT_S = 40


class _Scene:
    def __init__(self, stage: Stage) -> None:
        self._sandbox = stage.sandbox
        self._http = stage.sandbox.stack.runtime("proxy").http
        self.operator = {"Authorization": f"Bearer {stage.sandbox.stack.operator_token}"}
        self.rows: list[list[object]] = []

    def api(self, method: str, path: str, headers: dict[str, str], body: object = None) -> Any:
        url = f"{self._sandbox.api_url}/v1{path}"
        request = Request(method, url, headers)
        if body is not None:
            request = Request.of_json(method, url, body, headers)
        reply = self._http.send(request, timeout_s=_TIMEOUT_S)
        if not reply.ok:
            raise Unavailable(f"{method} {path} answered {reply.status}: {reply.body.decode()}")
        return reply.json()

    def fetch(self, path: str, agent: str, headers: dict[str, str]) -> Reply:
        sent = {"Host": DOMAIN, "User-Agent": agent, **headers}
        return self._http.send(
            Request("GET", self._sandbox.edge_url + path, sent), timeout_s=_TIMEOUT_S
        )

    def show(self, who: str, reply: Reply, status: int, charge: str) -> None:
        found = (reply.status, reply.header("X-HackII-Charge-Status"))
        if found != (status, charge):
            raise Unavailable(f"{who}: expected {(status, charge)}, and the gateway gave {found}")
        price = reply.header("crawler-charged") or reply.header("crawler-price")
        self.rows.append([who, status, f"{len(reply.body):,}", charge or "-", price or "-"])


def play(stage: Stage) -> None:
    origin, page = _site(stage)
    source = origin if stage.choices.origin else "a sample site"
    stage.heading(f"Crawl: AI crawlers pay for pages of {DOMAIN} ({source})")
    scene = _Scene(stage)
    details = {"domain": DOMAIN, "origin": origin, "owner_email": f"owner@{DOMAIN}"}
    terms = {"plan": "standard", "pricing_overrides": {"openai_gpt": "1.5"}}
    site = scene.api("POST", "/sites", scene.operator, details | terms)
    application = {
        "company_name": "Sample AI",
        "contact_email": "crawl@ai.example",
        "crawler_models": ["openai_gpt"],
        "expected_monthly_crawls": 10_000,
        "billing_plan": "standard",
    }
    issued = scene.api("POST", "/api-keys", {}, application)
    key = {"X-HackII-API-Key": issued["api_key"]}
    owner = {"Authorization": f"Bearer {site['owner_token']}"}

    scene.show("a person", scene.fetch(page, _BROWSER, {}), 200, "")
    scene.show("GPTBot, no key", scene.fetch(page, _GPTBOT, {}), 200, "")
    scene.show("GPTBot, key not yet approved", scene.fetch(page, _GPTBOT, key), 401, "none")
    approval = f"/api-keys/{issued['api_key_id']}/approve"
    scene.api("POST", approval, scene.operator, {"free_tier_limit": 1})
    scene.show("GPTBot, its one free crawl", scene.fetch(page, _GPTBOT, key), 200, "free")
    scene.show("GPTBot", scene.fetch(page, _GPTBOT, key), 200, "billable")
    for who in ("ChatGPT-User", "  the same request id again"):
        scene.show(who, scene.fetch(page, _CHATGPT, key | {"X-Request-Id": "1"}), 200, "billable")
    stingy = key | {"crawler-max-price": "JPY 1"}
    scene.show("GPTBot, offering 1 yen", scene.fetch(page, _GPTBOT, stingy), 402, "none")
    stage.table(["who", "status", "bytes", "charge", "price"], scene.rows)

    def usage_when_posted() -> Any:
        usage = scene.api("GET", "/billing/usage", key)
        return usage if usage["total_crawls"] >= 3 else None

    usage = stage.wait_for("the crawls to reach the ledger", usage_when_posted)
    if (usage["total_crawls"], usage["billable_crawls"]) != (3, 2):
        raise Unavailable(f"the usage report is wrong: {usage}")
    report = scene.api("GET", "/revenue/report", owner)
    stage.say(
        f"Sample AI's usage: {usage['total_crawls']} crawls, {usage['free_tier_used']} free, "
        f"{usage['estimated_charge_jpy']} yen."
    )
    stage.say(
        f"The publisher's month, in whole yen: gross {report['gross_revenue_jpy']}, "
        f"fee {report['platform_fee_jpy']}, payout {report['net_payout_jpy']}."
    )
    stage.say(f"The publisher's token: {site['owner_token']}")
    stage.say(
        f"Crawl it yourself: curl -i -H 'X-HackII-API-Key: {issued['api_key']}' "
        f"{stage.sandbox.edge_url}/{DOMAIN}{page}"
    )


def _site(stage: Stage) -> tuple[str, str]:
    """The origin, and the page of it to crawl."""
    if not (typed := stage.choices.origin):
        return stage.serve(sample_site), "/articles/hakone"
    url = urlsplit(typed.strip())
    if url.scheme not in ("http", "https") or not url.netloc:
        raise Invalid("--origin takes the URL of a page, such as http://127.0.0.1:8080/")
    return f"{url.scheme}://{url.netloc}", (url.path or "/") + (url.query and f"?{url.query}")
