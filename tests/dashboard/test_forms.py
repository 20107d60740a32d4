import re
from decimal import Decimal
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from sekisho.core.messages import Reply
from sekisho.crawl.sites import Hosting, HostingStatus, Sites
from tests.support.accounts import bill
from tests.support.dashboard import Visitor, words


class Fields(HTMLParser):
    """What a browser would send from a page, were nothing touched."""

    def __init__(self, reply):
        super().__init__()
        self.values, self._select = {}, None
        self.feed(reply.text)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag == "select":
            self._select = has["name"]
        elif tag == "option" and ("selected" in has or self._select not in self.values):
            self.values[self._select] = has["value"]
        elif tag == "input" and (has.get("type") != "radio" or "checked" in has):
            self.values[has["name"]] = has["value"]


def test_saving_the_prices_page_untouched_changes_nothing(api, site, publisher):
    terms = {
        "policy": "paywall",
        "pricing_overrides": {"openai_gpt": Decimal("0.000001"), "self": 0, "in.house": 3},
        "crawler_rules": {"openai_gpt": "block", "gptbot": "charge", "other_bot": "allow"},
        "path_prices": [
            {"pattern": '/ニュース/"<b>', "price_jpy": 5, "crawler_model": None},
            {"pattern": "/*.pdf$", "price_jpy": 0, "crawler_model": "only_here"},
        ],
    }
    before = api.patch("/sites/me", site["owner_token"], terms)
    page = f"/sites/{site['site_id']}/prices"
    assert "Saved" in words(publisher.post(f"{page}/save", Fields(publisher.get(page)).values))
    assert api.get("/sites/me", site["owner_token"]) == before


def test_prices_are_read_as_people_type_them_and_an_emptied_row_goes(api, site, publisher):
    api.patch(
        "/sites/me", site["owner_token"], {"path_prices": [{"pattern": "/a", "price_jpy": 1}]}
    )
    page = f"/sites/{site['site_id']}/prices"
    typed = {
        "pricing_overrides.openai_gpt": " １．５円",
        "other.model": "New Model",
        "other.price": "¥1,200",
        "path_prices.0.pattern": "",
        "path_prices.0.price_jpy": "",
        "path_prices.2.pattern": " /news/ ",
        "path_prices.2.price_jpy": "3",
    }
    publisher.post(f"{page}/save", Fields(publisher.get(page)).values | typed)
    stored = api.get("/sites/me", site["owner_token"])
    assert stored["pricing_overrides"] == {"openai_gpt": Decimal("1.5"), "new_model": 1200}
    assert stored["path_prices"] == [{"pattern": "/news/", "price_jpy": 3, "crawler_model": None}]


def test_a_refused_form_keeps_what_was_typed_and_marks_the_field(api, site, publisher):
    typed = {
        "policy": "paywall",
        "pricing_overrides.perplexity": "2",
        "crawler_rules.ccbot": "block",
        "path_prices.1.pattern": "/news/",
        "path_prices.1.price_jpy": "three",
    }
    reply = publisher.post(f"/sites/{site['site_id']}/prices/save", typed)
    assert reply.status_code == 422
    shown = Fields(reply).values
    assert [shown[name.replace(".1.", ".0.")] for name in typed] == list(typed.values())
    assert re.findall(r'aria-describedby="(.*)-fault"', reply.text) == ["path_prices.0.price_jpy"]
    assert api.get("/sites/me", site["owner_token"])["policy"] == "open"


def test_the_checklist_proves_a_domain_and_shows_the_dns_record_only_when_it_is_safe(
    world, api, txt
):
    site = api.site(proven=False)
    visitor, page = Visitor(world, site["owner_token"]), f"/sites/{site['site_id']}/setup"
    assert visitor.get("/").url.path == page
    assert "no TXT record at _sekisho.news.example" in words(visitor.post(f"{page}/verify"))

    txt["_sekisho.news.example"] = [site["verification"]["value"]]
    proved = words(visitor.post(f"{page}/verify"))
    assert "The domain is verified" in proved and "Do not move DNS yet" in proved
    ready = words(visitor.post(f"{page}/save", origin="origin.news.example"))
    assert f"CNAME / ALIAS {site['gateway_cname']}" in ready


