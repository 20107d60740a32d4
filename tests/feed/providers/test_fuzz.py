"""Whatever a platform sends, the feed gets an answer that it can store, or a failure."""

import json
from functools import cache, reduce
from operator import getitem

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sekisho.core import jsontext
from sekisho.core.messages import Reply
from sekisho.feed.providers.answers import Answer
from sekisho.feed.providers.routes import Platform
from tests.support import provider_bodies as bodies
from tests.support.asking import Bench, route

ODD = [None, True, -1, 10**30, 1e308, "", "\ud83d", "https://\ud83d/", "pause_turn", [], {}, [[]]]
VALUES = st.recursive(
    st.sampled_from(ODD) | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2)
    ),
    max_leaves=3,
)
CHARGE = {"input_tokens": 1, "cost": {"total_cost": 0.1}, "cost_in_usd_ticks": 5}
RARER = [
    ("gemini", bodies.interaction({"type": "google_search_call", "arguments": {"queries": ["q"]}})),
    ("anthropic", bodies.message(bodies.block("A", bodies.PAGE), stop_reason="pause_turn")),
    ("anthropic", bodies.message(bodies.search_result({"error_code": "x"}), bodies.block("A"))),
    ("xai", bodies.response(bodies.said("A"), usage=CHARGE, error={"code": 500})),
    (
        "perplexity",
        bodies.response(
            {"type": "search_results", "results": [bodies.PAGE | {"id": 1}]},
            bodies.said("A[1]"),
            usage=CHARGE | {"cost_in_usd_ticks": None},
        ),
    ),
]


@cache
def seeds():
    found = [(platform, json.dumps(body)) for platform, body in RARER]
    for platform in Platform:
        bench = Bench()
        bench.ask(route(platform, web_search=platform not in ("deepseek", "openai_compatible")))
        found.append((platform, bench.sample(bench.web.requests[0]).body))
    return found


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def check(platform, reply):
    outcome = Bench().replying(reply).ask(route(platform))

    assert msgspec.json.decode(jsontext.dumps(outcome), type=type(outcome)) == outcome
    if isinstance(outcome, Answer):
        assert reply.ok and outcome.text.strip()
        assert all(each.url.lower().startswith("http") for each in outcome.references)
    return outcome


def changed(text, path, value):
    body = json.loads(text)
    reduce(getitem, path[:-1], body)[path[-1]] = value
    return json.dumps(body).encode()


def test_every_field_may_hold_any_odd_value():
    for platform, text in seeds():
        for path in paths(json.loads(text)):
            for value in ODD:
                check(platform, Reply(200, [], changed(text, path, value)))


@settings(max_examples=300)
@given(st.data())
def test_a_reply_may_be_changed_anywhere(data):
    platform, text = data.draw(st.sampled_from(seeds()))
    for _ in range(2):
        path = data.draw(st.sampled_from(list(paths(json.loads(text)))))
        text = changed(text, path, data.draw(VALUES))

    check(platform, Reply(200, [], text))


@given(
    st.sampled_from(Platform),
    st.sampled_from([200, 204, 302, 400, 429, 500]),
    st.sampled_from(["", "-1", "nan", "1e999", "9" * 400, "²", "Thu, 01 Jan 99999 00:00:00 GMT"]),
    st.binary(max_size=40),
)
def test_any_bytes_with_any_status_are_a_failure(platform, status, wait, body):
    headers = {"Retry-After": wait, "retry-after-ms": wait}

    assert check(platform, Reply(status, headers, body)).code


@pytest.mark.parametrize("platform", Platform)
@pytest.mark.parametrize("body", [b"[" * 10**6, b" " * (2**23 + 1)], ids=["deep", "large"])
def test_an_outsized_reply_is_a_failure(platform, body):
    assert check(platform, Reply(200, [], body)).code == "provider_error"
