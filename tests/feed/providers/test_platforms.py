"""What holds for every platform, against the sample provider."""

import pytest

from sekisho.feed.market import market_for
from sekisho.feed.providers.answers import Question
from sekisho.feed.providers.routes import Platform
from sekisho.sandbox.samples.provider import Behaviour
from tests.support.asking import KEY, QUESTION, route

pytestmark = pytest.mark.parametrize("platform", Platform)

SEARCHING = ("openai", "anthropic", "perplexity", "xai")


def test_the_prompt_goes_out_untouched_and_the_context_goes_beside_it(bench, platform):
    prompt = ' \ufeffｶﾞｲﾄﾞ e\u0301 "{x}" <b>\\n\r\n\t👩🏽‍🔬\x00 '
    question = Question(prompt, "Anessa", market_for("Thailand", None))

    answer = bench.ask(route(platform, max_output_tokens=900), question=question)

    (asked,) = bench.sample.asked
    assert (asked.prompt, asked.model, asked.key) == (prompt, "a-model", KEY)
    assert all(word in asked.system for word in ('"Anessa"', "Thailand", "in Thai.", "THB"))
    assert b"900" in bench.web.requests[0].body
    assert answer.text.endswith(prompt)
    assert (answer.platform, answer.model_used, answer.route_index) == (platform, "a-model", 0)
    assert answer.usage.input_tokens > 0 and answer.usage.output_tokens > 0


def test_search_is_on_where_it_exists_and_may_be_resold(bench, platform):
    answer = bench.ask(route(platform))

    expected = (2, 1) if platform in SEARCHING else (0, 0)
    assert (len(answer.references), answer.usage.searches) == expected


def test_search_can_be_turned_off(bench, platform):
    assert bench.ask(route(platform, web_search=False)).references == ()
    assert not {"tools", "toolConfig", "tool_choice"} & bench.sent[0].keys()


@pytest.mark.parametrize(
    ("behaviour", "code"),
    [
        (Behaviour.REFUSE, "refused"),
        (Behaviour.EMPTY, "empty_answer"),
        (Behaviour.CUT_OFF, "provider_error"),
        (Behaviour.NO_QUOTA, "quota_exhausted"),
        (Behaviour.STALL, "provider_timeout"),
    ],
)
def test_what_is_not_an_answer_fails_after_one_call(bench, platform, behaviour, code):
    bench.sample.always(None, behaviour)

    failure = bench.ask(route(platform))

    assert (failure.code, failure.calls, len(bench.sample.asked)) == (code, 1, 1)


@pytest.mark.parametrize("blank", [" \n\t", "\u3000", "\u200b\ufeff"])
def test_a_blank_answer_is_empty(bench, platform, blank):
    bench.sample.answers[QUESTION.prompt] = blank

    assert bench.ask(route(platform)).code == "empty_answer"
