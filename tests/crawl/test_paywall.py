from datetime import date
from xml.etree import ElementTree

import pytest

from sekisho.core.messages import Reply
from sekisho.crawl.sites import PathPrice, Policy, Rule
from sekisho.crawl.unpaid import Unpaid
from tests.support.crawl import ARTICLE, BROWSER, GATEWAY, charge

LICENCE = "https://news.example/.well-known/rsl.xml"
PREMIUM = (PathPrice("/premium/*", 10_000_000), PathPrice("/free/", 0))


@pytest.fixture
def paywall(gateway):
    return gateway.site(policy=Policy.PAYWALL, path_prices=PREMIUM)


@pytest.mark.parametrize("key", [None, "hk_live_wrong"])
def test_a_known_crawler_without_valid_credentials_gets_a_quote(gateway, world, paywall, key):
    reply = gateway.get("/premium/a", key, agent="ChatGPT-User/1.0")

    assert (reply.status, reply.header("crawler-price")) == (402, "JPY 13")
    assert reply.header("crawler-error") == "MissingCrawlerPrice"
    assert reply.header("link") == f'<{LICENCE}>; rel="license"; type="application/rsl+xml"'
    assert reply.json()["sign_up"]["api"].endswith("/v1/api-keys")
    assert (world.web.requests, gateway.logged()) == ([], [])


def test_an_unknown_client_with_a_bad_key_gets_401_and_no_page(gateway, world, paywall):
    assert gateway.get(key="hk_live_wrong", agent="curl/8").status == 401
    assert not world.web.requests


@pytest.mark.parametrize("agent", [BROWSER, "Googlebot/2.1", "bingbot/2.0", "Applebot/0.1"])
def test_people_and_search_engines_are_untouched(gateway, paywall, agent):
    reply = gateway.get("/premium/a", agent=agent)

    assert (reply.status, reply.body, reply.header("link"), gateway.events) == (
        200,
        ARTICLE,
        "",
        [],
    )


def test_free_files_and_free_paths_need_no_credentials(gateway, paywall):
    for path in ("/sitemap.xml", "/security.txt", "/.well-known/security.txt", "/free/a"):
        assert gateway.get(path).body == ARTICLE
    for path in ("/free/../premium/a", "/.well-known/..;/a", "/robots.txt/../a", "/robots.txt;/a"):
        assert gateway.get(path).status == 402


@pytest.mark.parametrize("policy", Policy)
def test_a_crawler_can_be_allowed_or_blocked(gateway, policy):
    rules = {"openai_gpt": Rule.BLOCK, "oai-searchbot": Rule.ALLOW}
    gateway.site(policy=policy, crawler_rules=rules)
    _, secret = gateway.key(free_tier_limit=0)

    for key, agent in [(None, "GPTBot"), (secret, "GPTBot"), (secret, "curl/8")]:
        blocked = gateway.get(key=key, agent=agent)
        assert (blocked.status, blocked.header("crawler-error")) == (403, "CrawlerForbidden")
    assert gateway.get("/robots.txt").status == 200
    assert {gateway.get(key=key, agent="OAI-SearchBot").status for key in (None, secret)} == {200}
    assert not gateway.billed()


def test_a_key_cannot_borrow_another_companys_allowance(gateway):
    gateway.site(crawler_rules={"perplexity": Rule.ALLOW})

    assert charge(gateway.get(key=gateway.key()[1], agent="PerplexityBot")) == "free"


@pytest.mark.parametrize(
    ("offer", "status", "error"),
    [
        ({}, 200, ""),
        ({"crawler-max-price": "JPY 1.2"}, 200, ""),
        ({"crawler-max-price": " jpy 500 "}, 200, ""),
        ({"crawler-exact-price": "JPY 1.200"}, 200, ""),
        ({"crawler-max-price": "JPY 1.1999999"}, 402, "InvalidCrawlerMaxPrice"),
        ({"crawler-max-price": "USD 500"}, 402, "InvalidCrawlerMaxPrice"),
        ({"crawler-exact-price": "JPY 2"}, 402, "InvalidCrawlerExactPrice"),
        ({"crawler-exact-price": "USD 1.2"}, 402, "InvalidCrawlerExactPrice"),
        ({"crawler-max-price": "2"}, 400, "InvalidCrawlerPriceValue"),
        ({"crawler-max-price": "JPY -1"}, 400, "InvalidCrawlerPriceValue"),
        ({"crawler-max-price": "JPY 1e9"}, 400, "InvalidCrawlerPriceValue"),
        ({"crawler-max-price": "JPY " + "9" * 5000}, 400, "InvalidCrawlerPriceValue"),
        (
            {"crawler-max-price": "JPY 2", "crawler-exact-price": "JPY 2"},
            400,
            "ConflictingPriceHeaders",
        ),
    ],
)
def test_a_crawler_is_never_charged_more_than_it_offered(
    gateway, world, paywall, offer, status, error
):
    reply = gateway.get("/a", gateway.key(free_tier_limit=0)[1], offer)

    assert (reply.status, reply.header("crawler-error")) == (status, error)
    assert reply.header("crawler-price") == ("JPY 1.2" if status == 402 else "")
    assert reply.header("crawler-charged") == ("JPY 1.2" if status == 200 else "")
    assert len(world.web.requests) == len(gateway.billed()) == (status == 200)


