"""A publisher's site. The proxy imports this on a cold start, so it stays light."""

from enum import StrEnum

from msgspec import Struct, field

from sekisho.crawl.records import Filing, Record, Records


class SiteStatus(StrEnum):
    PENDING = "pending_verification"
    ACTIVE = "active"
    SUSPENDED = "suspended"
    CLOSED = "closed"
    REPLACED = "replaced"  # someone else has since proved that the domain is theirs


class Policy(StrEnum):
    OPEN = "open"
    PAYWALL = "paywall"


class Rule(StrEnum):
    ALLOW = "allow"
    CHARGE = "charge"
    BLOCK = "block"


class PathPrice(Struct, frozen=True):
    """`pattern` is written as in robots.txt. Without a `crawler_model` it is for every model."""

    pattern: str
    price_micro_yen: int
    crawler_model: str = ""


class HostingStatus(StrEnum):
    """How far the site's own domain is on its way to being served by CloudFront."""

    NOT_STARTED = "not_started"
    NEEDS_ORIGIN = "needs_origin"
    WAITING_FOR_DNS = "waiting_for_dns"
    WAITING_FOR_CERTIFICATE = "waiting_for_certificate"
    READY = "ready"
    FAILED = "failed"
    UNAVAILABLE = "unavailable"


class CertificateValidation(StrEnum):
    """Who answers the certificate authority: we do once DNS has moved, or the live site before."""

    CLOUDFRONT = "cloudfront"
    SELF_HOSTED = "self-hosted"


class Hosting(Struct, frozen=True):
    status: HostingStatus = HostingStatus.NOT_STARTED
    detail: str = ""


class Site(Record, frozen=True, kw_only=True):
    """`domain` is lower-case ASCII. `origin` is a scheme, a host and perhaps a port: no path."""

    domain: str
    origin: str
    owner_email: str
    plan: str
    status: SiteStatus
    token_hash: str
    policy: Policy = Policy.OPEN
    model_prices_micro_yen: dict[str, int] = field(default_factory=dict)
    path_prices: tuple[PathPrice, ...] = ()
    crawler_rules: dict[str, Rule] = field(default_factory=dict)
    site_rps: int = 200
    certificate_validation: CertificateValidation = CertificateValidation.CLOUDFRONT
    hosting: Hosting = Hosting()

    def rule_for(self, token: str, model: str) -> Rule:
        """A rule for the User-Agent token comes before one for the whole model."""
        return self.crawler_rules.get(token.lower()) or self.crawler_rules.get(model, Rule.CHARGE)

    @property
    def holds_domain(self) -> bool:
        """An unproven claim does not, so it cannot stand in the real owner's way."""
        return self.status in (SiteStatus.ACTIVE, SiteStatus.SUSPENDED)


class Sites(Records[Site]):
    kind = "site"
    model = Site

    @staticmethod
    def filing(site: Site) -> Filing:
        names = [f"domain#{site.domain}"] if site.holds_domain else []
        return Filing(site.status, f"{site.domain} {site.id}", names)

    def by_domain(self, domain: str) -> Site | None:
        """The active site for a lower-case ASCII domain."""
        site = self.holder_of(domain)
        return site if site and site.status is SiteStatus.ACTIVE else None

    def holder_of(self, domain: str) -> Site | None:
        return self._named(f"domain#{domain}")
