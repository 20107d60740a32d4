"""A successful call of every API route, dashboard page and form, on a showcase."""

import re

from sekisho.api.app import create_app
from sekisho.core.messages import Reply
from sekisho.ledger.entries import Source
from sekisho.ledger.exports import Exports
from sekisho.ledger.selection import Selection
from tests.support.api import key_form, site_form
from tests.support.dashboard import ROUTES, Visitor
from tests.support.showcase import PRICES_YEN


def every_route(runtime):
    """Taken from the two apps, and written like `GET /v1/sites/{site_id}`."""
    described = create_app(runtime).openapi()["paths"]
    return {
        *(f"{method.upper()} {path}" for path, methods in described.items() for method in methods),
        *(f"{method} {path}" for method, path in ROUTES),
        "GET /v1/openapi.json",
        "GET /static/{name}",
    }


class Tour:
    """`before` is called with each route just before its request. `txt` is a name server's."""

    def __init__(self, showcase, txt, before):
        self._showcase, self._api, self._txt, self._before = showcase, showcase.api, txt, before
        self._routes = every_route(showcase.runtime)
        self._operator = Visitor(showcase.world, self._api.operator)
        self._laps = 0
        showcase.world.web.hosts["bot.example"] = lambda request: Reply.of_json(200, {"keys": []})
        site, key_id = showcase.site, showcase.key["api_key_id"]
        selection = Selection(when="2026-05", source=Source.CRAWL, payee=site["site_id"])
        self._ids = {
            "site_id": site["site_id"],
            "api_key_id": key_id,
            "key_id": key_id,
            "account": "partner:sample",
            "number": showcase.invoice,
            "crawl_id": self._api.get("/crawls", site["owner_token"])["items"][0]["crawl_id"],
            "export_id": Exports(showcase.runtime).start("", selection).id,
            "name": "style.css",
        }

    def lap(self):
        """Changes are made to new accounts, so every lap reads the same things."""
        self._laps += 1
        self._read_everything()
        self._site_by_api()
        self._key_by_api()
        self._site_by_forms()
        self._key_by_forms()
        self._books_by_forms()

    def _read_everything(self):
        for route in sorted(each for each in self._routes if each.startswith("GET ")):
            if route.startswith("GET /v1/"):
                self._call(route, token=self._reader_of(route))
            else:
                self._visit(route, by=Visitor(self._showcase.world) if route == "GET /" else None)

    def _reader_of(self, route):
        if "/revenue/" in route or "/crawls" in route:
            return self._showcase.site["owner_token"]
        if route.endswith(("/usage", "/discovery")):
            return self._showcase.key["api_key"]
        return self._api.operator

    def _site_by_api(self):
        form = site_form(f"by-api-{self._laps}.example")
        site = self._call("POST /v1/sites", form, token="").json()
        self._publish_proof(site)

        def on_site(method, rest="", body=None, **ids):
            route = f"{method} /v1/sites/{{site_id}}{rest}"
            return self._call(route, body, site_id=site["site_id"], **ids)

        for verb in ("verify", "token", "suspend", "activate"):
            on_site("POST", f"/{verb}")
        on_site("PATCH", body={"policy": "paywall"})
        on_site("PUT", "/webhook", {"url": "hooks.example"})
        on_site("POST", "/webhook/rotate")
        sent = on_site("POST", "/webhook/test").json()["delivery_id"]
        on_site("POST", "/webhook/deliveries/{delivery_id}/replay", delivery_id=sent)
        on_site("POST", "/webhook/replay")
        on_site("DELETE", "/webhook")
        on_site("POST", "/close")

    def _key_by_api(self):
        key_id = self._call("POST /v1/api-keys", key_form(), token="").json()["api_key_id"]
        for method, rest, body in (
            ("POST", "/approve", None),
            ("PATCH", "", {"monthly_cap_jpy": 100}),
            ("PUT", "/directory", {"url": "bot.example"}),
            ("DELETE", "/directory", None),
            ("POST", "/rotate", None),
            ("POST", "/revoke", None),
        ):
            self._call(f"{method} /v1/api-keys/{{api_key_id}}{rest}", body, api_key_id=key_id)
        self._call("POST /v1/credits", {"account": key_id, "amount_jpy": 1, "reason": "Outage"})
        self._call("POST /v1/statements/{number}/paid")
        self._call("DELETE /v1/statements/{number}/paid")

    def _site_by_forms(self):
        owner = Visitor(self._showcase.world)
        shown = self._visit(
            "POST /sign-up/site/send", site_form(f"by-form-{self._laps}.example"), by=owner
        )
        token = re.search(r"ot_\w+", shown.text)[0]
        site = self._api.get("/sites/me", token)
        self._publish_proof(site)
        self._visit("POST /sign-out", by=owner)
        self._visit("POST /sign-in", {"token": token}, by=owner)

        def on_site(rest, fields=(), by=owner):
            return self._visit(
                f"POST /sites/{{site_id}}/{rest}", fields, by, site_id=site["site_id"]
            )

        on_site("setup/verify")
        on_site("setup/save", {"origin": "origin.example"})
        prices = {f"pricing_overrides.{model}": yen for model, yen in PRICES_YEN.items()}
        on_site("prices/save", {"policy": "paywall", **prices})
        on_site("webhook/save", {"url": "hooks.example"})
        on_site("webhook/rotate")
        log = on_site("webhook/test")
        on_site("webhook/replay", {"delivery_id": re.search(r"msg_\w+", log.text)[0]})
        on_site("webhook/replay-failed")
        on_site("webhook/remove")
        on_site("account/save", {"owner_email": "new@news.example"})
        on_site("account/token")
        on_site("account/suspend", by=self._operator)
        on_site("account/activate", by=self._operator)
        on_site("account/close")

    def _key_by_forms(self):
        shown = self._visit("POST /sign-up/key/send", key_form(), Visitor(self._showcase.world))
        key_id = re.search(r"key_[0-9a-f]+", shown.text)[0]
        for rest, fields in {
            "approve": {"free_tier_limit": 10},
            "account/save": {"monthly_cap_jpy": 100},
            "directory/save": {"url": "bot.example"},
            "directory/remove": {},
            "account/rotate": {},
            "account/revoke": {},
        }.items():
            self._visit(f"POST /keys/{{key_id}}/{rest}", fields, key_id=key_id)
        credit = {"account": key_id, "amount_jpy": 1, "reason": "Outage"}
        self._visit("POST /operator/credits/issue", credit)

    def _books_by_forms(self):
        self._visit("POST /partners/{account}/token")
        self._visit("POST /statements/{number}/paid", {"paid_on": "2026-06-30"})
        self._visit("POST /statements/{number}/unpaid")
        numbers = {"invoices": self._showcase.invoice, "payouts": self._showcase.payout}
        for kind, number in numbers.items():
            self._visit(f"POST /operator/{kind}/paid", {"number": number})
            self._visit("POST /statements/{number}/unpaid", number=number)

    def _publish_proof(self, site):
        self._txt[site["verification"]["txt_name"]] = [site["verification"]["value"]]

    def _call(self, route, body=None, token=None, **ids):
        """As the operator, unless `token` is another's or is empty."""
        method, path = route.format(**self._ids | ids).split()
        token = self._api.operator if token is None else token
        self._before(route)
        return self._api.send(method, path.removeprefix("/v1"), token, body).raise_for_status()

    def _visit(self, route, fields=(), by=None, **ids):
        method, path = route.format(**self._ids | ids).split()
        visitor = by or self._operator
        self._before(route)
        reply = visitor.post(path, fields) if method == "POST" else visitor.get(path)
        return reply.raise_for_status()
