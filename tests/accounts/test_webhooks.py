import hmac
import itertools
from contextlib import suppress
from decimal import Decimal

from sekisho.core.messages import Reply
from sekisho.crawl.announcing import announce
from tests.accounts.receiver import DAY, HOOK, Receiver, run_for, signed_by, waiting
from tests.support.crawl import Gateway


def test_a_billed_crawl_is_announced_once_it_is_in_the_ledger_and_a_free_one_never(api, world):
    gateway, receiver = Gateway(world), Receiver(api, world)
    api.patch("/sites/me", receiver.token, {"pricing_overrides": {"openai_gpt": Decimal("1.5")}})
    api.patch("/sites/me", receiver.token, {"origin": "origin.news.example"})
    world.web.hosts["origin.news.example"] = lambda request: Reply(200, body=b"An article")
    _, secret = gateway.key(free_tier_limit=1)
    gateway.get("/free", secret)
    reply = gateway.get("/a%20b", secret, agent="ChatGPT-User")
    world.deliver("webhooks")
    assert receiver.requests == []

    world.deliver("meter")
    world.deliver("webhooks")

    (request,) = receiver.requests
    assert request.json() == {
        "event": "crawl.billed",
        "timestamp": "2026-05-15T03:00:00.000Z",
        "data": {
            "crawl_id": reply.header("X-HackII-Crawl-Id"),
            "crawler_model": "openai_gpt",
            "url": "https://news.example/a%20b",
            "charge_jpy": Decimal("1.95"),
            "your_share_jpy": Decimal("1.365"),
        },
    }
    plain = hmac.digest(receiver.secret.encode(), request.body, "sha256").hex()
    assert request.header("X-HackII-Signature") == f"sha256={plain}"
    assert signed_by(receiver.secret, request)


def test_repeated_announcements_send_each_crawl_once_and_leave_nothing_queued(receiver, world):
    entries = receiver.bill(*range(60))
    announce(receiver.runtime, entries[::-1])
    world.deliver("webhooks")
    announce(receiver.runtime, entries)
    world.deliver("webhooks")

    assert receiver.crawl_ids() == sorted(entry.id for entry in entries)
    assert waiting(world) == []


def test_a_failing_endpoint_is_retried_with_backoff_for_three_days(receiver, world):
    receiver.answer = lambda request: Reply(302, {"Location": "https://elsewhere.example/"})
    receiver.bill(1)

    run_for(world, 4 * DAY)

    waits = [later - earlier for earlier, later in itertools.pairwise(receiver.times)]
    assert 5 <= waits[0] <= 11 and 3 * 3600 <= waits[-1] <= 6 * 3600 + 1
    assert 3 * DAY <= sum(waits) <= 3.25 * DAY
    assert len({(each.header("webhook-id"), each.body) for each in receiver.requests}) == 1
    assert int(receiver.requests[-1].header("webhook-timestamp")) == int(receiver.times[-1])
    (logged,) = receiver.log()
    assert (logged["status"], logged["attempt_count"]) == ("failed", len(receiver.times))
    assert logged["last_attempts"][-1]["status_code"] == 302
    assert (waiting(world), world.dead_letters) == ([], [])
    assert world.telemetry.total("WebhooksGivenUp") == 1


def test_retry_after_is_heeded_and_holds_back_no_other_event(receiver, world):
    receiver.answer = lambda request: Reply(429, {"Retry-After": "2000"})
    receiver.bill(1)
    run_for(world, 10)
    receiver.answer = lambda request: Reply(200, body=b"x" * 10**6)
    receiver.bill(2)

    run_for(world, 3000)

    assert [round(time - receiver.times[0], -1) for time in receiver.times] == [0, 10, 2000]
    assert {each["status"] for each in receiver.log()} == {"delivered"}


def test_410_disables_the_webhook_until_it_is_set_again(receiver, api, world):
    receiver.answer = lambda request: Reply(410)
    receiver.bill(1)
    run_for(world, 60)
    receiver.bill(2)
    run_for(world, DAY)
    assert receiver.crawl_ids() == ["crw_1"]
    assert api.get(HOOK, receiver.token) == {"url": receiver.url, "enabled": False}
    (gone,) = (each for each in receiver.log() if each["last_attempts"][0]["status_code"] == 410)
    replay = f"{HOOK}/deliveries/{gone['delivery_id']}/replay"
    api.post(replay, receiver.token, expect=409)

    receiver.answer = lambda request: Reply(200)
    assert api.put(HOOK, receiver.token, {"url": receiver.url})["secret"] == receiver.secret
    api.post(replay, receiver.token, expect=202)
    world.deliver("webhooks")

    first, again = receiver.requests
    assert (first.header("webhook-id"), first.body) == (again.header("webhook-id"), again.body)
    assert sorted(each["status"] for each in receiver.log()) == ["delivered", "failed"]


def test_a_site_without_a_webhook_queues_nothing_and_a_new_webhook_gets_the_next_crawl(api, world):
    receiver = Receiver(api, world)
    api.call("DELETE", HOOK, receiver.token)
    receiver.bill(1)
    assert waiting(world) == []

    api.put(HOOK, receiver.token, {"url": receiver.url})
    receiver.bill(2)
    world.deliver("webhooks")

    assert receiver.crawl_ids() == ["crw_2"]


def test_what_a_slow_endpoint_leaves_at_the_end_of_a_shift_is_sent_in_the_next(receiver, world):
    receiver.answer = lambda request: world.clock.sleep(1) or Reply(200)
    entries = receiver.bill(*range(60))

    run_for(world, 300)

    assert receiver.crawl_ids() == sorted(entry.id for entry in entries)
    assert {each["status"] for each in receiver.log()} == {"delivered"}


def test_while_an_endpoint_hangs_other_workers_pass_it_by(receiver, api, world):
    other = Receiver(api, world, "other.example")

    def hang(request):
        receiver.answer = lambda request: Reply(200)
        receiver.bill(2)
        other.bill(3)
        world.deliver("webhooks")
        assert (receiver.crawl_ids(), other.crawl_ids()) == (["crw_1"], ["crw_3"])
        world.clock.sleep(100)
        return Reply(200)

    receiver.answer = hang
    receiver.bill(1)
    run_for(world, 300)

    assert receiver.crawl_ids() == ["crw_1", "crw_1", "crw_2"]
    assert receiver.times[1] - receiver.times[0] >= 60
    assert world.dead_letters == [] and not world.telemetry.total("WebhooksGivenUp")


class Crash(BaseException):
    pass


class Crashing:
    """A client that dies just after its `nth` call."""

    def __init__(self, client, calls, nth):
        self._client, self._calls, self._nth = client, calls, nth

    def __getattr__(self, name):
        def call(**request):
            reply = getattr(self._client, name)(**request)
            if next(self._calls) == self._nth:
                raise Crash
            return reply

        return call


def test_no_crash_of_the_worker_loses_an_event(receiver, api, world):
    def fail_first_attempts(request):
        return Reply(500 if sum(r.body == request.body for r in receiver.requests) == 1 else 200)

    receiver.answer = fail_first_attempts
    dynamodb = world.runtime("webhooks").aws("dynamodb")
    for nth in itertools.count():
        calls = itertools.count()
        world.clients = {
            "dynamodb": Crashing(dynamodb, calls, nth),
            "sqs": Crashing(world.sqs, calls, nth),
        }
        world.cold_start("webhooks")
        receiver.bill(nth)
        with suppress(Crash):
            run_for(world, 1000)
            break
        run_for(world, 1000)

    assert nth > 15
    assert [each["status"] for each in receiver.log()] == ["delivered"] * (nth + 1)
