import random
import tomllib
from datetime import timedelta

import pytest

from sekisho.core.messages import Reply
from sekisho.feed.breaker import Breaker
from sekisho.feed.delivery import MAX_SENDS, Delivery
from sekisho.feed.doubts import Action
from sekisho.feed.gateway import Gateway
from sekisho.feed.outbox import Outbox
from sekisho.feed.partner import Partner
from sekisho.sandbox.deploy import PROJECT
from sekisho.sandbox.samples.gateways import EnvelopeGateway, Mishap
from tests.support.feed import MODEL, Faulty, offer, settings, with_fault


def test_a_task_is_submitting_before_its_result_is_sent(feed):
    seen = []

    def watching(request):
        seen.extend(feed.states().values() if request.method == "PUT" else [])
        return feed.gateway(request)

    feed.world.web.hosts["acme.example"] = watching
    feed.run(offer("t1"))
    assert seen == ["submitting"]


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_gateway_is_sent_the_stored_answer_again(feed, status):
    feed.gateway.script("t1", status)
    feed.run(offer("t1"))
    assert (feed.states(), feed.billed()) == ({"t1": "submit_failed"}, [])
    feed.wait(4)
    assert feed.provider.prompts == feed.billed() == ["t1"]
    keys = {r.header("Idempotency-Key") for r in feed.world.web.requests if r.method == "PUT"}
    assert len(keys) == 1


def test_a_connection_that_never_opened_is_tried_again(feed):
    feed.pull(offer("t1"))
    del feed.world.web.hosts["acme.example"]
    feed.flow()
    assert feed.states() == {"t1": "submit_failed"}
    feed.world.web.hosts["acme.example"] = feed.gateway
    feed.wait(4)
    assert feed.billed() == ["t1"]


def test_retry_after_holds_back_all_of_a_partners_results(feed):
    feed.gateway.outage = Reply(429, {"Retry-After": "40"})
    feed.run(offer("t1"), offer("t2"))
    feed.gateway.outage = None
    feed.sweep(35)
    assert feed.gateway.submits == 1
    feed.wait(10)
    assert feed.billed() == ["t1", "t2"]


def test_resending_ends_at_the_cap(feed):
    feed.gateway.outage = 503
    feed.run(offer("t1"))
    for _ in range(MAX_SENDS + 1):
        feed.sweep(3600)
    assert (feed.gateway.submits, feed.states(), feed.billed()) == (
        MAX_SENDS,
        {"t1": "expired"},
        [],
    )


def test_a_request_that_we_hold_back_uses_up_none_of_a_tasks_sends(feed):
    feed.pull(offer("t1"))
    feed.world.deliver("executor")
    runtime, clock = feed.world.runtime("courier"), feed.world.clock
    gateway = Gateway(runtime.http, Partner.model_validate(settings()))
    paused = Breaker(clock, 0)
    paused.record(healthy=False, retry_after_s=900)
    for _ in range(MAX_SENDS):
        results = Outbox(runtime, "acme", gateway).take(1)
        Delivery(runtime, gateway, paused, clock.deadline(120)).deliver(results, clock.time())
        clock.sleep(2)
    assert (feed.task("t1").state, feed.task("t1").sends) == ("submit_failed", 0)
    feed.flow()
    assert feed.billed() == ["t1"]


def test_nothing_is_asked_or_sent_past_a_tasks_deadline(feed):
    now = feed.world.clock.now()
    feed.gateway.script("soon", Reply(503, {"Retry-After": "90"}))
    feed.run(
        offer("soon", deadline=(now + timedelta(minutes=1)).isoformat()),
        offer("past", deadline="2026-05-15 11:59:00+09:00"),
    )
    feed.sweep(100)
    assert feed.states() == {"soon": "expired", "past": "expired"}
    assert (feed.provider.prompts, feed.gateway.submits) == (["soon"], 1)
    assert feed.world.telemetry.total("TasksUndelivered") == 2


@pytest.mark.parametrize(
    ("mishap", "state"),
    [
        (400, "rejected"),
        (409, "rejected"),
        (500, "in_doubt"),
        (504, "in_doubt"),
        (303, "in_doubt"),
        (204, "in_doubt"),
        (Reply(200, body=b"OK"), "in_doubt"),
        (Reply.of_json(200, {"accepted": "true"}), "in_doubt"),
        (Reply.of_json(200, {"accepted": 1}), "in_doubt"),
        (Reply.of_json(200, {"accepted": False}), "in_doubt"),
        (Reply.of_json(500, {"accepted": True}), "in_doubt"),
        (Mishap.KEEP_THEN_HANG_UP, "in_doubt"),
    ],
)
def test_a_rejected_or_doubtful_result_is_neither_resent_nor_billed(feed, mishap, state):
    feed.gateway.script("t1", mishap)
    feed.run(offer("t1"))
    feed.sweep(10 * 86_400)
    assert (feed.states(), feed.gateway.submits, feed.billed()) == ({"t1": state}, 1, [])
    assert feed.world.telemetry.total("TasksInDoubt") == (state == "in_doubt")


