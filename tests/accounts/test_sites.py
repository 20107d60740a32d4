from decimal import Decimal

import pytest

from sekisho.core.messages import Reply
from sekisho.crawl.sites import PathPrice, Rule, Sites
from sekisho.ledger.parties import Parties
from tests.support.api import Api, key_form, site_form


def served(world, domain="news.example"):
    return Sites(world.runtime("api")).by_domain(domain)


def publish_txt(txt, site):
    wanted = site["verification"]
    txt.setdefault(wanted["txt_name"], []).append(f'"{wanted["value"]}"')


def publish_file(world, site, host=None):
    body = f"\ufeffother\r\n{site['verification']['value']}\r\n".encode()
    world.web.hosts[host or site["domain"]] = lambda request: Reply(200, body=body)


def verify(api, site, expect=200):
    return api.post("/sites/me/verify", site["owner_token"], expect=expect)


def test_a_site_that_the_operator_registers_is_served_at_once(api, world):
    site = api.site(
        " HTTPS://News.Example./page ", pricing_overrides={"OpenAI_GPT": Decimal("1.1")}
    )

    assert site["site_id"].startswith("site_")
    assert (site["status"], site["origin"]) == ("active", "https://news.example")
    assert site["pricing_overrides"] == {"openai_gpt": Decimal("1.1")}
    assert served(world).model_prices_micro_yen == {"openai_gpt": 1_100_000}
    assert Parties(world.runtime("api")).name_of(site["site_id"]) == "news.example"


def test_the_reply_says_that_moving_dns_needs_a_separate_origin(api):
    plain, separate = api.site(), api.site("b.example", origin="origin.b.example")

    assert "separate origin" in plain["dns_instruction"]
    assert "separate origin" not in separate["dns_instruction"]
    assert separate["gateway_cname"] in separate["dns_instruction"]
    assert separate["hosting"]["status"] == "unavailable"
    assert "sandbox" in separate["hosting"]["detail"]


def test_tokens_and_keys_are_stored_only_as_hashes(api, world):
    secrets = [api.site()["owner_token"], api.key()["api_key"]]
    table = world.runtime("api", as_operator=True).table("CRAWL_TABLE")

    stored = repr([*table.scan(), *world.telemetry.lines])
    assert "news.example" in stored
    assert not [secret for secret in secrets if secret[-48:] in stored]


@pytest.mark.parametrize("proof", ["txt", "file"])
def test_a_claim_is_served_only_once_it_is_proved(api, world, txt, proof):
    site = api.site(proven=False)
    assert site["status"] == "pending_verification"
    assert "no TXT record at _sekisho.news.example" in verify(api, site, 409)["detail"]
    assert served(world) is None

    publish_txt(txt, site) if proof == "txt" else publish_file(world, site)

    assert verify(api, site)["status"] == "active"
    assert served(world).id == site["site_id"]


def test_a_file_on_the_claimants_own_origin_proves_nothing(api, world):
    site = api.site(proven=False, origin="https://mine.example")
    publish_file(world, site, "mine.example")
    world.web.hosts["news.example"] = lambda request: Reply(302, {"Location": "//mine.example"})

    assert "answered 302" in verify(api, site, 409)["detail"]


def test_an_unproven_claim_neither_blocks_the_owner_nor_gains_from_their_proof(api, world, txt):
    squatter, owner = api.site(proven=False), api.site(proven=False)
    publish_txt(txt, owner)

    verify(api, owner)
    verify(api, squatter, 409)

    assert served(world).id == owner["site_id"]


def test_dns_takes_a_domain_over_but_a_file_does_not(api, world, txt):
    old, new = api.site(), api.site(proven=False)
    api.post("/sites", api.operator, site_form(), expect=409)
    publish_file(world, new)
    assert "TXT record can take it over" in verify(api, new, 409)["detail"]

    publish_txt(txt, new)
    verify(api, new)

    assert served(world).id == new["site_id"]
    assert api.get("/sites/me", old["owner_token"])["status"] == "replaced"
    verify(api, old, 409)


def test_a_new_claim_does_not_get_round_a_suspension(api, world, txt):
    site, again = api.site(), api.site(proven=False)
    api.post(f"/sites/{site['site_id']}/suspend", api.operator)
    publish_txt(txt, again)

    api.post("/sites/me/close", site["owner_token"], expect=409)
    assert "suspended" in verify(api, again, 409)["detail"]
    assert served(world) is None
    api.post(f"/sites/{site['site_id']}/activate", api.operator)
    assert served(world).id == site["site_id"]