@pytest.mark.parametrize(
    ("validation", "status", "expected"),
    [
        ("cloudfront", "waiting_for_certificate", "To do Record name"),
        ("cloudfront", "ready", "Done Record name"),
        ("cloudfront", "failed", "Waiting Do not move DNS yet"),
        ("self-hosted", "waiting_for_certificate", "Waiting Do not move DNS yet"),
        ("self-hosted", "ready", "Ready to move Record name"),
    ],
)
def test_the_dns_step_claims_no_more_than_the_certificate_shows(
    world, site, publisher, validation, status, expected
):
    page = f"/sites/{site['site_id']}/setup"
    publisher.post(f"{page}/save", origin="origin.news.example", certificate_validation=validation)
    hosting = Hosting(HostingStatus(status), "A certificate has been requested.")
    Sites(world.runtime("api")).change(site["site_id"], lambda old: replace(old, hosting=hosting))
    assert f"Point your DNS here {expected}" in words(publisher.get(page))


def test_a_webhook_is_tested_replayed_and_removed_and_its_secret_shown_once(world, site, publisher):
    page = f"/sites/{site['site_id']}/webhook"
    assert "whsec_" in publisher.post(f"{page}/save", url="https://hooks.example").text
    assert "whsec_" not in publisher.post(f"{page}/save", url="https://hooks.example/in").text
    failed = publisher.post(f"{page}/test")
    assert "was not delivered" in words(failed) and "not connect to hooks.example" in words(failed)

    world.web.hosts["hooks.example"] = lambda request: Reply(204)
    publisher.post(f"{page}/replay", delivery_id=re.search(r"msg_\w+", failed.text)[0])
    world.deliver("webhooks")
    assert "Delivered HTTP 204" in words(publisher.get(page))
    assert "Send a test event" not in words(publisher.post(f"{page}/remove"))


def test_events_missed_after_a_410_are_all_replayed_at_once(world, site, publisher):
    page = f"/sites/{site['site_id']}/webhook"
    publisher.post(f"{page}/save", url="https://hooks.example")
    world.web.hosts["hooks.example"] = lambda request: Reply(410)
    bill(world.runtime("api"), site, range(3))
    world.deliver("webhooks")
    assert "sending has stopped" in words(publisher.get(page))

    world.web.hosts["hooks.example"] = lambda request: Reply(204)
    publisher.post(f"{page}/save", url="https://hooks.example")
    publisher.post(f"{page}/replay-failed")
    world.deliver("webhooks")
    assert words(publisher.get(page)).count("Delivered HTTP 204") == 3


def test_a_company_registers_proves_and_removes_its_key_directory(world, api, txt):
    key = api.key()
    company, page = Visitor(world, key["api_key"]), f"/keys/{key['api_key_id']}/directory"
    signing_key = {"kty": "OKP", "crv": "Ed25519", "x": "A" * 43}
    world.web.hosts["bot.example"] = lambda request: Reply.of_json(200, {"keys": [signing_key]})
    unproved = words(company.post(f"{page}/save", url="bot.example"))
    assert "Unverified" in unproved

    txt["_sekisho.bot.example"] = re.findall(r"sekisho-verification=\w+", unproved)[:1]
    proved = words(company.post(f"{page}/save", url="bot.example"))
    (thumbprint,) = api.get("/api-keys/me", key["api_key"])["directory"]["key_ids"]
    assert thumbprint in proved
    company.post(f"{page}/remove")
    assert api.get("/api-keys/me", key["api_key"])["directory"] is None


