"""What the partner and the operator are told when a platform gives no answer."""

import pytest

from sekisho.sandbox.samples.provider import Behaviour, SampleProvider
from tests.support.asking import KEY, route
from tests.support.provider_bodies import error, generated


@pytest.mark.parametrize(
    ("platform", "reply"),
    [
        ("openai", error(400, {"code": "invalid_prompt"})),
        ("anthropic", error(400, {"message": "Output blocked by content filtering policy"})),
        ("deepseek", error(400, {"message": "Content Exists Risk"})),
        ("xai", error(403, "Content violates usage guidelines. Failed check: SAFETY_CHECK_TYPE")),
        ("openai_compatible", error(403, {"message": "Your input was flagged for 'violence'."})),
    ],
)
def test_a_safety_block_sent_as_an_error_is_a_refusal_and_no_alarm(bench, platform, reply):
    assert bench.replying(reply).ask(route(platform)).code == "refused"
    assert bench.telemetry.total("ProviderAccountProblems") == 0


@pytest.mark.parametrize(
    ("platform", "reply", "advice"),
    [
        ("openai", error(400, {"code": "model_not_found"}), "check the model"),
        ("deepseek", error(400, {"message": "Model Not Exist"}), "check the model"),
        ("bedrock", error(400, "The provided model identifier is invalid."), "check the model"),
        ("bedrock", error(400, "on-demand throughput isn't supported"), "inference profile"),
        ("bedrock", error(403), "may use the model"),
        ("openai", error(400, "The web search tool is not supported."), "web_search = false"),
        ("openai", error(308), "base_url"),
        ("gemini", generated(finishReason="PUP_LIMITED_DISABLED"), "the account"),
    ],
)
def test_what_would_fail_every_task_is_explained_and_alarmed(bench, platform, reply, advice):
    failure = bench.replying(reply).ask(route(platform))

    assert (failure.code, failure.calls) == ("provider_error", 1)
    assert advice in failure.message
    assert bench.telemetry.total("ProviderAccountProblems") == 1


@pytest.mark.parametrize("platform", ["openai", "anthropic", "gemini", "deepseek", "bedrock"])
def test_an_answer_that_ran_out_of_tokens_names_the_setting(bench, platform):
    bench.sample.always(None, Behaviour.CUT_OFF)

    assert "max_output_tokens, or the server's own limit" in bench.ask(route(platform)).message


def test_a_key_that_the_platform_quotes_goes_no_further(bench):
    bench.web.hosts["ai.example"] = SampleProvider(bench.clock, api_key="another")

    failure = bench.ask()

    assert failure.message == "openai answered 401 (invalid_api_key): check the key"
    assert KEY not in f"{bench.telemetry.lines}{route()}"
