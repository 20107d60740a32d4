from sekisho.core.messages import Reply
from sekisho.crawl.sites import Policy
from sekisho.crawl.windows import Windows
from tests.support.crawl import ARTICLE, BROWSER, charge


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


def test_raising_a_limit_that_was_reached_takes_effect_within_5_s(gateway, world):
    gateway.site()
    key, secret = gateway.key(ip_rpm=1)
    assert [gateway.get(key=secret).status for _ in range(2)] == [200, 429]

    gateway.change(key, ip_rpm=10)
    world.clock.sleep(5)

    assert gateway.get(key=secret).status == 200
