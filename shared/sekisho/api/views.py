"""Sites, keys and webhooks as their owners see them. No hash or salt is part of a view."""

from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from pydantic import AfterValidator, BaseModel

from sekisho.api.parameters import cursor_for
from sekisho.core import jsontext
from sekisho.core.money import to_yen
from sekisho.core.settings import Settings
from sekisho.crawl.crawlers import CRAWLERS
from sekisho.crawl.fields import Yen
from sekisho.crawl.keys import ApiKey, Directory, KeyStatus
from sekisho.crawl.onboarding import directories, hosting, publishers
from sekisho.crawl.onboarding.proof import Challenge
from sekisho.crawl.sites import (
    CertificateValidation,
    HostingStatus,
    Policy,
    Rule,
    Site,
    SiteStatus,
)
from sekisho.crawl.webhooks.deliveries import Delivery, DeliveryStatus

COMPANY_BY_MODEL = {crawler.model: crawler.company for crawler in CRAWLERS}

_TOKENS = {crawler.token.lower() for crawler in CRAWLERS}


Shown = TypeVar("Shown")


class Listing(BaseModel, Generic[Shown]):
    """Pass `next_cursor` as `cursor` for the next page, until it is null."""

    items: list[Shown]
    next_cursor: Annotated[str | None, AfterValidator(cursor_for)]


class PathPriceView(BaseModel):
    pattern: str
    price_jpy: Yen
    crawler_model: str | None


class HostingView(BaseModel):
    status: HostingStatus
    detail: str


class SiteView(BaseModel):
    """`verification` is there while the domain is unproved."""

    site_id: str
    domain: str
    status: SiteStatus
    owner_email: str
    plan: str
    origin: str
    policy: Policy
    pricing_overrides: dict[str, Yen]
    path_prices: list[PathPriceView]
    crawler_rules: dict[str, Rule]
    unknown_crawlers: list[str]
    site_rps: int
    verification: Challenge | None
    gateway_cname: str
    dns_instruction: str
    path_entrance_url: str
    certificate_validation: CertificateValidation
    hosting: HostingView
    created_at: datetime


class DirectoryView(BaseModel):
    url: str
    verification: Challenge | None
    key_ids: list[str]
    fetched_at: datetime | None
    error: str | None


class KeyView(BaseModel):
    api_key_id: str
    status: KeyStatus
    company_name: str
    contact_email: str
    crawler_models: list[str]
    expected_monthly_crawls: int
    billing_plan: str
    free_tier_limit: int
    key_rps: int
    ip_rpm: int
    monthly_cap_jpy: Yen | None
    directory: DirectoryView | None
    created_at: datetime


class AttemptView(BaseModel):
    at: datetime
    status_code: int | None
    error: str | None


class DeliveryView(BaseModel):
    delivery_id: str
    event: str
    status: DeliveryStatus
    payload: dict[str, Any]
    attempt_count: int
    last_attempts: list[AttemptView]
    next_attempt_at: datetime | None


def site_view(site: Site, settings: Settings) -> SiteView:
    return SiteView(
        site_id=site.id,
        domain=site.domain,
        status=site.status,
        owner_email=site.owner_email,
        plan=site.plan,
        origin=site.origin,
        policy=site.policy,
        pricing_overrides={name: to_yen(p) for name, p in site.model_prices_micro_yen.items()},
        path_prices=[
            PathPriceView(
                pattern=price.pattern,
                price_jpy=to_yen(price.price_micro_yen),
                crawler_model=price.crawler_model or None,
            )
            for price in site.path_prices
        ],
        crawler_rules=site.crawler_rules,
        unknown_crawlers=unknown_crawlers(site),
        site_rps=site.site_rps,
        verification=publishers.challenge_for(site) if site.status is SiteStatus.PENDING else None,
        gateway_cname=settings.text("GATEWAY_CNAME"),
        dns_instruction=hosting.dns_instruction(site, settings),
        path_entrance_url=hosting.path_entrance(site, settings),
        certificate_validation=site.certificate_validation,
        hosting=HostingView(status=site.hosting.status, detail=site.hosting.detail),
        created_at=site.created_at,
    )


def key_view(key: ApiKey) -> KeyView:
    cap = key.monthly_cap_micro_yen
    return KeyView(
        api_key_id=key.id,
        status=key.status,
        company_name=key.company_name,
        contact_email=key.contact_email,
        crawler_models=list(key.crawler_models),
        expected_monthly_crawls=key.expected_monthly_crawls,
        billing_plan=key.billing_plan,
        free_tier_limit=key.free_tier_limit,
        key_rps=key.key_rps,
        ip_rpm=key.ip_rpm,
        monthly_cap_jpy=None if cap is None else to_yen(cap),
        directory=_directory_view(key.id, key.directory) if key.directory else None,
        created_at=key.created_at,
    )


def delivery_view(delivery: Delivery) -> DeliveryView:
    return DeliveryView(
        delivery_id=delivery.id,
        event=delivery.event,
        status=delivery.status,
        payload=jsontext.loads(delivery.body),
        attempt_count=delivery.attempt_count,
        last_attempts=[
            AttemptView(at=attempt.at, status_code=attempt.status_code, error=attempt.error or None)
            for attempt in delivery.last_attempts
        ],
        next_attempt_at=delivery.due_at,
    )


def _directory_view(key_id: str, directory: Directory) -> DirectoryView:
    return DirectoryView(
        url=directory.url,
        verification=None if directory.proven else directories.challenge_for(key_id, directory),
        key_ids=sorted(directory.public_keys),
        fetched_at=directory.fetched_at,
        error=directory.error or None,
    )


def unknown_crawlers(site: Site) -> list[str]:
    """Perhaps misspelt. They are not refused, because a key can bring a model of its own."""
    priced = {*site.model_prices_micro_yen, *(price.crawler_model for price in site.path_prices)}
    return sorted((priced | (site.crawler_rules.keys() - _TOKENS)) - {"", *COMPANY_BY_MODEL})
