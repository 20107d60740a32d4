"""Crashes at each resting place, and the sweeper's way out of each."""

import pytest
from botocore.exceptions import EndpointConnectionError

from sekisho.core.items import key_of
from sekisho.core.writes import Delete
from sekisho.feed.answering import LEASE_S, Answering
from sekisho.feed.rate_limits import RateLimiter, platform_rate
from sekisho.feed.states import MOVES, PHASES, State
from sekisho.feed.tasks import Tasks
from sekisho.sandbox.deploy import PROJECT
from tests.support.feed import offer, with_fault


class Crash(BaseException):
    pass


def crash(_write):
    raise Crash


def crash_before(feed, function, state):
    with pytest.raises(Crash):
        with_fault(feed, function, "put_item", f"'state': {{'S': '{state}'}}", crash)


def test_a_task_claimed_but_never_queued_is_queued(feed):
    feed.pull(offer("t1"))
    assert feed.world.invoke("sweeper")["requeued"] == 0  # its message is waiting
    feed.world.sqs.messages.clear()
    assert feed.sweep()["requeued"] == 1
    assert feed.billed() == ["t1"]


def hide_lane_messages(feed):
    """As when an executor has received them, and was killed before it started their tasks."""
    for messages in feed.world.sqs.messages.values():
        for message in messages.values():
            message.visible_at = feed.world.clock.time() + 5400


def test_a_task_that_a_killed_executor_never_started_is_queued_again_after_a_minute(feed):
    feed.pull(offer("t1"))
    hide_lane_messages(feed)
    assert feed.sweep(30)["requeued"] == 0
    assert feed.sweep(30)["requeued"] == 1
    assert feed.provider.prompts == feed.billed() == ["t1"]


def test_behind_a_lanes_backlog_it_is_queued_again_after_fifteen_minutes(feed):
    feed.pull(offer("lost"))
    hide_lane_messages(feed)
    feed.world.clock.sleep(840)
    feed.pull(offer("waiting"))
    assert feed.world.invoke("sweeper")["requeued"] == 0
    assert feed.sweep(60)["requeued"] == 1
    assert feed.billed() == ["lost", "waiting"]


def test_a_task_that_waits_for_its_platforms_rate_limit_is_left_to_its_executor(feed):
    feed.pull(offer("t1"))
    hide_lane_messages(feed)
    limiter = RateLimiter(feed.world.runtime("executor"))
    for _ in range(3):
        limiter.book(platform_rate("openai", 1), feed.world.clock.deadline(600))
    assert feed.sweep(100)["requeued"] == 0


def test_a_dead_executors_task_is_rerun_after_its_lease_three_times_at_most(feed):
    def deadly(request):
        feed.provider(request)
        raise Crash

    feed.world.web.hosts["ai.example"] = deadly
    feed.pull(offer("t1"))
    for attempt in (1, 2, 3):
        with pytest.raises(Crash):
            feed.flow()
        assert feed.sweep(60)["requeued"] == 0
        assert len(feed.provider.asked) == attempt
        feed.world.clock.sleep(LEASE_S)
        feed.world.invoke("sweeper")
    feed.flow()
    assert len(feed.provider.asked) == 3
    assert [result["errorCode"] for result in feed.gateway.results_for("t1")] == ["provider_error"]


def test_an_attempt_that_outlives_its_lease_is_fenced_out(feed):
    feed.provider.answers["t1"] = "the first attempt's"
    feed.pull(offer("t1"))

    def stall(write):
        del feed.world.clients["dynamodb"]
        feed.provider.answers["t1"] = "the second attempt's"
        feed.world.clock.sleep(LEASE_S)
        feed.world.invoke("sweeper")
        rival = Answering(feed.world.runtime("executor"))
        rival.answer(feed.task("t1").ref, feed.world.clock.deadline(60))
        feed.world.clients["dynamodb"] = None
        return write()

    with_fault(feed, "executor", "put_item", "answer#1", stall)
    feed.flow()
    answers = [result["answerContent"] for result in feed.gateway.results_for("t1")]
    assert (answers, feed.billed(), feed.differences()) == (["the second attempt's"], ["t1"], [])


def test_a_stored_answer_is_never_asked_for_again(feed):
    feed.pull(offer("t1"))
    crash_before(feed, "executor", "succeeded")
    feed.sweep(LEASE_S)
    assert feed.provider.prompts == feed.billed() == ["t1"]


def test_an_answer_never_submitted_is_delivered(feed):
    feed.pull(offer("t1"))
    feed.world.deliver("executor")
    feed.world.sqs.messages.clear()
    feed.sweep()
    assert feed.provider.prompts == feed.billed() == ["t1"]


def test_a_stale_submitting_is_in_doubt(feed):
    feed.pull(offer("t1"))
    feed.world.deliver("executor")
    crash_before(feed, "courier", "submitted")
    assert feed.sweep(60)["put_in_doubt"] == 0
    assert feed.sweep(70)["put_in_doubt"] == 1
    feed.sweep(3600)
    assert (feed.states(), len(feed.gateway.results), feed.billed()) == ({"t1": "in_doubt"}, 1, [])


def test_an_answer_delivered_but_not_billed_is_billed_once(feed):
    def unreachable(_write):
        raise EndpointConnectionError(endpoint_url="https://dynamodb.example")

    feed.pull(offer("unposted"))
    feed.world.deliver("executor")
    with_fault(feed, "courier", "transact_write_items", "", unreachable)
    feed.pull(offer("posted"))
    feed.world.deliver("executor")
    crash_before(feed, "courier", "acked")
    assert (set(feed.states().values()), feed.billed()) == ({"submitted"}, ["posted"])
    assert feed.differences() == []

    assert feed.sweep()["closed"] == 2
    assert (set(feed.states().values()), feed.billed()) == ({"acked"}, ["posted", "unposted"])
    assert len(feed.gateway.results) == 2


def test_a_write_refused_by_its_own_first_copy_still_counts(feed):
    def twice(write):
        write()
        return write()

    feed.pull(offer("t1"))
    for function in ("executor", "courier"):
        with_fault(feed, function, "put_item", "task#", twice)
    assert feed.provider.prompts == feed.billed() == ["t1"]
    assert feed.states() == {"t1": "acked"}


def test_a_task_stays_deduplicated_and_audited_after_its_text_has_expired(feed):
    feed.run(offer("t1"))
    feed.world.clock.sleep(91 * 86_400)
    texts = feed.operator.table("FEED_TEXTS_TABLE")
    for item in list(texts.scan()):
        assert item["until"] < feed.world.clock.time()
        texts.write(Delete(key_of(item)))
    feed.run(offer("t1"))
    assert (feed.provider.prompts, len(feed.gateway.results)) == (["t1"], 1)
    assert feed.differences() == []


def test_of_two_who_read_a_task_only_one_can_move_it(feed):
    feed.pull(offer("t1"))
    tasks, task = Tasks(feed.operator), feed.task("t1")
    assert tasks.move(task, State.PULLED)
    assert not tasks.move(task, State.EXECUTING)


def test_every_unfinished_state_is_listed_and_every_move_is_in_the_manual():
    unlisted = {state for state, onward in MOVES.items() if onward} - set(PHASES)
    assert unlisted == {State.REJECTED, State.EXPIRED}  # only the operator moves these
    lines = (PROJECT / "docs/feed.md").read_text().splitlines()
    drawn = {tuple(line.split(":")[0].split()[::2]) for line in lines if " --> " in line}
    moves = {(start, end) for start, onward in MOVES.items() for end in onward if start != end}
    assert {move for move in drawn if "[*]" not in move} == moves
