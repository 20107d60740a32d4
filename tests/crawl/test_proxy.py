import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sekisho.core.messages import Reply
from sekisho.crawl.keys import KeyStatus
from sekisho.crawl.proxy import origin
from sekisho.crawl.sites import Policy, SiteStatus
from sekisho.sandbox.serving import HangUp
from tests.support.crawl import ARTICLE, GATEWAY, charge


def test_a_crawler_without_a_key_is_passed_through_unbilled(gateway):
    gateway.site()

    reply = gateway.get()

    assert (reply.status, reply.body, charge(reply), gateway.logged()) == (200, ARTICLE, "", [])


@pytest.mark.parametrize("status", [None, KeyStatus.PENDING, KeyStatus.REVOKED])
def test_a_bad_key_gets_the_page_under_a_401_but_cannot_write(gateway, world, status):
    gateway.site()
    secret = gateway.key(status=status)[1] if status else "hk_live_wrong"

    got, head, posted = (gateway.get(key=secret, method=m) for m in ("GET", "HEAD", "POST"))

    assert [(r.status, charge(r)) for r in (got, head, posted)] == [(401, "none")] * 3
    assert (got.body, head.body) == (ARTICLE, b"")
    assert [request.method for request in world.web.requests] == ["GET", "HEAD"]
    assert not gateway.logged()


def test_approval_works_at_once_and_revocation_within_5_s_on_every_instance(gateway, world):
    gateway.site()
    key, secret = gateway.key(status=KeyStatus.PENDING)
    gateway.start(2)

    def statuses():
        return {gateway.get(key=secret).status for _ in gateway.instances}

    assert statuses() == {401}
    gateway.change(key, status=KeyStatus.ACTIVE)
    assert statuses() == {200}
    gateway.change(key, status=KeyStatus.REVOKED)
    world.clock.sleep(5)
    assert statuses() == {401}
    assert len(gateway.billed()) == 2


def test_a_crawl_begun_on_an_old_price_is_charged_the_new_one(gateway, world):
    site = gateway.site()
    _, secret = gateway.key(free_tier_limit=0, monthly_cap_micro_yen=3_200_000)
    gateway.get(key=secret)

    gateway.change(site, model_prices_micro_yen={"openai_gpt": 2_000_000})
    world.clock.sleep(5)
    reply = gateway.get("/a", secret, {"X-Request-Id": "r"})

    assert reply.header("crawler-charged") == "JPY 2"
    assert [entry.terms.price_micro_yen for entry in gateway.billed()] == [1_200_000, 2_000_000]


def test_a_suspended_site_stops_being_served(gateway, world):
    site = gateway.site()
    _, secret = gateway.key()
    gateway.get(key=secret)

    gateway.change(site, status=SiteStatus.SUSPENDED)
    world.clock.sleep(5)

    assert gateway.get("/news.example/a", secret, host=GATEWAY).status == 404
    assert len(gateway.billed()) == 1


@pytest.mark.parametrize(("origin_s", "calls_first"), [(0.03, 0), (0.001, 6)])
def test_the_slower_of_the_origin_and_the_tables_is_asked_first(
    gateway, world, store, origin_s, calls_first
):
    calls_before_fetch = []

    def page(_):
        calls_before_fetch.append(len(store.calls))
        world.clock.sleep(origin_s)
        return Reply(200, {}, b".")

    gateway.site(app=page)
    _, secret = gateway.key()
    gateway.get(key=secret)

    world.clock.sleep(600)
    store.calls.clear()
    gateway.get(key=secret)

    assert (calls_before_fetch[1:], store.calls.count("get_item")) == ([calls_first], 2)


def test_a_busy_crawlers_site_and_key_are_read_again_before_they_go_stale(gateway, world, store):
    gateway.site()
    _, secret = gateway.key()
    reads = []
    for pause_s in (0, 4.5, 1):
        world.clock.sleep(pause_s)
        gateway.get(key=secret)
        reads.append(store.calls.count("get_item"))

    assert reads == [2, 4, 4]


def test_the_origin_sees_the_crawlers_headers_and_none_of_ours(gateway, world):
    gateway.site(app=lambda _: Reply(200, {"Set-Cookie": "session=1"}, ARTICLE))
    _, secret = gateway.key()
    sent = {
        "Connection": "x-hop",
        "X-Hop": "1",
        "X-Original-URL": "/premium/a",
        "Keep-Alive": "timeout=5",
        "Proxy-Authorization": "Basic eA==",
        "X-Forwarded-For": "198.51.100.9",
        "Authorization": "Bearer theirs",
        "Cookie": "a=1; b=2",
    }

    gateway.get("/a", secret, sent, agent="x")
    gateway.get("/a", secret)

    first, second = world.web.requests
    assert dict(first.headers) == {
        "Host": "origin.news.example",
        "user-agent": "x",
        "authorization": "Bearer theirs",
        "cookie": "a=1; b=2",
        "x-forwarded-for": "198.51.100.9, 203.0.113.7",
        "x-forwarded-host": "news.example",
        "x-forwarded-proto": "https",
        "x-sekisho-loop": "1",
    }
    assert not second.header("cookie")
    assert secret not in repr(world.telemetry.lines)


