"""Real vendors' replies, through the whole of `Providers`."""

import json

import pytest

from sekisho.core.messages import Reply
from tests.support.asking import route
from tests.support.provider_bodies import block, message

# The text's first words, its references, its tokens in and out, and the model that answered.
ANSWERS = {
    "anthropic-web-search": ("Based on the search", 2, 27118, 600, "claude-sonnet-4-20250514"),
    "bedrock-nova-grounding": ("The latest stable Ruby", 3, 141, 322, "a-model"),
    "deepseek-reasoning": ('The word "strawberry"', 0, 18, 345, "deepseek-reasoner"),
    "gemini-grounding": ("## Weather in San", 3, 136, 414, "gemini-2.5-pro"),
    "gemini-interactions-search": ("Here's a look", 4, 151, 1222, "gemini-2.5-flash"),
    "openai-web-search": ("Short answer first", 7, 19681, 3773, "gpt-5-mini-2025-08-07"),
    "openrouter-sonar-citations": ("**Ruby** is", 10, 7, 236, "perplexity/sonar"),
    "perplexity-agent-web-search": ("The official TypeScript", 1, 3007, 36, "openai/gpt-6-luna"),
    "xai-web-search": ("**The latest stable Ruby", 1, 5913, 364, "grok-4.3"),
}
FAILURES = {
    "anthropic-pause-turn": ("provider_error", 4),
    "anthropic-refusal": ("refused", 1),
    "gemini-error-429": ("provider_error", 3),
    "gemini-max-tokens-empty": ("empty_answer", 1),
    "gemini-safety-block": ("refused", 1),
    "openai-error-quota": ("quota_exhausted", 1),
    "perplexity-sonar-legacy": ("provider_error", 3),
}


@pytest.fixture
def replay(bench, recorded):
    def ask(name, *later):
        body = (recorded / "providers" / f"{name}.json").read_bytes()
        platform = name.partition("-")[0].replace("openrouter", "openai_compatible")
        reply = Reply(429 if "error" in name else 200, [], body)
        return bench.replying(reply, *later).ask(route(platform))

    return ask


def test_no_recording_is_left_out(recorded):
    assert {path.stem for path in recorded.glob("providers/*.json")} == {*ANSWERS, *FAILURES}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_recorded_answer_is_read(replay, name):
    answer = replay(name)

    opening, *expected = ANSWERS[name]
    tokens = answer.usage.input_tokens, answer.usage.output_tokens
    assert answer.text.startswith(opening)
    assert [len(answer.references), *tokens, answer.model_used] == expected
    for each in answer.references:
        assert " " not in each.url and "utm_" not in each.url and not each.title.isdigit()


@pytest.mark.parametrize("name", FAILURES)
def test_a_recorded_failure_is_named(replay, name):
    failure = replay(name)

    assert (failure.code, failure.calls) == FAILURES[name]


@pytest.mark.parametrize(
    ("name", "micro_usd"),
    [
        ("openai-web-search", 21_632),  # 15,969 x 0.25 + 3,712 x 0.025 + 3,773 x 2 + one search
        ("perplexity-agent-web-search", 1190),
        ("xai-web-search", 16_151),
        ("anthropic-web-search", None),
    ],
)
def test_a_recorded_answer_has_its_cost(replay, name, micro_usd):
    assert replay(name).cost_micro_usd == micro_usd


def test_the_markers_in_openrouters_text_lead_to_their_references(replay):
    references = replay("openrouter-sonar-citations").references

    assert [each.number for each in references] == [1, 2, 3, 4, 5, None, None, 8, None, None]


def test_the_recorded_pause_is_sent_back_whole(replay, bench, recorded):
    answer = replay("anthropic-pause-turn", message(block("Done.")))

    paused = json.loads((recorded / "providers/anthropic-pause-turn.json").read_bytes())
    assert bench.sent[1]["messages"][1] == {"role": "assistant", "content": paused["content"]}
    assert (answer.text, answer.usage.input_tokens) == ("Done.", 401_468 + 1000)
