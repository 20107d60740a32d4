"""The sites that a crawler can buy from, with what it would pay at each."""

from pydantic import BaseModel

from sekisho.core.money import to_yen
from sekisho.core.runtime import Runtime
from sekisho.crawl.crawlers import CRAWLERS, CrawlerType
from sekisho.crawl.fields import Yen
from sekisho.crawl.keys import ApiKey
from sekisho.crawl.onboarding.hosting import path_entrance
from sekisho.crawl.pricing import Tariff, path_prices_for
from sekisho.crawl.records import Page
from sekisho.crawl.sites import Policy, Rule, Site, Sites, SiteStatus

# Keeps a page far below Lambda's 6 MB, even if every site has all the path prices that it may.
_PRICES_PER_PAGE = 5000


class PathOffer(BaseModel):
    pattern: str
    price_jpy: Yen


class Offer(BaseModel):
    """The first of `path_prices` that matches a page replaces `price_jpy`."""

    crawler_model: str
    crawler_type: CrawlerType
    user_agents: list[str]
    price_jpy: Yen
    path_prices: list[PathOffer]


class SiteOffers(BaseModel):
    domain: str
    policy: Policy
    path_entrance_url: str
    offers: list[Offer]


def discover(
    runtime: Runtime, key: ApiKey, *, cursor: str = "", limit: int = 100
) -> Page[SiteOffers]:
    """In order of domain. Sites that block all of the key's crawlers leave a page short."""
    tariff = Tariff.of(runtime.settings)
    page = Sites(runtime).listed(SiteStatus.ACTIVE, cursor=cursor, limit=limit)
    found: list[SiteOffers] = []
    prices = 0
    for site in page.items:
        if prices > _PRICES_PER_PAGE:
            return Page(found, Sites.filing(site).place)
        if offers := _offers(site, key, tariff):
            prices += sum(1 + len(offer.path_prices) for offer in offers)
            entrance = path_entrance(site, runtime.settings)
            found.append(
                SiteOffers(
                    domain=site.domain,
                    policy=site.policy,
                    path_entrance_url=entrance,
                    offers=offers,
                )
            )
    return Page(found, page.cursor)


def _offers(site: Site, key: ApiKey, tariff: Tariff) -> list[Offer]:
    # The empty token is any other User-Agent, which is billed as the key's first model, learning.
    crawlers = [(c.model, c.type, c.token) for c in CRAWLERS if c.model in key.crawler_models]
    crawlers.append((key.crawler_models[0], CrawlerType.LEARNING, ""))
    tokens: dict[tuple[str, CrawlerType, Rule], list[str]] = {}
    for model, kind, token in crawlers:
        tokens.setdefault((model, kind, site.rule_for(token, model)), []).append(token or "*")
    return [
        Offer(
            crawler_model=model,
            crawler_type=kind,
            user_agents=user_agents,
            price_jpy=to_yen(tariff.price_for(site, model, kind) if rule is Rule.CHARGE else 0),
            path_prices=[
                PathOffer(
                    pattern=price.pattern,
                    price_jpy=to_yen(tariff.multiplied(price.price_micro_yen, kind)),
                )
                for price in (path_prices_for(site, model) if rule is Rule.CHARGE else ())
            ],
        )
        for (model, kind, rule), user_agents in tokens.items()
        if rule is not Rule.BLOCK
    ]