@pytest.mark.parametrize(("typed", "cap"), [("5,000", 5000), ("0", 0), (" ", None)])
def test_an_empty_cap_is_no_cap_and_zero_is_a_cap(world, api, typed, cap):
    key = api.key(monthly_cap_jpy=10)
    company, page = Visitor(world, key["api_key"]), f"/keys/{key['api_key_id']}/account"
    saved = company.post(f"{page}/save", monthly_cap_jpy=typed)
    company.post(f"{page}/save", Fields(saved).values)
    assert api.get("/api-keys/me", key["api_key"])["monthly_cap_jpy"] == cap


def test_saving_an_account_page_untouched_changes_nothing(api, site, operator):
    key = api.key(crawler_models=["openai_gpt", "in_house"], monthly_cap_jpy=Decimal("10.5"))
    for page, resource in (
        (f"/sites/{site['site_id']}/account", f"/sites/{site['site_id']}"),
        (f"/keys/{key['api_key_id']}/account", f"/api-keys/{key['api_key_id']}"),
    ):
        before = api.get(resource, api.operator)
        assert "Saved" in words(operator.post(f"{page}/save", Fields(operator.get(page)).values))
        assert api.get(resource, api.operator) == before


def test_the_operator_registers_finds_and_suspends_a_site_and_stays_signed_in(api, operator):
    api.site("a.example")
    made = operator.post("/sign-up/site/send", domain="b.example", owner_email="b@b.example")
    site = api.get("/sites/me", re.search(r"ot_\w+", made.text)[0])
    found = words(operator.get("/operator/sites?domain=B.example"))
    assert "b.example" in found and "a.example" not in found
    operator.post(f"/sites/{site['site_id']}/account/suspend")
    assert "b.example" in words(operator.get("/operator/sites?status=suspended"))


@pytest.mark.parametrize("typed", ["B", " b.ex", "https://b.example/"])
def test_the_operator_jumps_to_a_site_by_the_start_of_its_domain(api, operator, typed):
    api.site("a.example"), api.site("b.example")
    found = words(operator.get("/operator/sites", params={"domain": typed}))
    assert "b.example" in found and "a.example" not in found


def test_an_approval_that_is_refused_can_be_corrected_and_sent_again(api, operator):
    key = api.key(approved=False)
    approve = re.search(r'action="([^"]*/approve)"', operator.get("/operator/approvals").text)[1]

    refused = operator.post(approve, free_tier_limit="many", key_rps="5")
    assert refused.status_code == 422 and f'action="{approve}"' in refused.text
    operator.post(approve, Fields(refused).values, free_tier_limit="10")

    approved = api.get("/api-keys/me", key["api_key"])
    assert approved.items() >= {"status": "active", "free_tier_limit": 10, "key_rps": 5}.items()


def test_the_operator_declines_a_request(api, operator):
    key = api.key(approved=False)
    assert "has been revoked" in words(operator.post(f"/keys/{key['api_key_id']}/account/revoke"))
    assert "No requests are waiting" in words(operator.get("/operator/approvals"))


def test_a_credit_form_that_is_sent_twice_gives_one_credit(api, operator):
    key = api.key()
    form = Fields(operator.get(f"/operator/credits?account={key['api_key_id']}")).values
    for _ in range(2):
        reply = operator.post("/operator/credits/issue", form, amount_jpy="500", reason="Outage")
    assert "Outage 1 −¥500" in words(reply)
    assert api.get("/billing/usage", key["api_key"])["credits_jpy"] == -500


def test_sign_ups_are_limited_as_they_are_in_the_api(world, api):
    for number in range(30):
        api.site(f"site-{number}.example", proven=False)
    reply = Visitor(world).post("/sign-up/site/send", domain="a.example", owner_email="a@a.example")
    assert reply.status_code == 429


def test_an_oversized_form_is_refused(world):
    assert Visitor(world).post("/sign-in", token="x" * 300_000).status_code == 413
