import pytest

from sekisho.feed.market import Market
from sekisho.feed.providers.answers import Question
from sekisho.sandbox.samples.provider import Behaviour, SampleProvider
from tests.support.asking import route
from tests.support.provider_bodies import block, error, message, response, said

FINE = response(said("Yes."))
FALLBACK = route("anthropic", base_url="https://other.example/v1")
PER_MINUTE = "You exceeded your current quota, please check your plan and billing details."


@pytest.fixture
def other(bench):
    sample = bench.web.hosts["other.example"] = SampleProvider(bench.clock)
    return sample


@pytest.mark.parametrize("status", [408, 429, 500, 503, 529])
def test_a_transient_error_is_tried_three_times_and_then_falls_back(bench, other, status):
    answer = bench.replying(error(status)).ask(route(), FALLBACK)

    assert (answer.platform, answer.route_index, len(bench.sent)) == ("anthropic", 1, 4)
    assert bench.telemetry.total("ProviderFallbacks") == 1


@pytest.mark.parametrize("status", [301, 400, 401, 402, 403, 404, 422])
def test_a_lasting_error_is_neither_retried_nor_passed_to_the_fallback(bench, other, status):
    assert bench.replying(error(status)).ask(route(), FALLBACK).calls == 1
    assert not other.asked


@pytest.mark.parametrize(
    "reply",
    [
        error(429, {"code": "insufficient_quota"}),
        error(429, {"code": "project_spend_limit_exceeded"}),
        error(429, {"details": {"error_code": "enforced_spend_limit_reached"}}),
        error(400, {"message": "You have reached your specified API usage limits."}),
        error(400, {"message": "Your credit balance is too low to access the API."}),
        error(403, "Your team 12ab has used all available credits or reached its spending limit."),
        error(429, {"details": [{"violations": [{"quotaId": "GenerateRequestsPerDayPerModel"}]}]}),
        error(402),
    ],
)
def test_an_account_out_of_money_is_asked_once_and_counted(bench, other, reply):
    failure = bench.replying(reply).ask(route(), FALLBACK)

    assert (failure.code, failure.calls, failure.cost_micro_usd) == ("quota_exhausted", 1, 0)
    assert bench.telemetry.total("ProviderAccountProblems") == 1


@pytest.mark.parametrize(
    ("reply", "wait_s"),
    [
        (error(429, retry_after="17"), 17),
        (error(429, retry_after="17", retry_after_ms="2500"), 2.5),
        (error(429, {"message": PER_MINUTE, "details": [{"retryDelay": "34.4s"}]}), 34.4),
    ],
)
def test_the_wait_that_a_platform_asks_for_is_kept(bench, reply, wait_s):
    assert bench.replying(reply, FINE).ask().text == "Yes."
    assert bench.elapsed_s == pytest.approx(wait_s, abs=0.01)


@pytest.mark.parametrize(
    "reply", [error(429, retry_after="600"), error(500, x_should_retry="false")]
)
def test_when_a_retry_is_pointless_the_fallback_is_asked_at_once(bench, other, reply):
    assert bench.replying(reply).ask(route(), FALLBACK).route_index == 1
    assert (len(bench.sent), bench.elapsed_s) == (2, 0)


def test_a_stalled_primary_leaves_time_for_the_fallback_within_one_deadline(bench, other):
    bench.sample.always(None, Behaviour.STALL)
    other.always(None, Behaviour.STALL)

    failure = bench.ask(route(), FALLBACK, within_s=100)

    assert (failure.code, failure.calls, failure.cost_micro_usd) == ("provider_timeout", 2, None)
    assert other.asked[0].at - bench.sample.asked[0].at == pytest.approx(60, abs=1)
    assert bench.elapsed_s == pytest.approx(100, abs=1)


def test_every_request_waits_for_its_own_platforms_turn(bench, other):
    turns = []
    bench.sample.script(None, Behaviour.HANG_UP, Behaviour.THROTTLE, Behaviour.FAIL)

    bench.ask(route(), FALLBACK, before_call=lambda platform, _: not turns.append(platform))

    assert turns == ["openai"] * 3 + ["anthropic"]


def test_nothing_is_sent_without_a_turn_or_time_or_a_key(bench):
    failures = [
        bench.ask(before_call=lambda *_: False),
        bench.ask(within_s=0.5),
        bench.ask(route(api_key="", base_url="")),
    ]

    assert [each.calls for each in failures] == [0, 0, 0]
    assert not bench.sent


def test_a_country_that_the_search_tool_refuses_is_left_to_the_instruction(bench):
    refusal = error(400, {"message": "tools.0.web_search_20250305: Country code SG is unsupported"})
    question = Question("Which?", market=Market("SG", "en"))

    answer = bench.replying(refusal, message(block("Yes."))).ask(
        route("anthropic"), question=question
    )

    assert ["user_location" in sent["tools"][0] for sent in bench.sent] == [True, False]
    assert answer.text == "Yes." and "Singapore" in bench.sent[1]["system"]
    assert [line.get("country") for line in bench.telemetry.lines] == ["SG"]
