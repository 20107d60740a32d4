from sekisho.core.messages import Reply
from tests.accounts.receiver import DAY, HOOK, run_for, signed_by, waiting


def test_one_replay_sends_what_was_billed_while_the_webhook_was_disabled(
    receiver, api, world, monkeypatch
):
    monkeypatch.setattr("sekisho.crawl.webhooks.dispatch._REPLAYED_AT_ONCE", 7)
    receiver.bill("delivered")
    world.deliver("webhooks")
    receiver.answer = lambda request: Reply(410)
    api.post(f"{HOOK}/test", receiver.token)
    receiver.bill("old", at="2026-05-13T23:59:59+09:00")
    world.deliver("webhooks")
    missed = receiver.bill(*range(30), at="2026-05-14T00:00:00+09:00")
    run_for(world, DAY)
    api.post(f"{HOOK}/replay", receiver.token, expect=409)
    receiver.answer, receiver.requests = lambda request: Reply(200), []
    api.put(HOOK, receiver.token, {"url": receiver.url})

    api.post(f"{HOOK}/replay", receiver.token, {"since": "2026/5/14"}, expect=202)
    run_for(world, 60)
    assert receiver.crawl_ids() == sorted(entry.id for entry in missed)

    receiver.requests = []
    api.post(f"{HOOK}/replay", receiver.token, expect=202)
    run_for(world, 60)
    assert (receiver.crawl_ids(), waiting(world)) == (["crw_old"], [])


def test_replaying_a_waiting_delivery_brings_it_forward_without_doubling_it(receiver, api, world):
    receiver.answer = lambda request: Reply(503, {"Retry-After": "600"})
    receiver.bill(1)
    world.deliver("webhooks")
    receiver.answer = lambda request: Reply(200)

    for _ in range(2):
        api.post(f"{HOOK}/deliveries/{receiver.log()[0]['delivery_id']}/replay", receiver.token)
    run_for(world, DAY)

    assert receiver.times == [receiver.times[0]] * 2


def test_removing_the_webhook_ends_its_retries(receiver, api, world):
    receiver.answer = lambda request: Reply(500)
    receiver.bill(1)
    world.deliver("webhooks")

    api.call("DELETE", HOOK, receiver.token, expect=204)
    run_for(world, DAY)

    assert (len(receiver.requests), receiver.log()[0]["status"]) == (1, "failed")


def test_the_old_secret_signs_too_for_a_day_after_rotation(receiver, api, world):
    new = api.post(f"{HOOK}/rotate", receiver.token)["secret"]
    for number in (1, 2):
        receiver.bill(number)
        run_for(world, DAY)

    assert [signed_by(receiver.secret, each) for each in receiver.requests] == [True, False]
    assert [signed_by(new, each) for each in receiver.requests] == [True, True]
    stored = repr([*receiver.runtime.table("NOTICES_TABLE").scan(), *world.telemetry.lines])
    assert new[6:] not in stored and receiver.secret[6:] not in stored


def test_the_test_button_tries_once_and_says_what_happened(receiver, api, world):
    assert api.post(f"{HOOK}/test", receiver.token)["status"] == "delivered"
    assert receiver.requests[0].json()["event"] == "webhook.test"
    assert signed_by(receiver.secret, receiver.requests[0])
    world.web.hosts.clear()
    world.clock.sleep(1)

    failed = api.post(f"{HOOK}/test", receiver.token)

    assert "could not connect" in failed["last_attempts"][0]["error"]
    assert [each["status"] for each in receiver.log()] == ["failed", "delivered"]
    for _ in range(8):
        api.post(f"{HOOK}/test", receiver.token)
    api.post(f"{HOOK}/test", receiver.token, expect=429)


def test_an_unproven_site_cannot_have_us_send_anything(api):
    token = api.site(proven=False)["owner_token"]
    api.put(HOOK, token, {"url": "https://hooks.example"})

    api.post(f"{HOOK}/test", token, expect=409)


def test_the_log_pages_from_the_newest(receiver, api, world):
    for number in range(3):
        receiver.bill(number, at=f"2026-05-15T10:0{number}:00+09:00")
    world.deliver("webhooks")

    first = api.get(f"{HOOK}/deliveries?limit=2", receiver.token)
    rest = api.get(f"{HOOK}/deliveries?cursor={first['next_cursor']}", receiver.token)

    logged = [each["payload"]["data"]["crawl_id"] for each in first["items"] + rest["items"]]
    assert (logged, rest["next_cursor"]) == (["crw_2", "crw_1", "crw_0"], None)
