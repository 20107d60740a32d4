"""What people fill in. In a change, a field that is left out stays as it is."""

from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, ValidatorFunctionWrapHandler, WrapValidator

from sekisho.core.errors import Invalid
from sekisho.crawl.fields import (
    AnyCase,
    Count,
    CrawlerName,
    Form,
    Label,
    Rate,
    TypedAmount,
    TypedPrice,
)
from sekisho.crawl.onboarding.addresses import parse_domain, parse_email
from sekisho.crawl.sites import CertificateValidation, Policy, Rule

MAX_RULES = 100


def _pattern(text: str) -> str:
    pattern = text.strip()
    if not pattern.startswith(("/", "*")) or not pattern.isprintable() or "$" in pattern[:-1]:
        raise Invalid(f"{text[:40]!r} is not a path pattern; write it like /news/ or /*.pdf$")
    if "?" in pattern or "#" in pattern:
        raise Invalid("a pattern matches the path alone, so it cannot hold ? or #")
    return pattern if pattern.startswith("/") else f"/{pattern}"


def _no_name_twice(given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    if len(by_name := validate(given)) < len(given):
        raise Invalid("the same crawler is named twice, in different spellings")
    return by_name


class PathPriceForm(Form):
    pattern: Annotated[str, Field(max_length=200, examples=["/news/"]), AfterValidator(_pattern)]
    price_micro_yen: TypedPrice = Field(alias="price_jpy")
    crawler_model: CrawlerName | None = None


def _no_pattern_twice(prices: list[PathPriceForm]) -> list[PathPriceForm]:
    if len({(price.pattern, price.crawler_model) for price in prices}) < len(prices):
        raise Invalid("the same pattern has two prices for the same crawlers")
    return prices


_AT_MOST = Field(max_length=MAX_RULES)

Domain = Annotated[str, Field(examples=["example.com"]), AfterValidator(parse_domain)]
Email = Annotated[str, Field(examples=["name@example.com"]), AfterValidator(parse_email)]
ModelPrices = Annotated[dict[CrawlerName, TypedPrice], _AT_MOST, WrapValidator(_no_name_twice)]
PathPrices = Annotated[list[PathPriceForm], _AT_MOST, AfterValidator(_no_pattern_twice)]
CrawlerRules = Annotated[
    dict[CrawlerName, Annotated[Rule, AnyCase]], _AT_MOST, WrapValidator(_no_name_twice)
]
CrawlerModels = Annotated[
    list[CrawlerName],
    Field(min_length=1, max_length=MAX_RULES),
    AfterValidator(lambda names: list(dict.fromkeys(names))),
]


class NewSite(Form):
    domain: Domain
    owner_email: Email
    plan: Label = "standard"
    pricing_overrides: ModelPrices | None = None
    origin: str | None = None
    policy: Annotated[Policy, AnyCase] = Policy.OPEN


class SiteChange(Form):
    """A map or a list replaces the whole of the one before."""

    OPERATOR_ONLY: ClassVar[set[str]] = {"plan", "site_rps"}

    owner_email: Email | None = None
    origin: str | None = None
    policy: Annotated[Policy, AnyCase] | None = None
    pricing_overrides: ModelPrices | None = None
    path_prices: PathPrices | None = None
    crawler_rules: CrawlerRules | None = None
    certificate_validation: Annotated[CertificateValidation, AnyCase] | None = None
    plan: Label | None = None
    site_rps: Rate | None = None


class NewKey(Form):
    company_name: Label
    contact_email: Email
    crawler_models: CrawlerModels
    expected_monthly_crawls: Count = 0
    billing_plan: Label = "standard"
    monthly_cap_micro_yen: TypedAmount | None = Field(None, alias="monthly_cap_jpy")


class KeyLimits(Form):
    free_tier_limit: Count | None = None
    key_rps: Rate | None = None
    ip_rpm: Rate | None = None


class KeyChange(KeyLimits):
    """A `monthly_cap_jpy` of null removes the cap."""

    OPERATOR_ONLY: ClassVar[set[str]] = {
        *KeyLimits.model_fields,
        "company_name",
        "crawler_models",
        "billing_plan",
    }

    contact_email: Email | None = None
    monthly_cap_micro_yen: TypedAmount | None = Field(None, alias="monthly_cap_jpy")
    company_name: Label | None = None
    crawler_models: CrawlerModels | None = None
    billing_plan: Label | None = None


class UrlForm(Form):
    url: str = Field(examples=["https://example.com/"])
