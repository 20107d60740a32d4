import msgspec
import pytest

from sekisho.feed.market import Market
from sekisho.feed.providers.answers import Question
from sekisho.feed.providers.routes import Route
from tests.support.asking import route


@pytest.mark.parametrize(
    ("platform", "base_url", "url"),
    [
        ("openai", "", "https://api.openai.com/v1/responses"),
        ("openai", " https://ai.example/x/ ", "https://ai.example/x/responses"),
        ("openai", "https://ai.example/v1/responses", "https://ai.example/v1/responses"),
        ("anthropic", "", "https://api.anthropic.com/v1/messages"),
        ("anthropic", "https://api.anthropic.com/", "https://api.anthropic.com/v1/messages"),
        ("perplexity", "", "https://api.perplexity.ai/v1/responses"),
        ("xai", "", "https://api.x.ai/v1/responses"),
        ("deepseek", "", "https://api.deepseek.com/chat/completions"),
        (
            "gemini",
            "",
            "https://generativelanguage.googleapis.com/v1beta/models/a-model:generateContent",
        ),
    ],
)
def test_a_request_goes_to_the_platform_or_to_the_base_url(bench, platform, base_url, url):
    bench.web.hosts[url.split("/")[2]] = bench.sample

    assert bench.ask(route(platform, base_url=base_url)).text
    assert bench.web.requests[0].url == url


@pytest.mark.parametrize(
    ("platform", "region", "location"),
    [
        ("openai", "", {"type": "approximate"}),  # none at all would mean the United States
        ("openai", "TH", {"type": "approximate", "country": "TH"}),
        ("anthropic", "TH", {"type": "approximate", "country": "TH"}),
        ("perplexity", "TH", {"country": "TH"}),
        ("xai", "TH", None),
    ],
)
def test_search_is_told_the_country_in_the_platforms_own_way(bench, platform, region, location):
    bench.ask(route(platform), question=Question("Which?", market=Market(region)))

    assert bench.sent[0]["tools"][0].get("user_location") == location
    assert bench.sent[0].get("store") is (None if platform == "anthropic" else False)


def test_perplexity_is_made_to_search(bench):
    bench.ask(route("perplexity"))

    assert bench.sent[0]["tool_choice"] == "required"


@pytest.mark.parametrize("interactions", [False, True])
def test_gemini_searches_when_a_route_opts_in(bench, interactions):
    opted_in = route("gemini", web_search=True, interactions=interactions, max_output_tokens=900)

    answer = bench.ask(opted_in)

    assert (len(answer.references), answer.usage.searches) == (2, 1)
    assert bench.web.requests[0].url.endswith("/interactions") == interactions


def test_bedrock_without_a_key_signs_with_the_role_in_the_models_own_geography(bench):
    host = "bedrock-runtime.us-east-1.amazonaws.com"
    bench.web.hosts[host] = bench.sample

    answer = bench.ask(
        route("bedrock", model="us.amazon.nova-2-lite-v1:0", api_key="", base_url="")
    )

    (request,) = bench.web.requests
    assert request.url == f"https://{host}/model/us.amazon.nova-2-lite-v1%3A0/converse"
    assert "/us-east-1/bedrock/aws4_request" in request.header("Authorization")
    assert request.header("X-Amz-Security-Token") == "session-token"
    assert len(answer.references) == 2


@pytest.mark.parametrize(
    ("model", "region"),
    [
        ("jp.anthropic.a-model", "ap-northeast-1"),
        ("global.anthropic.a-model", "ap-northeast-1"),
        ("au.anthropic.a-model", "ap-southeast-2"),
        ("eu.anthropic.a-model", "eu-central-1"),
        ("arn:aws:bedrock:us-west-2:123456789012:application-inference-profile/a", "us-west-2"),
    ],
)
def test_bedrock_is_called_in_a_region_that_serves_the_model(bench, model, region):
    bench.web.hosts[f"bedrock-runtime.{region}.amazonaws.com"] = bench.sample

    assert bench.ask(route("bedrock", model=model, base_url="")).model_used == model


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"platform": "openai_compatible"}, "needs a base_url"),
        ({"platform": "deepseek", "web_search": True}, "no web_search"),
        ({"base_url": "https://user:secret@ai.example"}, "base_url"),
        ({"api_key": "secret\nX-Other: 1"}, "api_key"),
        ({"model": " "}, "model"),
        ({"aws_region": "us-east-1"}, "only for the platform bedrock"),
        ({"platform": "bedrock", "aws_region": "a.example/"}, "like us-east-1"),
        ({"interactions": True}, "only for the platform gemini"),
        ({"price": {"input_usd": -1, "output_usd": 1}}, "input_usd"),
    ],
)
def test_a_mistaken_route_is_refused_by_name_without_its_secret(fields, cause):
    with pytest.raises(msgspec.ValidationError, match=cause) as refusal:
        msgspec.convert({"platform": "openai", "model": "m"} | fields, Route)

    assert "secret" not in str(refusal.value)
