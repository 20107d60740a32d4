"""Tasks in doubt, and undelivered results that the operator resends."""

import pytest

from sekisho.core.errors import Conflict, Invalid, NotFound
from sekisho.feed.doubts import Action
from sekisho.feed.operating import remove_partner
from sekisho.sandbox.samples.gateways import Mishap
from tests.support.feed import MODEL, offer

RECEIPTS = {"receipt": {"path": "/tasks/{task_id}/result", "missing_statuses": [404]}}


def test_the_operator_settles_a_doubt_once_and_is_recorded(feed):
    feed.gateway.script("delivered", Mishap.KEEP_THEN_HANG_UP)
    for name in ("resend", "drop"):
        feed.gateway.script(name, Mishap.HANG_UP)
    feed.run(*(offer(str(action)) for action in Action))
    for action in Action:
        feed.resolve(str(action), action)
        (resolution,) = feed.task(action).resolutions
        assert (resolution.action, resolution.by) == (action, "an operator")
        with pytest.raises(Conflict, match="not in doubt"):
            feed.resolve(str(action), Action.DELIVERED)

    assert feed.states() == {"delivered": "acked", "resend": "acked", "drop": "dropped"}
    assert sorted(each.task_id for each in feed.gateway.results) == feed.billed()
    assert (len(feed.provider.asked), feed.differences()) == (3, [])
    with pytest.raises(NotFound):
        feed.resolve("unheard-of", Action.DROP)


def test_an_id_in_doubt_on_two_platforms_needs_one_named(feed):
    feed.add(models={"chatgpt": MODEL, "grok": MODEL | {"platform": "xai"}})
    feed.gateway.outage = 500
    feed.run(offer("t1"), offer("t1", model="grok"))
    with pytest.raises(Invalid, match="openai and xai"):
        feed.resolve("t1", Action.DELIVERED)
    feed.resolve("t1", Action.DELIVERED, platform="xai")
    assert [entry.terms.item for entry in feed.entries()] == ["xai"]


def test_a_receipt_settles_doubts_either_way(feed):
    feed.add(protocol=RECEIPTS)
    feed.gateway.script("kept", Mishap.KEEP_THEN_HANG_UP)
    feed.gateway.script("lost", Mishap.HANG_UP)
    feed.run(offer("kept"), offer("lost"))
    assert feed.sweep()["settled"] == 0  # the gateway may still be working on them
    assert feed.sweep(60)["settled"] == 2
    assert [each.task_id for each in feed.gateway.results] == feed.billed() == ["kept", "lost"]


def test_a_receipt_for_one_platforms_result_does_not_bill_anothers(feed):
    feed.add(protocol=RECEIPTS, models={"chatgpt": MODEL, "grok": MODEL | {"platform": "xai"}})
    feed.gateway.script("t1", Mishap.HANG_UP)
    feed.run(offer("t1"), offer("t1", model="grok"))
    assert feed.sweep(60)["in_doubt"] == 1
    assert feed.billed() == ["t1"]


def test_an_unclear_receipt_settles_nothing(feed):
    feed.add(protocol={"receipt": {"path": "/wrong/{task_id}"}})
    feed.gateway.script("t1", Mishap.KEEP_THEN_HANG_UP)
    feed.run(offer("t1"))
    assert feed.sweep(60)["in_doubt"] == 1
    assert (len(feed.gateway.results), feed.billed()) == (1, [])


def test_idempotent_submits_are_repeated_under_one_key_and_billed_once(feed):
    feed.add(protocol={"submit": {"idempotent": True}})
    feed.gateway.script("t1", Mishap.KEEP_THEN_HANG_UP)
    feed.gateway.script("t2", Mishap.KEEP_THEN_HANG_UP, 409)
    feed.run(offer("t1"), offer("t2"))
    feed.sweep(60)
    first, second = (each for each in feed.gateway.results if each.task_id == "t1")
    assert (first.key, first.body) == (second.key, second.body)
    assert feed.billed() == ["t1"]
    assert feed.task("t2").state == "in_doubt"  # refusing a repeat does not deny the first


def test_the_operator_can_resend_an_answer_that_outlasted_its_sends(feed):
    feed.run(offer("unasked", deadline=1))
    feed.gateway.script("t1", 503)
    feed.run(offer("t1"))
    feed.sweep(4 * 86_400)
    assert feed.states() == {"t1": "expired", "unasked": "expired"}
    with pytest.raises(Conflict, match="is expired, and has no result to send"):
        feed.resolve("unasked", Action.RESEND)
    with pytest.raises(Conflict, match="is expired, which only --resend can change"):
        feed.resolve("t1", Action.DELIVERED)
    feed.resolve("t1", Action.RESEND)
    assert feed.provider.prompts == feed.billed() == ["t1"]


def test_nothing_can_be_resent_to_a_partner_whose_secrets_are_gone(feed):
    feed.gateway.script("t1", 400)
    feed.run(offer("t1"))
    remove_partner(feed.operator, "acme")
    with pytest.raises(NotFound, match="no partner"):
        feed.resolve("t1", Action.RESEND)
    assert feed.states() == {"t1": "rejected"}
