import json
from decimal import Decimal

import pytest

from sekisho.core.ids import new_id
from sekisho.core.items import Key
from sekisho.core.messages import Reply
from sekisho.crawl.allowances import Allowances
from sekisho.crawl.webhooks.endpoints import Endpoints
from sekisho.ledger.audit import audit
from tests.support.crawl import ARTICLE, GATEWAY, charge


def by_status(request):
    """`/404` answers 404, and so on."""
    name = request.target[1:]
    return Reply(int(name) if name.isdigit() else 200, {}, b"" if name == "empty" else ARTICLE)


def test_a_crawl_is_served_queued_and_posted_with_the_publishers_share(gateway, world):
    page = Reply(200, {}, b"x" * 45_231)
    site = gateway.site(app=lambda _: page, model_prices_micro_yen={"openai_gpt": 1_500_000})
    Endpoints(world.runtime("api")).point_at(site, "https://hooks.example/")
    key, secret = gateway.key(free_tier_limit=0)

    reply = gateway.get("/a?token=1", secret, {"X-Request-Id": "r1"}, agent="ChatGPT-User/1.0")

    (message,) = world.sqs.messages[gateway.operator.settings.text("BILLING_QUEUE")].values()
    assert json.loads(message.body, parse_float=Decimal) == {
        "event_type": "crawl_billed",
        "crawl_id": reply.header("x-hackii-crawl-id"),
        "timestamp": "2026-05-15T03:00:00Z",
        "api_key_id": key.id,
        "site_id": site.id,
        "url_path": "/a",
        "crawler_model": "openai_gpt",
        "crawler_type": "inference",
        "status_code": 200,
        "response_bytes": 45_231,
        "estimated_tokens": 11_307,
        "charge_type": "billable",
        "unit_price_jpy": Decimal("1.95"),
        "publisher_share_jpy": Decimal("1.365"),
        "request_id": "r1",
    }
    (entry,) = gateway.billed()
    assert entry.terms.legs == {"payer": -1_950_000, "payee": 1_365_000, "platform": 585_000}
    assert (charge(reply), reply.header("crawler-charged")) == ("billable", "JPY 1.95")
    assert world.sqs.messages[world.runtime("meter").settings.text("NOTICES_QUEUE")]


def test_the_operators_settings_set_price_multiplier_and_share(gateway, world):
    world.settings |= {
        "CRAWL_PRICE_JPY": "2",
        "CRAWL_MULTIPLIERS": "1, 1.5, 3",
        "PUBLISHER_SHARE_PERCENT": "80",
    }
    gateway.site()
    gateway.get(key=gateway.key(free_tier_limit=0)[1], agent="OAI-SearchBot/1.0")

    (entry,) = gateway.billed()
    assert (entry.terms.price_micro_yen, entry.terms.share_micro_yen) == (3_000_000, 2_400_000)


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("Perplexity-User/1.0", ("perplexity", "inference")),
        ("claudebot", ("anthropic_claude", "learning")),
        ("ChatGPT-User/1.0", ("anthropic_claude", "learning")),
        ("curl/8", ("anthropic_claude", "learning")),
    ],
)
def test_model_and_type_come_from_the_user_agent_within_the_keys_models(gateway, agent, expected):
    gateway.site()
    gateway.get(key=gateway.key(crawler_models=("anthropic_claude", "perplexity"))[1], agent=agent)

    assert [(entry.terms.item, entry.terms.variant) for entry in gateway.billed()] == [expected]


def test_only_a_2xx_with_a_body_is_chargeable_or_uses_the_free_tier(gateway):
    gateway.site(app=by_status)
    _, secret = gateway.key(free_tier_limit=2)

    paths = ["/301", "/304", "/404", "/500", "/empty", "/robots.txt", "/.well-known/x"]
    unpaid = [gateway.get(path, secret) for path in paths]
    unpaid.append(gateway.get("/200", secret, method="HEAD"))
    paid = [gateway.get(path, secret) for path in ("/200", "/206", "/201")]

    assert {charge(reply) for reply in unpaid} == {"none"}
    assert [charge(reply) for reply in paid] == ["free", "free", "billable"]
    assert {e.id for e in gateway.billed()} == {r.header("x-hackii-crawl-id") for r in paid}


