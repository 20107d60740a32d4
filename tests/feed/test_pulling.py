from collections import Counter
from decimal import Decimal

import pytest

from sekisho.core.items import Key
from sekisho.core.messages import Reply
from sekisho.core.writes import Update
from sekisho.feed.operating import remove_partner
from sekisho.feed.partner import Partner
from sekisho.feed.poller import is_deep
from sekisho.feed.status import standings
from tests.support.feed import MODEL, Feed, offer, settings


def test_a_task_offered_five_times_with_its_messages_duplicated_is_asked_sent_and_billed_once(feed):
    world = feed.world
    for _ in range(5):
        feed.pull(offer("t1"), offer("t1"))
        for function in ("executor", "courier"):
            for url, messages in list(world.sqs.messages.items()):
                for message in list(messages.values()):
                    world.sqs.add(url, message.body)
            world.deliver(function)
    feed.sweep(3600)

    assert feed.provider.prompts == ["t1"]
    assert len(feed.gateway.results) == 1
    assert [entry.terms.price_micro_yen for entry in feed.entries()] == [2_500_000]
    assert feed.states() == {"t1": "acked"}
    assert not any(world.sqs.messages.values())


def test_a_result_carries_every_field_of_its_task_unchanged(feed):
    task = offer("a/b c?#日本", score=Decimal("1.10"), big=10**30, own={"x": [None, True]})
    feed.run(task, offer("n", taskId=7))
    (result,) = feed.gateway.results_for("a/b c?#日本")
    assert result.items() >= task.items()
    assert str(result["score"]) == "1.10"
    added = {"status", "answerContent", "references", "marketView", "cached", "modelUsed"}
    assert result.keys() - task.keys() == added
    assert feed.gateway.results_for("7")[0]["taskId"] == 7


def test_one_id_on_two_platforms_or_from_two_partners_is_separate_tasks(feed):
    feed.add(models={"chatgpt": MODEL, "grok": MODEL | {"platform": "xai"}})
    feed.add("other").offer(offer("t1"))
    feed.run(offer("t1"), offer("t1", model=" GROK "))
    assert feed.billed() == ["t1"] * 3
    assert len({arrival.key for arrival in feed.gateway.results}) == 2


def test_an_id_may_hold_any_kind_of_space(feed):
    ids = ["...", "a\u00a0b", "調査\u30001"]
    feed.run(*map(offer, ids), offer("a\nb"))
    assert feed.billed() == ids


def test_a_null_list_means_no_tasks(feed):
    feed.world.web.hosts["acme.example"] = lambda request: Reply.of_json(200, {"tasks": None})
    assert feed.pull()["errors"] == {}


@pytest.mark.parametrize("models", [{"chatgpt": MODEL | {"platform": "xai"}}, {"other": MODEL}])
def test_a_repeat_is_ignored_after_its_model_is_moved_or_removed(feed, models):
    feed.run(offer("t1"))
    feed.add(models=models)
    feed.run(offer("t1"))
    assert (len(feed.gateway.results), feed.billed()) == (1, ["t1"])


def test_a_task_refused_for_its_model_can_be_offered_again_once_the_file_has_it(feed):
    feed.run(offer("t1", model="grok"))
    feed.add(models={"grok": MODEL | {"platform": "xai"}})
    feed.run(offer("t1", model="grok"))
    assert feed.billed() == ["t1"]


@pytest.mark.parametrize(
    "reply",
    [Reply(500), Reply(200, body=b"<html>"), Reply(200, body=b"{}"), Reply(200, body=b"[" * 10**5)],
)
def test_a_broken_gateway_is_reported_and_the_next_partner_is_still_pulled(feed, reply):
    feed.world.web.hosts["acme.example"] = lambda request: reply
    feed.add("other").offer(offer("t1"))
    summary = feed.pull()
    assert (summary["new"], list(summary["errors"])) == (1, ["acme"])
    assert feed.world.telemetry.total("PullErrors") == 1


def test_nobody_is_polled_on_a_fresh_stack(world):
    assert Feed(world).pull(offer("t1"))["partners"] == 0
    assert not world.web.requests


def test_a_partner_whose_settings_cannot_be_read_is_not_polled(feed):
    table = feed.operator.table("FEED_TABLE")
    (item,) = table.query("settings#acme")
    table.write(Update(Key(item["pk"], item["sk"]), set={"json": "{}"}))
    assert "cannot be read" in feed.pull(offer("t1"))["errors"]["acme"]
    assert not feed.world.web.requests


def test_a_removed_partner_is_not_polled_but_its_pulled_tasks_are_seen_through(feed):
    feed.pull(offer("before"))
    assert remove_partner(feed.operator, "acme") == 1
    feed.run(offer("after"))
    assert feed.states() == {"before": "acked"}

    assert remove_partner(feed.operator, "acme") == 0
    stored = feed.operator.aws("ssm").get_parameters_by_path(Path="/sekisho", Recursive=True)
    assert stored["Parameters"] == []


def test_partners_are_taken_in_turn(feed):
    for name in ("acme", "other"):
        gateway = feed.add(name, protocol={"pull": {"page_size": 1}})
        gateway.offer(*(offer(f"t{n}") for n in range(3)))
    feed.pull()
    hosts = [request.header("Host") for request in feed.world.web.requests]
    assert hosts == ["acme.example", "other.example"] * 4


def test_a_scheduled_pass_leaves_an_idle_partner_soon_and_watches_a_busy_one(feed):
    clock = feed.world.clock
    began = clock.time()
    feed.world.invoke("poller")
    assert len(feed.gateway.request_times) == 3
    assert clock.time() - began < 4

    feed.gateway.offer(offer("t1"))
    began = clock.time()
    feed.world.invoke("poller")
    assert 45 < clock.time() - began <= 55
    assert len(feed.gateway.request_times) < 22


def test_a_pull_that_is_told_to_wait_does(feed):
    feed.world.web.hosts["acme.example"] = lambda request: Reply(429, {"Retry-After": "120"})
    for pulls in (1, 1, 2):
        feed.world.invoke("poller")
        assert len(feed.world.web.requests) == pulls
        feed.world.clock.sleep(61)


def test_pulling_stops_while_the_backlog_is_deep(feed):
    feed.add(max_backlog=4, protocol={"pull": {"page_size": 2}})
    summary = feed.pull(*(offer(f"t{n}") for n in range(6)))
    assert (summary["new"], summary["deep_backlogs"]) == (4, 1)
    assert standings(feed.operator) == [("acme", True, 4, 0)]
    feed.flow()
    assert feed.pull()["new"] == 2


def test_one_platforms_backlog_stops_the_others_only_at_the_hard_limit():
    models = {"chatgpt": MODEL, "grok": MODEL | {"platform": "xai"}}
    partner = Partner.model_validate(settings(max_backlog=10, models=models))
    assert not is_deep(partner, Counter(openai=40, xai=9))
    assert is_deep(partner, Counter(openai=10, xai=10))
    assert is_deep(partner, Counter(openai=50))


def test_pulls_and_submits_share_one_limit(feed):
    feed.add(protocol={"pull": {"page_size": 2}})
    for batch in range(2):
        feed.run(*(offer(f"t{batch}.{n}") for n in range(8)))
    assert len(feed.billed()) == 16
    assert feed.gateway.most_in_a_second() == 5