def test_an_origin_cannot_speak_for_the_meter(gateway):
    claims = {"X-HackII-Charge-Status": "free", "Crawler-Charged": "JPY 0"}
    gateway.site(app=lambda _: Reply(200, claims, ARTICLE))

    reply = gateway.get(key=gateway.key(free_tier_limit=0)[1])

    assert (charge(reply), reply.header("crawler-charged")) == ("billable", "JPY 1.2")


@pytest.mark.parametrize(("takes_s", "status", "charged"), [(28.9, 200, "free"), (31, 504, "none")])
def test_the_origin_has_29_s(gateway, world, takes_s, status, charged):
    gateway.site(app=lambda _: world.clock.sleep(takes_s) or Reply(200, {}, ARTICLE))

    reply = gateway.get(key=gateway.key()[1])

    assert (reply.status, charge(reply)) == (status, charged)


@pytest.mark.parametrize(("method", "attempts"), [("GET", 2), ("POST", 1)])
def test_a_broken_origin_is_a_502_and_only_reads_are_tried_again(gateway, world, method, attempts):
    def hang_up(request):
        raise HangUp

    gateway.site(app=hang_up)

    reply = gateway.get(key=gateway.key()[1], method=method)

    assert (reply.status, charge(reply), len(world.web.requests)) == (502, "none", attempts)
    assert b"origin.news.example" not in reply.body


def test_the_largest_inline_body_fits_lambda_and_one_byte_more_is_linked(gateway):
    gateway.site(app=lambda request: Reply(200, {}, b"x" * int(request.target[1:])))
    _, secret = gateway.key()

    inline, linked = (gateway.get(f"/{origin.MAX_INLINE_BYTES + n}", secret) for n in (0, 1))

    assert (inline.status, linked.status) == (200, 303)
    assert len(inline.body) * 4 / 3 + 200_000 < 6 * 2**20
    assert {entry.measures["bytes"] for entry in gateway.billed()} == {4_500_000, 4_500_001}


def test_a_large_range_is_linked_as_the_whole_body_since_the_crawler_repeats_its_range(gateway):
    body = b"x" * 5_000_000
    gateway.site(
        app=lambda r: Reply(206, {}, body[1:]) if r.header("range") else Reply(200, {}, body)
    )

    reply = gateway.get("/a", gateway.key()[1], {"Range": "bytes=1-"})

    name = reply.header("location").partition("?")[0].rpartition("/")[2]
    assert gateway.operator.bucket("BODIES_BUCKET").get(name) == body


def test_a_body_past_the_limit_is_refused_and_not_charged(gateway, monkeypatch):
    monkeypatch.setattr(origin, "MAX_BODY_BYTES", 10)
    gateway.site()

    reply = gateway.get(key=gateway.key()[1])

    assert (reply.status, charge(reply)) == (502, "none")


@pytest.mark.parametrize("warm", [True, False])
def test_with_the_store_down_an_open_site_is_served_uncharged(gateway, world, store, warm):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=0)
    if warm:
        gateway.get(key=secret)
    world.clock.sleep(5)
    store.down = lambda *_: True

    replies = [gateway.get(key=secret) for _ in range(2)]

    assert [(r.status, r.body, charge(r)) for r in replies] == [(200, ARTICLE, "none")] * 2
    assert len(gateway.billed()) == warm
    assert world.telemetry.total("ProxyStoreErrors")


@pytest.mark.parametrize("warm", [True, False])
def test_with_the_store_down_a_paywall_answers_503(gateway, world, store, warm):
    gateway.site(policy=Policy.PAYWALL)
    _, secret = gateway.key()
    if warm:
        gateway.get(key=secret)
    world.clock.sleep(5)
    store.down = lambda *_: True

    reply = gateway.get(key=secret)

    assert (reply.status, reply.header("retry-after")) == (503, "5")
    assert gateway.get("/robots.txt", secret).status == 200


def test_a_crawl_that_may_be_free_is_not_charged_when_the_counters_are_down(gateway, store):
    gateway.site()
    store.down = lambda operation, _: operation != "get_item"

    reply = gateway.get(key=gateway.key()[1])

    assert (reply.status, charge(reply), gateway.billed()) == (200, "none", [])


def test_a_reply_too_late_for_api_gateway_is_not_charged(gateway, world, store):
    gateway.site(app=lambda _: world.clock.sleep(28) or Reply(200, {}, ARTICLE))
    _, secret = gateway.key(free_tier_limit=1)
    store.down = lambda _, request: "window#key" in str(request) and world.clock.sleep(2)

    reply = gateway.get(key=secret)
    store.down = lambda *_: False

    assert (reply.status, charge(reply), gateway.billed()) == (504, "none", [])
    assert charge(gateway.get(key=secret)) == "free"


def test_a_store_that_hangs_delays_a_page_by_a_bounded_time(gateway, world, store, monkeypatch):
    monkeypatch.setattr("sekisho.crawl.proxy.store_calls.TIMEOUT_S", 0.05)
    world.threads, released = ThreadPoolExecutor, threading.Event()
    gateway.site()
    store.down = lambda *_: released.wait(60)

    reply = gateway.get(key=gateway.key()[1])
    released.set()

    assert (reply.status, reply.body, charge(reply)) == (200, ARTICLE, "none")