def test_a_sitemap_in_a_folder_is_free_only_if_it_is_xml(gateway):
    gateway.site(
        app=lambda r: Reply(
            200, {"Content-Type": "text/xml" if "blog" in r.url else "text/html"}, b"<"
        )
    )
    _, secret = gateway.key(free_tier_limit=0)

    assert charge(gateway.get("/blog/sitemap.xml", secret)) == "none"
    assert charge(gateway.get("/article.php/sitemap.xml", secret)) == "billable"


def test_a_roundabout_path_to_a_free_file_can_fetch_only_that_file(gateway, world):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=0)

    assert charge(gateway.get("/articles/1/..%2F..%2Frobots.txt", secret)) == "none"
    assert world.web.requests[-1].target == "/robots.txt"
    assert charge(gateway.get("/.well-known/%2e%2e/articles/1", secret)) == "billable"


def test_the_free_tier_is_shared_by_instances_and_starts_again_each_tokyo_month(gateway, world):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=3)
    gateway.start(2)

    world.clock.set("2026-05-31T23:59:59+09:00")
    assert [charge(gateway.get(key=secret)) for _ in range(5)] == ["free"] * 3 + ["billable"] * 2
    world.clock.sleep(1)
    assert charge(gateway.get(key=secret)) == "free"


def test_raising_the_free_tier_gives_more_free_crawls(gateway, world):
    gateway.site()
    key, secret = gateway.key(free_tier_limit=1)
    assert [charge(gateway.get(key=secret)) for _ in range(2)] == ["free", "billable"]

    gateway.change(key, free_tier_limit=2)
    world.clock.sleep(5)

    assert [charge(gateway.get(key=secret)) for _ in range(2)] == ["free", "billable"]


@pytest.mark.parametrize("free_tier_limit", [0, 5])
def test_a_request_id_is_charged_once_a_day_and_buys_no_other_url(gateway, world, free_tier_limit):
    sizes = iter(range(1, 99))
    gateway.site(app=lambda _: Reply(200, {}, b"x" * next(sizes)))
    key, secret = gateway.key(free_tier_limit=free_tier_limit)
    _, other_secret = gateway.key()
    gateway.start(2)

    def crawl(target, secret=secret, **more):
        reply = gateway.get(target, secret, {"X-Request-Id": "same"}, **more)
        return reply.header("x-hackii-crawl-id"), charge(reply)

    first = crawl("/a")
    world.clock.sleep(86_399)
    assert crawl("/a") == crawl("/news.example/a", host=GATEWAY) == first
    others = [crawl("/b"), crawl("/a?page=2"), crawl("/a", other_secret)]
    world.clock.sleep(1)
    others.append(crawl("/a"))

    assert {entry.id for entry in gateway.billed()} == {each[0] for each in [first, *others]}
    assert len(gateway.billed()) == 5
    assert Allowances(gateway.operator).of_key(key.id, "2026-05").free_used == min(
        free_tier_limit, 4
    )
    assert not world.telemetry.total("LedgerConflicts")


def test_a_retry_after_a_failure_is_charged_under_another_id_than_the_failure(gateway):
    statuses = iter([503, 200, 200])
    gateway.site(app=lambda _: Reply(next(statuses), {}, ARTICLE))
    _, secret = gateway.key(free_tier_limit=1)

    failed, *served = (gateway.get("/a", secret, {"X-Request-Id": "r"}) for _ in range(3))

    (entry,) = gateway.billed()
    assert [charge(reply) for reply in (failed, *served)] == ["none", "free", "free"]
    assert entry.id == served[1].header("x-hackii-crawl-id") != failed.header("x-hackii-crawl-id")


def test_a_call_that_cloudfront_repeats_is_charged_once(gateway, world):
    Endpoints(world.runtime("api")).point_at(gateway.site(), "https://hooks.example/")
    gateway.get(key=gateway.key(free_tier_limit=0)[1])
    gateway.billed()
    world.clock.sleep(2)
    world.invoke("proxy", gateway.events[0])

    assert len(gateway.logged()) == 2
    assert len(gateway.billed()) == 1
    notices = world.sqs.messages[world.runtime("meter").settings.text("NOTICES_QUEUE")]
    assert len({notice.body for notice in notices.values()}) == 1
    assert not world.telemetry.total("LedgerConflicts")


