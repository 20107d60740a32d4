import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sekisho.core.messages import Reply
from sekisho.crawl.keys import KeyStatus
from sekisho.crawl.proxy import origin
from sekisho.crawl.sites import Policy, SiteStatus
from sekisho.crawl.windows import Windows
from sekisho.sandbox.serving import HangUp
from tests.support.crawl import ARTICLE, BROWSER, GATEWAY, charge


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


def test_a_key_gets_60_a_second_across_instances(gateway, world):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=0)
    gateway.start(3)

    replies = [gateway.get(key=secret) for _ in range(70)]

    assert [reply.status for reply in replies] == [200] * 60 + [429] * 10
    assert {reply.header("retry-after") for reply in replies[60:]} == {"1"}
    assert not any(ARTICLE in reply.body for reply in replies[60:])
    assert len(world.web.requests) == 62  # two instances each had to find out
    assert len(gateway.logged()) == 60
    world.clock.sleep(1)
    assert gateway.get(key=secret).status == 200


def test_a_burst_is_limited_as_it_arrived_however_slowly_it_is_served(gateway, world):
    gateway.site()
    gateway.get(key=gateway.key(key_rps=3)[1])

    statuses = []
    for number in range(4):
        world.clock.sleep(1)
        gateway.events[0]["headers"]["x-sekisho-visit"] = f"queued-{number}"
        statuses.append(world.invoke("proxy", gateway.events[0])["statusCode"])

    assert statuses == [200, 200, 429, 429]


def test_an_address_gets_100_a_minute_and_people_are_never_limited(gateway, world):
    gateway.site(policy=Policy.OPEN)
    world.clock.sleep(15)

    replies = [gateway.get(address=f"2001:db8::{number}") for number in range(101)]

    assert [reply.status for reply in replies] == [200] * 100 + [429]
    assert replies[-1].header("retry-after") == "45"
    assert gateway.get(address="2001:db8:0:1::1").status == 200
    assert gateway.get(address="2001:db8::1", agent=BROWSER).status == 200


def test_a_high_limit_is_counted_in_batches_and_still_stops_at_its_end(gateway, world, store):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=0, key_rps=1000, ip_rpm=1030)
    counted = []
    store.down = lambda _, request: "window#address" in str(request) and counted.append(request)

    assert {gateway.get("/robots.txt", secret).status for _ in range(31)} == {200}
    assert len(counted) == 4
    others = {"at": world.clock.time(), "window_s": 60, "hits": 997}
    assert Windows(gateway.operator).count("address#203.0.113.7#1030", **others) == 1028

    assert [gateway.get("/robots.txt", secret).status for _ in range(3)] == [200, 200, 429]


def test_a_write_over_the_limit_never_reaches_the_origin(gateway, world):
    gateway.site()
    _, secret = gateway.key(ip_rpm=1, free_tier_limit=2)
    gateway.start(2)

    assert [gateway.get(key=secret, method="POST").status for _ in range(2)] == [200, 429]
    assert len(world.web.requests) == 1
    world.clock.sleep(60)
    assert charge(gateway.get(key=secret)) == "free"


def test_a_busy_site_delays_crawlers_before_its_origin_sees_them(gateway, world):
    seen_at, start = [], world.clock.time()
    gateway.site(app=lambda _: seen_at.append(world.clock.time() - start) or Reply(200), site_rps=2)

    assert {gateway.get().status for _ in range(5)} == {200}
    assert seen_at == [0, 0, 1, 1, 2]


def test_a_site_refuses_only_when_the_wait_would_pass_5_s(gateway, world):
    gateway.site(site_rps=1)
    start, replies = world.clock.time(), []
    for _ in range(7):
        world.clock.rewind_to(start)  # they all arrive together
        replies.append(gateway.get())

    assert [reply.status for reply in replies] == [200] * 6 + [429]
    assert replies[-1].header("retry-after")


def test_a_quiet_sites_crawls_still_count_towards_its_limit(gateway, world):
    gateway.site(site_rps=105)
    _, secret = gateway.key(key_rps=1000, ip_rpm=1000, free_tier_limit=0)
    start = world.clock.time()

    for _ in range(105):
        gateway.get(key=secret)
    assert world.clock.time() == start
    gateway.get(key=secret)
    assert world.clock.time() == start + 1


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
    monkeypatch.setattr("sekisho.crawl.proxy.store_calls.PATIENCE_S", 0.05)
    world.threads, released = ThreadPoolExecutor, threading.Event()
    gateway.site()
    store.down = lambda *_: released.wait(60)

    reply = gateway.get(key=gateway.key()[1])
    released.set()

    assert (reply.status, reply.body, charge(reply)) == (200, ARTICLE, "none")


def test_raising_a_limit_that_was_reached_takes_effect_within_5_s(gateway, world):
    gateway.site()
    key, secret = gateway.key(ip_rpm=1)
    assert [gateway.get(key=secret).status for _ in range(2)] == [200, 429]

    gateway.change(key, ip_rpm=10)
    world.clock.sleep(5)

    assert gateway.get(key=secret).status == 200
