"""A site's life: claimed, proved, edited, suspended. Callers decide who may do what."""

import hmac
from datetime import timedelta
from typing import Any

from msgspec.structs import replace

from sekisho.core.errors import Conflict
from sekisho.core.ids import digest, new_id, new_token
from sekisho.core.runtime import Runtime
from sekisho.crawl.onboarding import proof
from sekisho.crawl.onboarding.addresses import parse_origin
from sekisho.crawl.onboarding.forms import NewSite, SiteChange
from sekisho.crawl.onboarding.hosting import starting_point
from sekisho.crawl.sites import PathPrice, Site, Sites, SiteStatus
from sekisho.ledger.parties import Parties

TOKEN_PREFIX = "ot_"

_FIRST_LOOK = timedelta(minutes=1)


def challenge_for(site: Site) -> proof.Challenge:
    """On the domain itself. The origin is the claimant's own choice, and would prove nothing."""
    return proof.challenge(site.id, f"https://{site.domain}")


class Publishers:
    def __init__(self, runtime: Runtime) -> None:
        self.sites = Sites(runtime)
        self._runtime = runtime

    def register(self, form: NewSite, *, vouched_for: bool) -> tuple[Site, str]:
        """The site and its owner's token. One that the operator vouches for needs no proof."""
        site_id, now = new_id("site"), self._runtime.clock.now()
        token = _owner_token(site_id)
        site = Site(
            id=site_id,
            created_at=now,
            check_at=now + _FIRST_LOOK,
            domain=form.domain,
            origin=self._origin(form.origin, form.domain),
            owner_email=form.owner_email,
            plan=form.plan,
            status=SiteStatus.PENDING,
            token_hash=digest(token),
            policy=form.policy,
            model_prices_micro_yen=form.pricing_overrides or {},
        )
        return self.sites.add(self._activated(site) if vouched_for else site), token

    def owner_of(self, token: str) -> Site | None:
        site = self.sites.find(token.removeprefix(TOKEN_PREFIX).rpartition("_")[0])
        return site if site and hmac.compare_digest(site.token_hash, digest(token)) else None

    def replace_token(self, site_id: str) -> str:
        token = _owner_token(site_id)
        self.sites.change(site_id, lambda site: replace(site, token_hash=digest(token)))
        return token

    def verify(self, site_id: str) -> Site:
        """Activate the site if its proof is published. Otherwise `Conflict` says what is amiss."""
        site = self.sites.get(site_id)
        if site.status is SiteStatus.ACTIVE:
            return site
        if site.status is not SiteStatus.PENDING:
            raise Conflict(f"the site is {site.status}; only the operator can activate it")
        finding = proof.look_for(self._runtime, challenge_for(site))
        if not finding.method:
            raise Conflict(finding.detail)
        if (holder := self.sites.holder_of(site.domain)) and holder.id != site.id:
            self._displace(holder, finding.method)

        def proved(current: Site) -> Site:
            return self._activated(current) if current.status is SiteStatus.PENDING else current

        return self.sites.change(site_id, proved)

    def activate(self, site_id: str) -> Site:
        """On the operator's word."""
        return self.sites.change(site_id, self._activated)

    def suspend(self, site_id: str) -> Site:
        """Nothing more is served. The site keeps its domain, so no new claim gets round this."""

        def suspended(site: Site) -> Site:
            if not site.holds_domain:
                raise Conflict(
                    f"the site is {site.status}, and only an active site can be suspended"
                )
            return self._due_now(replace(site, status=SiteStatus.SUSPENDED))

        return self.sites.change(site_id, suspended)

    def close(self, site_id: str, *, by_operator: bool) -> Site:
        """Give the domain up. The token still opens the site's reports and statements."""

        def closed(site: Site) -> Site:
            if site.status is SiteStatus.SUSPENDED and not by_operator:
                raise Conflict(f"{site.domain} has been suspended by the operator")
            return self._due_now(replace(site, status=SiteStatus.CLOSED))

        return self.sites.change(site_id, closed)

    def edit(self, site_id: str, form: SiteChange) -> Site:
        changes: dict[str, Any] = {name: value for name, value in form if value is not None}
        if form.pricing_overrides is not None:
            changes["model_prices_micro_yen"] = changes.pop("pricing_overrides")
        if form.path_prices is not None:
            changes["path_prices"] = tuple(
                PathPrice(price.pattern, price.price_micro_yen, price.crawler_model or "")
                for price in form.path_prices
            )

        def edited(old: Site) -> Site:
            new = replace(old, **changes)
            new = replace(new, origin=self._origin(new.origin, new.domain))
            if not new.holds_domain:
                return new
            if new.origin != old.origin:
                return self._with_hosting_restarted(new)
            return self._due_now(new) if _cloudfront_terms(new) != _cloudfront_terms(old) else new

        return self.sites.change(site_id, edited)

    def _displace(self, holder: Site, method: proof.Method) -> None:
        # Many people can place a file on a site. Only its DNS shows that a domain changed hands.
        if method is not proof.Method.DNS:
            raise Conflict(f"{holder.domain} is registered already; a TXT record can take it over")

        def displaced(site: Site) -> Site:
            if site.status is SiteStatus.SUSPENDED:
                raise Conflict(f"{site.domain} has been suspended by the operator")
            return replace(site, status=SiteStatus.REPLACED, check_at=None)

        self.sites.change(holder.id, displaced)

    def _activated(self, site: Site) -> Site:
        if site.status is SiteStatus.ACTIVE:
            return site
        Parties(self._runtime).name(site.id, site.domain)  # before anything can be billed
        return self._with_hosting_restarted(replace(site, status=SiteStatus.ACTIVE))

    def _with_hosting_restarted(self, site: Site) -> Site:
        return self._due_now(replace(site, hosting=starting_point(site, self._runtime.settings)))

    def _due_now(self, site: Site) -> Site:
        """The `domains` job takes it to CloudFront on its next pass."""
        return replace(site, check_at=self._runtime.clock.now())

    def _origin(self, typed: str | None, domain: str) -> str:
        allow_loopback = self._runtime.settings.flag("ALLOW_LOOPBACK")
        return parse_origin((typed or "").strip() or domain, allow_loopback=allow_loopback)


def _cloudfront_terms(site: Site) -> tuple[str, str]:
    return site.policy, site.certificate_validation


def _owner_token(site_id: str) -> str:
    return new_token(TOKEN_PREFIX + site_id)