def test_a_repeat_cannot_be_charged_an_earlier_price_above_its_offer(gateway, paywall):
    _, secret = gateway.key(free_tier_limit=0)
    gateway.get("/a", secret, {"X-Request-Id": "r"}, agent="ChatGPT-User")

    repeat = gateway.get("/a", secret, {"X-Request-Id": "r", "crawler-max-price": "JPY 1.2"})

    assert (repeat.status, repeat.header("crawler-price")) == (402, "JPY 1.56")


def test_crawls_that_did_not_pay_are_counted_with_what_they_would_have_earned(gateway, paywall):
    site = gateway.site("open.example", lambda r: Reply(404 if "gone" in r.url else 200, {}, b"."))
    for path in ("/a", "/premium/a", "/robots.txt"):
        gateway.get(path)
    gateway.get(key=gateway.key()[1])
    for path in ("/a", "/b", "/gone", "/robots.txt"):
        gateway.get(path, host="open.example", agent="ClaudeBot")

    def counted(site):
        days = Unpaid(gateway.operator).between(site.id, date(2026, 5, 15), date(2026, 5, 15))
        return [(day.token, day.served, day.refused, day.missed_micro_yen) for day in days]

    assert counted(paywall) == [("GPTBot", 0, 2, 7_840_000)]
    assert counted(site) == [("ClaudeBot", 2, 0, 1_680_000)]
    assert len(gateway.logged()) == 1


def test_the_licence_states_the_prices_that_are_charged(gateway):
    prices = (*PREMIUM, PathPrice('/a&"<b>', 2_000_000, "openai_gpt"))
    gateway.site(
        policy=Policy.PAYWALL, path_prices=prices, model_prices_micro_yen={"openai_gpt": 1_500_000}
    )

    def stated(agent):
        reply = gateway.get("/.well-known/rsl.xml", agent=agent)
        assert reply.header("content-type") == "application/rsl+xml"
        root = ElementTree.fromstring(reply.body)
        assert root.tag == "{https://rslstandard.org/rsl}rsl"
        return {
            (content.get("url"), terms.findtext("{*}permits")): terms.findtext(".//{*}amount")
            for content in root
            for terms in content
        }

    usual, openai = stated(BROWSER), stated("GPTBot")
    assert (usual["/", "ai-train"], usual["/premium/*", "ai-input"]) == ("1.2", "13")
    assert (usual["/free/", "ai-train"], usual["/", "search"]) == (None, None)
    assert (openai["/", "ai-input"], openai['/a&"<b>', "ai-index"]) == ("1.95", "2")
    assert gateway.get(agent="ChatGPT-User").header("crawler-price") == "JPY 1.95"


def test_an_open_site_has_a_licence_too_but_keeps_its_own_robots_txt(gateway):
    gateway.site(app=lambda _: Reply(200, {"Link": "</2>; rel=next"}, ARTICLE))

    assert gateway.get().header("link").startswith(f"</2>; rel=next, <{LICENCE}>")
    assert b'<amount currency="JPY">1.2<' in gateway.get("/.well-known/rsl.xml", agent=BROWSER).body
    assert {gateway.get("/robots.txt", agent=a).body for a in ("GPTBot", BROWSER)} == {ARTICLE}


def test_the_path_entrance_links_to_a_licence_that_it_serves(gateway, paywall):
    reply = gateway.get("/news.example/a", gateway.key()[1], host=GATEWAY)

    assert reply.header("link").startswith(f"<https://{GATEWAY}/news.example/.well-known/rsl.xml>")
    assert gateway.get("/news.example/.well-known/rsl.xml", host=GATEWAY).status == 200


@pytest.mark.parametrize(
    ("theirs", "rest"),
    [
        (Reply(200, {"ETag": '"1"'}, b"\xef\xbb\xbfUser-agent: *\r\n"), b"\nUser-agent: *\r\n"),
        (Reply(404, {}, b"<h1>Not found</h1>"), b""),
    ],
)
def test_robots_txt_gains_a_licence_line_for_everyone(gateway, world, theirs, rest):
    world.settings["UNKEYED_RPM"] = "1"
    gateway.site(app=lambda _: theirs, policy=Policy.PAYWALL)

    for agent in ("GPTBot", BROWSER, BROWSER):
        reply = gateway.get("/robots.txt", headers={"Accept-Encoding": "gzip"}, agent=agent)
        assert (reply.status, reply.body) == (200, f"License: {LICENCE}\n".encode() + rest)
    assert not reply.header("etag")
    assert world.web.requests[0].header("accept-encoding") == "identity"
