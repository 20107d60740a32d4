"""What a crawl costs, and how much of that the publisher gets."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from sekisho.core.money import scale
from sekisho.core.settings import Settings
from sekisho.crawl import paths
from sekisho.crawl.crawlers import CrawlerType
from sekisho.crawl.sites import PathPrice, Site


@dataclass(frozen=True)
class Tariff:
    """The operator's settings."""

    default_micro_yen: int
    multipliers: Mapping[CrawlerType, Decimal]
    publisher_share: Decimal

    @classmethod
    def of(cls, settings: Settings) -> "Tariff":
        factors = map(Decimal, settings.text("CRAWL_MULTIPLIERS").split(","))
        return cls(
            settings.micro_yen("CRAWL_PRICE_JPY"),
            dict(zip(CrawlerType, factors, strict=True)),
            settings.decimal("PUBLISHER_SHARE_PERCENT") / 100,
        )

    def price_for(self, site: Site, model: str, kind: CrawlerType, path: str = "") -> int:
        """In micro-yen. Without a `path`, the price of a page that has no price of its own."""
        usual = site.model_prices_micro_yen.get(model, self.default_micro_yen)
        rules = path_prices_for(site, model)
        return self.multiplied(_dearest(rules, path, usual) if rules and path else usual, kind)

    def multiplied(self, base_micro_yen: int, kind: CrawlerType) -> int:
        return scale(base_micro_yen, self.multipliers[kind])

    def share_of(self, price_micro_yen: int) -> int:
        return scale(price_micro_yen, self.publisher_share)


def path_prices_for(site: Site, model: str) -> list[PathPrice]:
    """In order of precedence: the longest pattern first, and then the one that names the model."""
    rules = (rule for rule in site.path_prices if rule.crawler_model in ("", model))
    return sorted(rules, key=lambda rule: (-len(rule.pattern), not rule.crawler_model))


def _dearest(rules: list[PathPrice], path: str, usual: int) -> int:
    """The highest price of any page that the origin could return for `path`."""
    patterns, prices = [rule.pattern for rule in rules], []
    for reading in paths.readings(path):
        own = paths.first_match(patterns, [reading])
        prices.append(usual if own is None else rules[own].price_micro_yen)
        # A rule for another name of the page counts too, unless a more exact one covers this name.
        other = paths.first_match(patterns, paths.aliases(reading), any_case=True)
        if other is not None:
            prices.append(rules[other].price_micro_yen)
    return max(prices)