def test_a_timeout_after_sending_is_in_doubt(feed):
    def slow(request):
        feed.world.clock.sleep(60 if request.method == "PUT" else 0)
        return feed.gateway(request)

    feed.world.web.hosts["acme.example"] = slow
    feed.run(offer("t1"))
    assert (feed.states(), feed.billed()) == ({"t1": "in_doubt"}, [])


def test_an_outage_pauses_submits_and_leaves_the_backlog_out_of_doubt(feed):
    feed.gateway.outage = 500
    feed.run(*(offer(f"t{n}") for n in range(20)))
    assert feed.gateway.submits == 5
    for _ in range(60):
        feed.wait(5)
    doubted = list(feed.states().values()).count("in_doubt")
    assert doubted == feed.gateway.submits <= 11

    feed.gateway.outage = None
    feed.wait(900)
    assert len(feed.billed()) == 20 - doubted


def test_a_wrong_token_pauses_submits_until_the_file_is_added_again(feed):
    feed.pull(*(offer(f"t{n}") for n in range(8)))
    feed.gateway.token = "rotated"
    feed.flow()
    feed.add(gateway_token="rotated")
    feed.sweep()
    assert len(feed.billed()) == 3
    for task_id in [name for name, state in feed.states().items() if state == "rejected"]:
        feed.resolve(task_id, Action.RESEND)
    assert len(feed.billed()) == 8


def test_a_batch_carries_many_results_and_each_is_acknowledged_alone(feed):
    feed.add(protocol={"batch": {"path": "/results", "size": 10}})
    feed.gateway.script("t3", 500)
    feed.run(*(offer(f"t{n}") for n in range(12)))
    assert (feed.gateway.submits, len(feed.billed())) == (2, 11)
    assert feed.task("t3").state == "in_doubt"


def test_an_outage_puts_one_batch_in_doubt_and_then_single_results(feed):
    feed.add(protocol={"batch": {"path": "/results", "size": 5}})
    feed.gateway.outage = 500
    feed.run(*(offer(f"t{n}") for n in range(15)))
    assert list(feed.states().values()).count("in_doubt") == 5 + 4


def test_answers_that_go_out_together_are_billed_in_one_transaction(feed):
    feed.pull(*(offer(f"t{n}") for n in range(6)))
    feed.world.deliver("executor")
    posts = []
    with_fault(feed, "courier", "transact_write_items", "", lambda post: posts.append(post()))
    assert (len(posts), len(feed.billed())) == (1, 6)


def test_large_answers_are_fetched_only_as_they_are_sent(feed):
    answer = random.Random(1).randbytes(300_000).hex()
    feed.provider.answers |= {f"t{n}": answer for n in range(4)}
    feed.pull(*map(offer, feed.provider.answers))
    feed.world.deliver("executor")
    fetched = []
    s3 = feed.world.deployment.role_clients("courier")("s3")
    feed.world.clients["s3"] = Faulty(s3, "get_object", "", lambda get: fetched.append(1) or get())
    runtime = feed.world.runtime("courier")
    outbox = Outbox(runtime, "acme", Gateway(runtime.http, Partner.model_validate(settings())))
    assert (len(outbox.take(100)), len(fetched)) == (1, 2)


def test_a_gateway_of_another_shape_needs_only_its_file(feed):
    file = tomllib.loads((PROJECT / "examples/partners/remapped.toml").read_text())
    gateway = feed.world.web.hosts["envelope.example"] = EnvelopeGateway(feed.world.clock)
    feed.add("envelope", protocol=file["protocol"], models={"GPT": MODEL})

    def job(number, engine="gpt"):
        return {
            "job_no": number,
            "engine": engine,
            "trace": f"trace-{number}",
            "query": {"text": f"question {number}", "subject": "Kumo"},
            "locale": {"country": "th"},
            "expire_ts": int(feed.world.clock.time()) + 600,
        }

    gateway.offer(job(1), job(2, "unknown"), job(3), job(4))
    gateway.script("3", 503)
    gateway.script("4", 400)
    assert feed.pull()["errors"] == {}
    feed.flow()
    feed.wait(5)
    gateway.script("5", Mishap.KEEP_THEN_HANG_UP)
    gateway.offer(job(5))
    feed.run()
    feed.sweep(60)

    assert feed.billed() == ["1", "3", "5"]
    assert feed.task("4").state == "rejected"
    (answered,), (refused,) = gateway.results_for("1"), gateway.results_for("2")
    assert (answered["trace"], answered["error"], refused["error"]) == ("trace-1", None, 3001)
    assert answered["answer"]
    assert answered["links"]
    assert len(gateway.results) == 4
    assert "Thailand" in feed.provider.asked[0].system
