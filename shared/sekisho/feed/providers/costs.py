"""The estimated AI cost, in millionths of a US dollar. An unknown cost is None, never 0."""

import math
import re
import tomllib
from decimal import Decimal
from functools import cache
from importlib.resources import files

import msgspec

from sekisho.feed.providers.answers import Usage
from sekisho.feed.providers.routes import Price, Route

_SNAPSHOT_DATE = re.compile(r"-20[0-9]{2}-?[0-9]{2}-?[0-9]{2}$")


class PriceList(msgspec.Struct, forbid_unknown_fields=True):
    source: str
    as_of: str
    models: dict[str, Price]
    up_to_input_tokens: int | None = None  # a longer request is charged at other rates


def cost_micro_usd(route: Route, model_used: str, usage: Usage) -> int | None:
    """For one reply: by the route's own price, else as the platform states, else by its list."""
    if route.price is None and usage.reported_micro_usd is not None:
        return usage.reported_micro_usd
    price = route.price or _listed(route, model_used, usage)
    if price is None or not usage.input_tokens:  # no request has none: the server does not count
        return None
    if usage.searches and price.search_usd is None:
        return None
    cached = min(usage.cached_tokens, usage.input_tokens)
    cached_usd = price.input_usd if price.cached_input_usd is None else price.cached_input_usd
    return math.ceil(
        (usage.input_tokens - cached) * price.input_usd
        + cached * cached_usd
        + usage.output_tokens * price.output_usd
        + usage.searches * (price.search_usd or 0) * 1000
    )


@cache
def price_lists() -> dict[str, PriceList]:
    text = files(__package__).joinpath("prices.toml").read_text("utf-8")
    return msgspec.convert(tomllib.loads(text, parse_float=Decimal), dict[str, PriceList])


def _listed(route: Route, model_used: str, usage: Usage) -> Price | None:
    listed = price_lists().get(route.platform)
    if not listed or usage.input_tokens > (listed.up_to_input_tokens or math.inf):
        return None
    return listed.models.get(model_used) or listed.models.get(_SNAPSHOT_DATE.sub("", model_used))
