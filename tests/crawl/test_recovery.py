"""A proxy that dies at the worst moments, and the reconcile job that follows it."""

from contextlib import suppress

import pytest

from sekisho.core.errors import Unavailable
from sekisho.core.messages import Reply
from sekisho.crawl.allowances import Allowances
from sekisho.crawl.reconciling import LOG_LAG_S
from sekisho.crawl.webhooks.endpoints import Endpoints
from tests.support.crawl import ARTICLE, charge


class Killed(BaseException):
    pass


def die(*_, **__):
    raise Killed


def later(world):
    world.clock.sleep(LOG_LAG_S + 120)
    return world.invoke("reconcile")


def test_events_that_never_reached_the_queue_are_posted_once_with_their_webhooks(gateway, world):
    site = gateway.site()
    Endpoints(world.runtime("api")).point_at(site, "https://hooks.example/")
    _, secret = gateway.key(free_tier_limit=0, key_rps=1000, ip_rpm=1000)
    gateway.get(key=secret)
    assert len(gateway.billed()) == 1
    notices = world.sqs.messages[world.runtime("meter").settings.text("NOTICES_QUEUE")]
    notices.clear()

    def refuse(**_):
        raise Unavailable("SQS is down")

    world.sqs.send_message_batch = refuse
    served = [gateway.get("/crawl_billed", secret) for _ in range(60)]
    del world.sqs.send_message_batch
    world.telemetry.write_line({"message": "crawl_billed, but not an event"})

    assert {charge(reply) for reply in served} == {"billable"}
    assert world.invoke("reconcile") == {"checked": 61, "posted": 60, "holds": 0}
    assert later(world) == {"checked": 61, "posted": 0, "holds": 0}
    assert later(world)["checked"] == 0
    assert len(gateway.billed()) == 61
    assert sum(notice.body.count("crw_") for notice in notices.values()) == 60


def test_a_line_that_reaches_the_log_late_is_still_found(gateway, world):
    gateway.site()
    gateway.get(key=gateway.key()[1])
    world.sqs.messages.clear()
    late, gateway.logs.lines = gateway.logs.lines, []

    world.clock.sleep(LOG_LAG_S - 1)
    assert world.invoke("reconcile")["posted"] == 0
    gateway.logs.lines[:0] = late

    assert later(world)["posted"] == world.telemetry.total("CrawlsRecovered") == 1


@pytest.mark.parametrize("headers", [{}, {"X-Request-Id": "r"}])
def test_a_free_crawl_taken_by_a_proxy_that_died_unanswered_comes_back(gateway, world, headers):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=1)
    write_line, world.telemetry.write_line = world.telemetry.write_line, die
    with pytest.raises(Killed):
        gateway.get("/a", secret, headers)
    world.telemetry.write_line = write_line
    gateway.start()

    began = world.clock.time()
    assert charge(gateway.get("/b", secret)) == "billable"
    assert world.clock.time() - began == pytest.approx(10)  # it waited for the dead one first
    assert later(world)["holds"] == 1

    assert charge(gateway.get("/b", secret)) == "free"
    assert charge(gateway.get("/a", secret, headers)) == "billable"


def test_a_free_crawl_served_by_a_proxy_that_then_died_stays_used(gateway, world, store):
    gateway.site()
    key, secret = gateway.key(free_tier_limit=1)
    store.down = lambda *_: gateway.logged() and die()
    with pytest.raises(Killed):
        gateway.get(key=secret)

    assert later(world) == {"checked": 1, "posted": 1, "holds": 1}
    allowance = Allowances(gateway.operator).of_key(key.id, "2026-05")
    assert (allowance.free_used, allowance.holds) == (1, [])


def test_a_retry_takes_over_the_sale_of_a_proxy_that_died(gateway, world):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=1)
    write_line, world.telemetry.write_line = world.telemetry.write_line, die
    with pytest.raises(Killed):
        gateway.get("/a", secret, {"X-Request-Id": "r"})
    world.telemetry.write_line = write_line
    gateway.start()

    assert charge(gateway.get("/a", secret, {"X-Request-Id": "r"})) == "free"
    later(world)

    assert charge(gateway.get("/b", secret)) == "billable"
    assert [entry.terms.free for entry in gateway.billed()] == [True, False]