def test_a_cap_is_never_passed_and_then_spares_the_origin(gateway, world):
    gateway.site(app=by_status)
    _, secret = gateway.key(free_tier_limit=1, monthly_cap_micro_yen=2_500_000)

    paths = ["/200", "/404", "/200", "/500", "/200", "/200"]
    assert [gateway.get(p, secret).status for p in paths] == [200, 404, 200, 500, 200, 402]
    fetched = len(world.web.requests)
    refused = gateway.get("/200", secret)

    assert (refused.status, charge(refused), len(world.web.requests)) == (402, "none", fetched)
    assert gateway.get("/robots.txt", secret).status == 200
    assert sum(entry.terms.price_micro_yen for entry in gateway.billed()) == 2_400_000


def test_a_cap_below_one_price_allows_nothing(gateway):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=0, monthly_cap_micro_yen=1)

    assert gateway.get("/a", secret, {"X-Request-Id": "r"}).status == 402


@pytest.mark.parametrize("ids", [("", "", ""), ("a", "b", "a", "c")])
def test_a_cap_set_in_mid_month_counts_crawls_that_the_ledger_lacks(gateway, world, ids):
    gateway.site()
    key, secret = gateway.key(free_tier_limit=0)
    for request_id in ids:
        gateway.get("/a", secret, {"X-Request-Id": request_id})

    gateway.change(key, monthly_cap_micro_yen=5_000_000)
    world.clock.sleep(5)

    assert [gateway.get(key=secret).status for _ in range(2)] == [200, 402]


def test_20_crawls_in_flight_share_a_small_item_and_no_transaction(gateway, world, store):
    def origin(_):
        if len(world.web.requests) < 20:
            return crawl()
        item = gateway.operator.table("COUNTERS_TABLE").get(Key("allowances#2026-05", key.id))
        return Reply.of_json(200, item)

    def crawl():
        gateway.start()
        return gateway.get("/a", secret, {"X-Request-Id": new_id("r")}, method="POST")

    gateway.site(app=origin)
    key, secret = gateway.key(free_tier_limit=0, monthly_cap_micro_yen=10**9)

    item = crawl().body

    assert item.count(b"crw_") == 20
    assert len(item) < 1800  # as JSON, which is longer than DynamoDB's own form
    assert "transact_write_items" not in store.calls


def test_a_repeat_of_a_paid_request_is_served_past_the_cap(gateway):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=0, monthly_cap_micro_yen=1_200_000)

    statuses = [gateway.get("/a", secret, {"X-Request-Id": name}).status for name in "aba"]

    assert (statuses, len(gateway.billed())) == ([200, 402, 200], 1)


def test_an_unreadable_message_goes_to_the_dead_letters_without_holding_up_others(gateway, world):
    gateway.site()
    gateway.get(key=gateway.key()[1])
    queue = gateway.operator.settings.text("BILLING_QUEUE")
    (good,) = (message.body for message in world.sqs.messages[queue].values())
    bad = ["{", "[" * 100_000, '{"x":' + "[" * 100_000, good.replace('"crw_', '"crw ')]
    bad += [
        good.replace('"free"', '"billable"').replace('price_jpy":0', f'price_jpy":{price}')
        for price in ("-1", "1e999999", '"NaN"', "0.0000001")
    ]
    for body in bad:
        world.sqs.add(queue, body)

    assert len(gateway.billed()) == 1
    for _ in range(11):
        world.clock.sleep(400)
        world.deliver("meter")

    assert sorted(message.body for message in world.dead_letters) == sorted(bad)
    assert not audit(gateway.operator).differences


def test_raising_a_cap_that_was_reached_lets_crawls_through_again(gateway, world):
    gateway.site()
    key, secret = gateway.key(free_tier_limit=0, monthly_cap_micro_yen=1_200_000)
    assert [gateway.get(key=secret).status for _ in range(3)] == [200, 402, 402]

    gateway.change(key, monthly_cap_micro_yen=2_400_000)
    world.clock.sleep(5)

    assert [gateway.get(key=secret).status for _ in range(2)] == [200, 402]
