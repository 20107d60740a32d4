from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sekisho.core.messages import Reply
from sekisho.feed.providers.costs import price_lists
from sekisho.feed.providers.routes import Platform, Price
from sekisho.sandbox.samples.provider import Behaviour
from tests.support.asking import Bench, route
from tests.support.provider_bodies import completion, response, said, searched

PRICE = Price(Decimal(2), Decimal(10))


def cost(bench, *output, price=None, **fields):
    body = response(*output, said("Yes."), **fields)
    return bench.replying(body).ask(route(model="gpt-6-luna", price=price)).cost_micro_usd


def test_every_price_list_has_a_platform_a_source_and_a_date():
    assert price_lists()
    for platform, listed in price_lists().items():
        assert Platform(platform) and listed.source and date.fromisoformat(listed.as_of)


def test_the_list_prices_tokens_and_searches_but_not_pages_opened(bench):
    output = searched(), searched(), searched(action="open_page")

    assert cost(bench, *output, model="gpt-6-luna-2026-09-22") == 100 + 50 + 20_000


@pytest.mark.parametrize(
    "fields",
    [
        {"model": "gpt-6-luna-pro"},
        {"model": "gpt-6-luna", "usage": None},
        {"model": "gpt-6-luna", "usage": {"input_tokens": 272_001}},
    ],
)
def test_a_cost_that_the_list_cannot_give_is_unknown(bench, fields):
    assert cost(bench, **fields) is None


def test_a_routes_price_comes_before_a_stated_charge_which_comes_before_the_list(bench):
    usage = {"input_tokens": 1000, "output_tokens": 100, "cost": {"total_cost": 0.00119}}

    assert cost(bench, model="gpt-6-luna", usage=usage) == 1190
    assert cost(bench, model="gpt-6-luna", usage=usage, price=PRICE) == 3000


def test_a_search_without_a_price_makes_the_whole_cost_unknown(bench):
    assert cost(bench, searched(), price=PRICE) is None


def test_replies_that_were_thrown_away_still_cost(bench):
    useless = response(searched("failed"), said("Sorry."))

    assert (
        bench.replying(useless, response(said("Yes."))).ask(route(price=PRICE)).cost_micro_usd
        == 6000
    )
    assert bench.replying(response(said(" "))).ask(route(price=PRICE)).cost_micro_usd == 3000


def test_a_reply_that_was_lost_makes_the_cost_unknown(bench):
    bench.sample.script(None, Behaviour.HANG_UP)

    answer = bench.ask(route(model="gpt-6-luna"))

    assert answer.text and answer.cost_micro_usd is None


@pytest.mark.parametrize(
    "first",
    [
        Reply(200, [], b'{"output": [{"type": "mess'),
        response(searched("failed"), said("Sorry."), usage=None),
        response(said("Ye"), status="incomplete", usage=None),
    ],
    ids=["unreadable", "discarded", "cut off"],
)
def test_a_useless_reply_without_token_counts_makes_the_cost_unknown(bench, first):
    outcome = bench.replying(first, response(said("Yes."))).ask(route(price=PRICE))

    assert outcome.cost_micro_usd is None


@pytest.mark.parametrize(
    ("is_byok", "upstream_usd", "micro_usd"),
    [(False, 0.02, 1000), (True, 0.02, 21_000), (True, None, None)],
)
def test_openrouters_charge_includes_what_a_vendors_own_key_paid(
    bench, is_byok, upstream_usd, micro_usd
):
    details = {"upstream_inference_cost": upstream_usd}
    usage = {"prompt_tokens": 9, "cost": 0.001, "is_byok": is_byok, "cost_details": details}

    answer = bench.replying(completion("Yes.") | {"usage": usage}).ask(route("openai_compatible"))

    assert answer.cost_micro_usd == micro_usd


@given(st.integers(1, 10**7), st.integers(0, 10**7), st.integers(0, 10**6))
def test_a_cost_is_exact_and_rounds_up(tokens_in, tokens_out, mills):
    price = Price(Decimal(mills) / 1000, Decimal(mills) / 500)
    usage = {"input_tokens": tokens_in, "output_tokens": tokens_out}

    exact_nano_usd = (tokens_in + 2 * tokens_out) * mills
    assert 0 <= cost(Bench(), price=price, usage=usage) * 1000 - exact_nano_usd < 1000