def test_a_first_attempt_that_fails_after_its_repeat_was_served_gives_nothing_back(gateway, world):
    def origin(request):
        if len(world.web.requests) > 1:
            return Reply(200, {}, ARTICLE)
        repeats.append(gateway.get("/a", secret, {"X-Request-Id": "r"}, method="POST"))
        return Reply(500)

    gateway.site(app=origin)
    repeats, (_, secret) = [], gateway.key(free_tier_limit=1)
    gateway.start(2)

    first = gateway.get("/a", secret, {"X-Request-Id": "r"}, method="POST")

    assert [charge(reply) for reply in (first, *repeats)] == ["none", "free"]
    assert charge(gateway.get("/b", secret)) == "billable"
    assert len(gateway.billed()) == 2


def test_a_ticket_that_the_cap_had_no_room_for_buys_nothing(gateway, world, store):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=0, monthly_cap_micro_yen=1)
    store.down = lambda operation, _: operation == "delete_item" and die()
    with pytest.raises(Killed):
        gateway.get("/a", secret, {"X-Request-Id": "r"})
    store.down = lambda *_: False

    assert gateway.get("/a", secret, {"X-Request-Id": "r"}).status == 402
    assert not gateway.billed()


def test_a_retry_is_billed_although_the_first_proxy_died_between_ticket_and_hold(gateway, store):
    gateway.site()
    _, secret = gateway.key(free_tier_limit=1)
    store.down = lambda _, request: "allowances#" in str(request) and die()
    with pytest.raises(Killed):
        gateway.get("/a", secret, {"X-Request-Id": "r"})
    store.down = lambda *_: False

    charges = [charge(gateway.get("/a", secret, {"X-Request-Id": name})) for name in "rrs"]

    assert (charges, len(gateway.billed())) == (["free", "free", "billable"], 2)


def test_a_request_whose_hold_stalls_is_not_charged_beside_its_retry(gateway, store):
    def retry_meanwhile(_, request):
        if "allowances#" in str(request):
            store.down = lambda *_: False
            retries.append(gateway.get("/a", secret, {"X-Request-Id": "r"}))

    gateway.site()
    retries, (_, secret) = [], gateway.key(free_tier_limit=2)
    gateway.start(2)
    store.down = retry_meanwhile

    first = gateway.get("/a", secret, {"X-Request-Id": "r"})

    assert [charge(reply) for reply in (first, *retries)] == ["none", "free"]
    assert charge(gateway.get("/b", secret)) == "free"


def test_a_cap_counts_a_crawl_whose_proxy_died_before_adding_it_up(gateway, world, store):
    gateway.site()
    key, secret = gateway.key(free_tier_limit=0)
    store.down = lambda *_: gateway.logged() and die()
    with pytest.raises(Killed):
        gateway.get(key=secret)
    store.down = lambda *_: False
    later(world)

    gateway.change(key, monthly_cap_micro_yen=2_400_000)

    assert [gateway.get(key=secret).status for _ in range(2)] == [200, 402]


@pytest.mark.parametrize("headers", [{}, {"X-Request-Id": "r"}])
def test_a_write_that_botocore_sends_twice_takes_one_free_crawl(gateway, store, headers):
    def resend(operation, request):
        if "allowances#" in str(request) or "ticket#" in str(request):
            with suppress(store.client.exceptions.ConditionalCheckFailedException):
                getattr(store.client, operation)(**request)

    gateway.site(app=lambda request: Reply(int(request.target[1:]), {}, ARTICLE))
    _, secret = gateway.key(free_tier_limit=2)
    store.down = resend

    paths = ("/200", "/404", "/201", "/202")
    charges = [charge(gateway.get(path, secret, headers)) for path in paths]

    assert charges == ["free", "none", "free", "billable"]