def test_the_job_finds_a_proof_by_itself_and_stops_looking_after_a_week(api, world, txt):
    world.settings["ALLOW_LOOPBACK"] = "false"
    prompt, idle = api.site(proven=False), api.site("idle.example", proven=False)
    world.clock.sleep(61)
    assert world.invoke("domains") == {"pending_verification": 2}

    publish_txt(txt, prompt)
    world.clock.sleep(7 * 86_400)
    world.invoke("domains")
    assert served(world).id == prompt["site_id"]

    world.clock.sleep(86_400)
    assert world.invoke("domains") == {}
    publish_txt(txt, idle)
    assert verify(api, idle)["status"] == "active"


def test_the_sandboxs_job_looks_nothing_up(api, world, txt):
    publish_txt(txt, api.site(proven=False))
    world.clock.sleep(61)

    assert world.invoke("domains") == {"pending_verification": 1}


def test_prices_and_rules_reach_the_proxy_and_other_fields_stay(api, world):
    token = api.site(pricing_overrides={"perplexity": 2})["owner_token"]
    change = {
        "policy": " Paywall",
        "path_prices": [{"pattern": "*.pdf$", "price_jpy": "１，２００円"}],
        "crawler_rules": {"GPTBot": "Block", "opnai_gpt": "allow"},
    }

    shown = api.patch("/sites/me", token, change)

    site = served(world)
    assert (site.policy, site.path_prices) == ("paywall", (PathPrice("/*.pdf$", 1_200_000_000),))
    assert site.rule_for("GPTBot", "openai_gpt") is Rule.BLOCK
    assert site.model_prices_micro_yen == {"perplexity": 2_000_000}
    assert shown["unknown_crawlers"] == ["opnai_gpt"]
    assert api.patch("/sites/me", token, {"pricing_overrides": {}})["pricing_overrides"] == {}


def test_bad_changes_are_refused_by_name_and_change_nothing(api):
    token = api.site()["owner_token"]
    before = api.get("/sites/me", token)
    twice = [{"pattern": "/a", "price_jpy": price} for price in (1, 2)]
    for change, cause in [
        ({"polcy": "paywall"}, "polcy: there is no such field"),
        ({"pricing_overrides": {"a": -1}}, "negative"),
        ({"pricing_overrides": {"a": True}}, "amount of yen"),
        ({"pricing_overrides": {"a": Decimal("0.0000001")}}, "six decimal places"),
        ({"pricing_overrides": {"a": Decimal("1e999999")}}, "at most"),
        ({"pricing_overrides": {"A": 1, "a": 2}}, "named twice"),
        ({"path_prices": twice}, "two prices"),
        ({"path_prices": [{"pattern": "news", "price_jpy": 1}]}, "not a path pattern"),
        ({"path_prices": [{"pattern": "/?id=1", "price_jpy": 1}]}, "path alone"),
        ({"crawler_rules": {f"c{n}": "allow" for n in range(101)}}, "at most 100"),
        ({"origin": "https://origin.example/blog"}, "no path"),
    ]:
        assert cause in api.patch("/sites/me", token, change, expect=422)["detail"]

    assert "site_rps" in api.patch("/sites/me", token, {"site_rps": 999}, expect=403)["detail"]
    assert api.get("/sites/me", token) == before


def test_a_reset_token_replaces_the_lost_one(api):
    site = api.site()

    new = api.post(f"/sites/{site['site_id']}/token", api.operator)["owner_token"]

    api.get("/sites/me", site["owner_token"], expect=401)
    assert api.get("/sites/me", new)["site_id"] == site["site_id"]


def test_the_operator_pages_through_sites_by_status(api):
    for letter in "cadbe":
        api.site(f"{letter}.example", proven=letter != "d")

    first = api.get("/sites?limit=3", api.operator)
    second = api.get(f"/sites?limit=3&cursor={first['next_cursor']}", api.operator)

    assert [site["domain"][0] for site in first["items"] + second["items"]] == list("abce")
    assert second["next_cursor"] is None
    assert len(api.get("/sites?status=pending_verification", api.operator)["items"]) == 1


@pytest.mark.parametrize(("path", "form"), [("/sites", site_form()), ("/api-keys", key_form())])
def test_sign_ups_are_limited_by_address(api, world, path, form):
    for _ in range(30):
        api.post(path, None, form)

    refused = api.send("POST", path, None, form)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "60")
    Api.in_world(world, "198.51.100.9").post(path, None, form)
    api.post(path, api.operator, form)
    world.clock.sleep(60)
    api.post(path, None, form)
